"""The nodes as processes, with Unitree's SDK driving the stand-in. How fast they react is the robot benchmark's."""

import time

import numpy as np
import pytest
import yaml
from stand_in.body import BALANCE, LYING
from stand_in.stage import DAMP, DOMAIN, FAULTS, MOVE, STOP_MOVE, staged, wait_for

from vln_common.robot import load_robot

pytestmark = pytest.mark.real_time
TWIST = "geometry_msgs/msg/Twist"
STAND_UP, BALANCE_STAND = 1004, 1002
NETWORK = ("--ros-args", "-p", "interface:=lo", "-p", f"domain:={DOMAIN}")


def start(stage, executable, *arguments):
    stage.processes.start(executable, stage.processes.workspace.command("go2_bridge", executable, *NETWORK, *arguments))


@pytest.mark.parametrize("arguments", [(), ("--ros-args", "-p", "interface:=none9")])
def test_the_bridge_needs_its_interface_named(workspace, arguments):
    result = workspace.run("go2_bridge", "bridge", *arguments)
    assert result.returncode == 2 and "cabled to the robot: lo" in result.stderr


def test_the_bridge_alone(workspace, tmp_path):
    with staged(workspace, tmp_path, LYING) as stage:
        console = stage.console
        start(stage, "bridge", "-p", "base_frame:=trunk")
        wait_for(lambda: "lying down" in stage.fault_of("base").get("message", ""))
        console.publish("cmd_vel", TWIST, {"linear": {"x": 0.2}}, 20)
        assert not len(stage.calls(0, MOVE, STAND_UP, STOP_MOVE))

        assert console.call("go2/stand")["success"] and stage.board["mode"] == BALANCE
        time.sleep(0.5)
        assert stage.calls(0, MOVE, STAND_UP, BALANCE_STAND)[:, 1].tolist() == [STAND_UP, BALANCE_STAND]

        # A slow, stamped, best-effort publisher: Move is sent on steadily, to the left, and a fault becomes StopMove.
        console.publish("cmd_vel", TWIST, {})
        console.publish(
            "cmd_vel",
            "geometry_msgs/msg/TwistStamped",
            {"twist": {"linear": {"x": 0.2}, "angular": {"z": 0.4}}},
            5,
            lossy=True,
        )
        wait_for(lambda: stage.board["trunk"][2] > 0.6)
        moves, odometry = stage.calls(0, MOVE), console.latest("odom", "nav_msgs/msg/Odometry")
        assert (
            (moves[:, 2:] == (0.2, 0, 0.4)).all()
            and np.median(np.diff(moves[:, 0])) < 0.1
            and stage.board["trunk"][1] > 0
        )
        assert odometry["child_frame_id"] == "trunk" and odometry["twist"]["twist"]["angular"]["z"] > 0.1
        assert abs(odometry["pose"]["pose"]["orientation"]["z"]) > 0.9  # Its odometry began facing 2.5 rad.
        assert console.latest("/tf", "tf2_msgs/msg/TFMessage")["transforms"][0]["child_frame_id"] == "trunk"
        assert not console.call("go2/lie_down")["success"]

        stage.board["fault"] = "deaf"
        wait_for(lambda: "did not move" in stage.fault_of("base")["message"])
        wait_for(lambda: stage.calls(0, MOVE, STOP_MOVE)[-1, 1] == STOP_MOVE)
        console.publish("emergency_stop", "std_msgs/msg/Bool", {"data": True})
        wait_for(lambda: stage.fault_of("base")["fault"] == "EMERGENCY_STOP")
        assert not console.call("go2/rearm")["success"] and not console.call("go2/lie_down")["success"]
        console.publish("emergency_stop", "std_msgs/msg/Bool", {"data": False})
        wait_for(lambda: console.call("go2/rearm")["success"])
        assert (
            console.call("go2/lie_down")["success"] and stage.board["mode"] == LYING and not len(stage.calls(0, DAMP))
        )
        assert console.latest("battery_state", "sensor_msgs/msg/BatteryState")["percentage"] == pytest.approx(0.73)
        assert "lying" in console.latest("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")["status"][0]["message"]

        # Nothing of Cyclone is loaded beside rclpy, so the choice of RMW cannot clash with the SDK.
        with open(f"/proc/{stage.processes['bridge'].pid}/maps") as libraries:  # noqa: PTH123
            assert "site-packages/cyclonedds" not in libraries.read()


def test_a_robot_that_does_not_answer_is_explained_and_its_front_camera_still_works(workspace, tmp_path):
    matrix = {"data": [600, 0, 639.5, 0, 600, 359.5, 0, 0, 1], "rows": 3, "cols": 3}
    (tmp_path / "front.yaml").write_text(yaml.dump({"image_width": 1280, "image_height": 720, "camera_matrix": matrix}))
    with staged(workspace, tmp_path, fault="no service") as stage:
        start(stage, "bridge")
        start(stage, "camera", "-p", "source:=go2", "-p", f"calibration:={tmp_path / 'front.yaml'}")
        wait_for(lambda: "sport service" in stage.fault_of("base").get("message", ""))
        info = wait_for(lambda: stage.console.latest("camera/camera/color/camera_info", "sensor_msgs/msg/CameraInfo"))
        rgb = stage.console.read_with_cv_bridge("camera/camera/color/image_raw")
        assert info["k"][0] == 300 and np.abs(rgb - np.array([200, 100, 10])).max() < 4
        stage.processes.stop("robot")
        wait_for(lambda: "No state from the robot on lo" in stage.fault_of("base")["message"])


@pytest.fixture(scope="module")
def stage(workspace, tmp_path_factory):
    with staged(workspace, tmp_path_factory.mktemp("stage")) as stage:
        stage.launch(stage.serve())
        yield stage


def test_a_profile_is_measured_from_the_live_camera(stage, workspace):
    stage.place()
    path = stage.folder / "my robot.yaml"
    assert workspace.run("go2_bridge", "profile", "-o", path).returncode == 0
    robot = load_robot(str(path))
    assert (robot.camera_height_m, robot.camera_pitch_down_rad) == pytest.approx((0.4, 0), abs=0.01)
    frames = stage.console.latest("/tf_static", "tf2_msgs/msg/TFMessage", latched=True)["transforms"]
    assert {edge["child_frame_id"] for edge in frames} == {f"camera_{s}_optical_frame" for s in ("color", "depth")}


# The benchmark causes every fault. These take each different way of stopping.
@pytest.mark.parametrize(
    "fault", ["camera unplugged", "server sends NaN", "remote touched", "shield killed", "bridge killed", "Ctrl-C"]
)
def test_a_fault_stops_the_robot_for_good(stage, fault):
    seen = stage.suffer(fault)
    assert np.isfinite(seen["stop_s"]) and not seen["set_off"] and not seen["damped"]
    # A killed process can stall DDS for the others, which may then be blamed.
    assert seen["code"] == FAULTS[fault] or ("killed" in fault and seen["code"].startswith("NO_"))
