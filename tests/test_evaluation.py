from types import SimpleNamespace

import numpy as np
import pytest
from helpers import two_rooms

from scan2nav.drive import Fleet
from scan2nav.episodes.episode import Episode
from scan2nav.episodes.goals import Goal
from scan2nav.evaluation.rates import rates
from scan2nav.evaluation.reality import moved_points, true_goals, true_places
from scan2nav.evaluation.trials import run_trials
from scan_mapping.places import Place
from scan_mapping.worlds.world import Views
from vln_common.plan import Plan
from vln_common.planar import relative
from vln_common.robot import Robot
from vln_policy import UnknownPlace

GRID = two_rooms()
WORLD = SimpleNamespace(grid=GRID, render=lambda camera, poses: Views(np.zeros((len(poses), 1, 1, 3)), None))
GOALS = {"spot": Goal(GRID, GRID.occupied, [np.array([[4.3, 1.0]])], Robot())}


class Scripted:
    """The instruction says for how many decisions to go straight before stopping."""

    config = SimpleNamespace(robot=Robot())

    def begin(self, instruction):
        if instruction == "?":
            raise UnknownPlace
        return iter(range(int(instruction)) if instruction != "spin" else [-1] * 999)

    def step_many(self, states, rgb, odom):
        moves = [next(state, None) for state in states]
        steps = [(0, 0, 0) if move is None else (0, 0, 0.2) if move < 0 else (0.125, 0, 0) for move in moves]
        return [Plan(np.arange(1, 9)[:, None] * np.array(step), step == (0, 0, 0)) for step in steps]


def test_the_rule():
    cases = [
        ("10", (7.3, 1, np.pi), "arrived"),
        ("7", (7.3, 1, np.pi), "stopped elsewhere"),
        ("14", (7.3, 1, np.pi), "contact"),  # It passes through the goal, but does not stop.
        ("10", (1.0, 1, 0), "stopped elsewhere"),  # 0.8 m away, behind the wall.
        ("spin", (5.0, 1, 0), "out of time"),
        ("?", (7.3, 1, 0), "refused"),
    ]
    episodes = [Episode(text, "spot", np.array(start), np.array([[4.8, 1.0]])) for text, start, _ in cases]
    trials = run_trials(Scripted(), WORLD, GOALS, episodes, "Testing")
    assert [trial.ending for trial in trials] == [ending for *_, ending in cases]
    assert len(trials[4].path) == 301
    found = rates(trials)
    assert (found.sr, found.collision_rate, found.sr_one_scan_rule) == (1 / 6, 1 / 6, 5 / 6)
    assert found.spl == pytest.approx(2.0 / 2.5 / 6, abs=0.005)
    assert found.sr_interval == pytest.approx((0.030, 0.564), abs=0.001)


def test_odometry_drifts_and_hides_the_true_pose():
    fleet = Fleet(WORLD, Robot(), np.tile([5.0, 2.0, 1.0], (200, 1)), np.random.default_rng(0))
    start = fleet.poses.copy()
    assert not fleet.odometry.any()
    for _ in range(20):
        fleet.move(np.arange(200), fleet.poses + np.array([0.25, 0, 0]))
    assert 0.1 < np.linalg.norm((fleet.odometry - relative(start, fleet.poses))[:, :2], axis=1).mean() < 0.5


def test_a_found_place_is_judged_by_the_meshs_own_object(house):
    truth, offset = true_places(house)[0], np.array([1.0, -2.0, 0.5])
    in_map = moved_points(relative(offset, np.zeros(3)), np.array(truth.outline) + 0.07)
    middle = house.grid.centres.reshape(-1, 2)[house.grid.clearance_m.argmax()]
    nothing = moved_points(relative(offset, np.zeros(3)), middle[None])
    places = [Place(name="thing", outline=in_map.tolist()), Place(name="ghost", outline=nothing.tolist())]
    goals = true_goals(house, Robot(), places, offset)
    np.testing.assert_allclose(goals["thing"].outlines, [truth.outline])
    assert not goals["ghost"].reached(middle)
