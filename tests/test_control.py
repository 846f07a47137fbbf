import time
from types import SimpleNamespace

import numpy as np
import pytest

from vln_common.messages import image_fields
from vln_common.plan import Plan
from vln_common.planar import compose
from vln_common.robot import Robot
from vln_policy.control import driver as driver_module
from vln_policy.control.driver import Driver
from vln_policy.control.follower import follow
from vln_policy.control.mission import pursue

STEPS = np.arange(1, 9)[:, None]
AHEAD = Plan(STEPS * np.array([0.125, 0, 0]), stop=False)


@pytest.mark.parametrize("step", [(0.125, 0, 0), (0.12, 0.015, 0.25), (0, 0, -0.26)])
def test_the_follower_ends_a_plan_at_its_last_waypoint_within_the_limits(step):
    path = [np.array([2.0, -1.0, 3.0])]
    for _ in range(8):
        path.append(compose(path[-1], np.array(step)))
    pose = path[0]
    for _ in range(200):
        speed, turn = follow(np.array(path), pose, Robot())
        assert 0 <= speed <= 0.3 + 1e-9 and abs(turn) <= 0.5 + 1e-9
        pose = compose(pose, np.array([speed, 0, turn]) * 0.05)
    np.testing.assert_allclose(pose, path[-1], atol=0.04)


def driving():
    driver = Driver(Robot())
    driver.on_odometry(100.0, np.zeros(3), 0.0)
    driver.on_frame(100.0, "frame", 0.0)
    driver.on_odometry(100.3, np.array([0, 0, 0.4]), 0.0)
    driver.follow(AHEAD, driver.take_observation(0.0))
    return driver


def test_a_plan_is_anchored_where_its_frame_was_taken():
    assert driving().velocity(0.1)[1] < 0  # The robot has turned left since, so it must turn back.


@pytest.mark.parametrize("lost", ["camera", "odometry", None])
def test_a_stale_input_or_plan_stops_the_robot(lost):
    driver = driving()
    for now_s in np.arange(0.1, 2.5, 0.1):
        driver.on_frame(100.0 if lost == "camera" else 100 + now_s, "frame", now_s)
        driver.on_odometry(100 + now_s, np.full(3, np.nan if lost == "odometry" else 0.0), now_s)
        assert (driver.velocity(now_s - 0.01) == (0, 0)) == (now_s > (0.55 if lost else 1.05))
    assert driver.lost_input(now_s, since_s=0.0) == lost


@pytest.mark.parametrize(
    ("plans", "frames", "code"),
    [
        ([AHEAD, Plan(np.zeros((8, 3)), stop=True)], True, "NONE"),
        ([AHEAD, Plan(np.full((8, 3), np.nan), stop=False)], True, "POLICY_FAILED"),
        ([AHEAD], True, "TIMEOUT"),
        ([AHEAD], False, "NO_CAMERA"),
    ],
)
def test_however_a_goal_ends_the_plan_is_dropped(monkeypatch, plans, frames, code):
    monkeypatch.setattr(driver_module, "ABORT_S", 0.1 if code == "NO_CAMERA" else 60)
    driver, script = Driver(Robot()), iter(plans)
    policy = SimpleNamespace(reset=lambda text: None, step=lambda rgb, odom: next(script, AHEAD))

    def sense():
        now_s = time.monotonic()
        driver.on_odometry(now_s, np.zeros(3), now_s)
        driver.on_frame(now_s if frames else 0.0, SimpleNamespace(**image_fields(np.ones((2, 2, 3), np.uint8))), now_s)

    assert pursue(policy, driver, "go", 0.1 if code == "TIMEOUT" else 60, sense, lambda *_: None).code == code
    assert driver.velocity(time.monotonic()) is None
