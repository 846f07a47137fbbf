import signal

import numpy as np
import pytest
from ros_workspace import PYTHON, ROOT, Workspace

from scan2nav.adapt import site_of
from scan2nav.episodes.episode import read_episodes
from scan2nav.run import Run

pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="needs the ROS environment that `make test` sets up")
SUCCEEDED, CANCELED, ABORTED = 4, 5, 6
PACKAGES = ["go2_bridge", "scan2nav_bringup", "scan_mapping", "vln_common", "vln_interfaces", "vln_policy"]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("ros"))


@pytest.fixture(scope="module")
def episode(demo):
    return min(read_episodes(Run(demo[0]).episodes["test"])[:10], key=lambda episode: len(episode.route))


@pytest.mark.parametrize("where", [ROOT, ROOT / "ros2_ws"])
def test_colcon_finds_and_builds_every_package(workspace, where):
    assert sorted(workspace.colcon(where, "list", "--names-only").split()) == PACKAGES
    assert all((workspace.install / name / "share" / name / "package.xml").exists() for name in PACKAGES)


def test_a_goal_drives_the_robot_through_the_house_to_its_place(workspace, demo, episode):
    start = " ".join(map(str, episode.start))
    with workspace.launch("sim.launch.xml", policy=demo[0], world=demo[0] / "house.glb", start=start) as nodes:
        refused = workspace.goal("go to the garage")
        assert (refused["code"], refused["status"], refused["commands"]) == ("UNKNOWN_PLACE", ABORTED, [])
        assert episode.place in refused["message"]
        assert refused["rgb_shape"] == [180, 320, 3] and refused["focal_px"] == 231 and 300 < refused["depth_mm"] < 9000

        seen = workspace.goal(episode.instruction)
        assert (seen["code"], seen["status"], seen["contact"], seen["at_rest"]) == ("NONE", SUCCEEDED, False, True)
        assert site_of(Run(demo[0])).goals[episode.place].reached(np.array(seen["end"]))
        assert np.linalg.norm(np.subtract(seen["end"], seen["start"])[:2]) > 1 and seen["feedback"] > 5
        assert (np.abs(seen["commands"]).max(0) <= (0.3001, 0.5001)).all() and seen["commands"][-1] == [0, 0]
    assert [node.returncode for node in nodes.values()] == [0, 0]


def test_every_disturbance_ends_the_goal_and_stops_the_robot_in_the_twin(workspace, demo, episode):
    with workspace.launch("sim.launch.xml", policy=demo[0], start=" ".join(map(str, episode.start))) as nodes:
        for then, node, code, status in [
            ("cancel", "policy", "CANCELED", CANCELED),
            ("replace", "policy", "PREEMPTED", ABORTED),
            ("SIGSTOP", "simulator", "NO_CAMERA", ABORTED),
            ("SIGINT", "policy", "CANCELED", ABORTED),
        ]:
            seen = workspace.goal(episode.instruction, then, nodes[node].pid)
            nodes["simulator"].send_signal(signal.SIGCONT)
            assert (seen["code"], seen["status"], seen["commands"][-1], seen["at_rest"]) == (code, status, [0, 0], True)
            assert seen["end"] != seen["start"]
