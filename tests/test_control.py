"""The policy node's logic, driving the stand-in's body on a made-up clock."""

import itertools
import tracemalloc

import numpy as np
import pytest
from stand_in.courses import arc
from stand_in.rig import Rig, scripted

from vln_common.camera import Camera
from vln_common.freshness import Reason, Times
from vln_common.plan import Plan
from vln_common.planar import compose, relative

STOP = Plan(np.zeros((8, 3)), stop=True)


def under_way(**options):
    rig = Rig(scripted(lambda odom: arc(0)), **options)
    assert rig.run(2.0) is None and rig.sent[-1][0] == pytest.approx(0.3)
    return rig


@pytest.mark.parametrize(("ahead", "turn"), [(0.125, 0), (0.11, 0.2), (0.11, -0.2), (0, 0.26), (0, -0.26)])
def test_left_is_left_and_motion_is_smooth_within_the_limits(ahead, turn):
    rig = Rig(scripted(lambda odom: arc(turn, ahead)))
    rig.run(3.0)
    sent = np.array(rig.sent)
    assert np.sign(rig.body.pose[2].round(1)) == np.sign(turn) and (rig.body.pose[0] > 0.3) == (ahead > 0)
    assert np.sign(rig.body.pose[1].round(1)) == np.sign(turn * ahead)
    assert (sent[:, 0] >= 0).all() and (np.abs(sent) <= (0.3001, 0, 0.5001)).all()
    assert (np.abs(np.diff(sent[4:], axis=0)) <= (0.041, 0, 0.101)).all()


def test_a_slow_policy_is_followed_from_where_its_frame_was_taken_without_halting():
    """Its plans lead along one fixed circle, which a plan anchored on arrival would leave."""
    circle = []

    def step(odom):
        circle.append(odom) if not circle else None
        x, y, _ = relative(circle[0], odom)
        angles = np.arctan2(x, 1 - y) + 0.125 * np.arange(1, 9)
        return relative(odom, compose(circle[0], np.stack([np.sin(angles), 1 - np.cos(angles), angles], 1)))

    rig = Rig(scripted(step), delay_s=0.5)
    assert rig.run(15.0) is None
    assert np.abs(np.linalg.norm(np.array(rig.path)[:, :2] - (0, 1), axis=1) - 1).max() < 0.15
    assert np.array(rig.sent)[40:, 0].min() > 0.2


@pytest.mark.parametrize("action", [(0.25, 0, 0), (0, 0, np.radians(15)), (0, 0, -np.radians(30))])
def test_a_discrete_action_is_closed_on_odometry_at_the_size_that_the_policy_gives(action):
    asked = []

    def step(odom):
        asked.append(odom)
        return Plan(np.array([action]), stop=False, discrete=True) if len(asked) <= 4 else STOP

    assert Rig(scripted(step)).run() == "NONE"
    for before, after in itertools.pairwise(asked):
        np.testing.assert_allclose(relative(before, after), action, atol=0.03)


@pytest.mark.parametrize(
    ("lost", "code"),
    [("camera", "NO_CAMERA"), ("change", "NO_CAMERA"), ("odometry", "NO_ODOMETRY"), ("shield", "NO_SHIELD")],
)
def test_a_brief_dropout_pauses_and_a_longer_one_ends_the_goal_for_good(lost, code):
    rig = under_way()
    rig.lost.add(lost)
    assert rig.run(0.5) is None and not rig.sent[-1].any()
    rig.lost.clear()
    assert rig.run(3.0) is None and rig.sent[-1].any()
    rig.lost.add(lost)
    assert rig.run(1.3) == code
    rig.lost.clear()
    rig.settle()
    assert not np.any(rig.sent[-30:]) and rig.shield.step(rig.now_s)[0] is None


def test_an_input_that_keeps_dropping_out_ends_the_goal():
    rig = under_way()
    for _ in range(10):
        rig.lost = {"camera"}
        rig.run(0.6)
        rig.lost = set()
        rig.run(0.2)
    assert rig.mission.ending.code == "NO_CAMERA"


def test_inputs_that_go_together_are_always_blamed_on_the_odometry():
    rig = under_way()
    rig.lost = {"camera"}
    rig.run(0.15)
    rig.lost = {"camera", "odometry", "shield"}
    assert rig.run() == "NO_ODOMETRY"


@pytest.mark.parametrize(("lag_s", "words"), [(2.0, "2.0 s behind"), (-0.6, "0.6 s ahead")])
def test_skew_between_machines_is_named_and_nothing_moves(lag_s, words):
    rig = Rig(scripted(lambda odom: arc(0)))
    rig.lag_s = lag_s
    assert rig.run() == "CLOCK_SKEW" and words in rig.mission.ending.message and not np.any(rig.sent)


def test_a_hung_policy_stops_the_robot_as_its_plan_expires_and_its_late_reply_moves_nothing():
    rig = under_way()
    rig.lost.add("policy")
    assert rig.run(2.2) == "POLICY_TIMEOUT"
    rig.lost.clear()
    rig.settle()
    assert not np.any(rig.sent[-31:])


def test_a_node_that_was_held_up_does_not_set_off_again():
    rig = under_way()
    rig.lost.add("node")
    rig.run(1.5)
    rig.lost.clear()
    assert rig.run(1.0) == "POLICY_FAILED" and not np.any(rig.sent[-22:])


def test_a_jump_in_odometry_ends_the_goal():
    rig = under_way()
    rig.body.odometry = np.zeros(3)
    assert rig.run(0.1) == "NO_ODOMETRY"


def test_the_base_ends_a_goal_at_once():
    rig = under_way()
    rig.senses.on_base(Reason("EMERGENCY_STOP"), Times(1.0, 0.0, rig.now_s))
    assert rig.run(0.05) == "EMERGENCY_STOP"


@pytest.mark.parametrize("waypoints", [np.full((8, 3), np.nan), arc(0, 50.0), np.add(arc(0), (0, 0, np.inf))])
def test_an_absurd_plan_ends_the_goal(waypoints):
    rig = Rig(scripted(lambda odom: waypoints))
    assert rig.run() == "POLICY_FAILED" and not np.any(rig.sent)


def test_spinning_oscillating_and_stalling_each_end_the_goal_by_name():
    assert Rig(scripted(lambda odom: arc(0.26, 0))).run(40) == "SPINNING"
    assert Rig(scripted(lambda odom: arc(np.copysign(0.26, 2.0 - odom[2]), 0))).run(40) == "OSCILLATING"
    assert Rig(scripted(lambda odom: arc(0, 0))).run(10) == "STALLED"


def test_a_policy_that_changes_its_mind_at_every_frame_still_turns_far_enough_to_see_something_new():
    flips = itertools.count()
    rig = Rig(scripted(lambda odom: arc(0.26 * (-1) ** next(flips), 0)))
    rig.run(3)
    assert np.ptp(np.array(rig.path)[:, 2]) > 0.5


def test_shadow_mode_plans_and_never_drives():
    rig = Rig(scripted(lambda odom: arc(0.1)), drives=False)
    rig.lost.add("shield")
    assert rig.run(10) is None and rig.mission.pilot.decisions > 50 and len(rig.mission.pilot.path) == 9
    assert not np.any(rig.sent) and not rig.mission.driving


@pytest.mark.parametrize(("focal_px", "code"), [(300.0, "NONE"), (470.0, "NONE"), (620.0, "CAMERA_MISMATCH")])
def test_a_wider_camera_is_resampled_and_a_narrower_one_refused(focal_px, code):
    shapes = []
    policy = scripted(None)
    policy.step = lambda rgb, odom: shapes.append(rgb.shape) or STOP
    rig = Rig(policy)
    rig.camera = Camera.centred(640, 360, focal_px)
    assert rig.run() == code
    assert all(abs(width / height - 16 / 9) < 0.1 for height, width, _ in shapes) and len(shapes) == (code == "NONE")


def test_memory_stays_flat_over_a_long_goal():
    rig = under_way()
    rig.path = rig.sent = rig.causes = type("Last", (list,), {"append": lambda s, x: s.__init__([x])})()
    tracemalloc.start()
    rig.run(27)
    early = tracemalloc.get_traced_memory()[0]
    assert rig.run(25) is None
    growth = tracemalloc.get_traced_memory()[0] - early
    tracemalloc.stop()
    assert growth < 30_000
