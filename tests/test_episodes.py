import gzip
import json

import numpy as np
import pytest
from helpers import rectangle, two_rooms
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.transform import Rotation

from scan2nav.episodes.episode import read_episodes, write_episodes
from scan2nav.episodes.goals import Goal
from scan2nav.episodes.phrases import ARRIVALS, REQUESTS
from scan2nav.episodes.planner import Planner
from scan2nav.episodes.routes import draw_episodes
from scan2nav.episodes.site import Site
from scan_mapping.places import Place
from scan_mapping.search import astar, cost_per_metre
from scan_mapping.worlds.motion import sweep
from vln_common.robot import Robot

GRID = two_rooms()
PLACES = [
    Place(name="Sofa", aliases=["couch", "seat"], outline=rectangle(0.1, 0.1, 0.6, 1).tolist()),
    Place(name="bed", aliases=["seat", "sofa"], outline=rectangle(4.1, 0.1, 4.6, 0.6).tolist()),
    Place(name="shed", outline=[(30, 30)]),
]
SITE = Site.of(GRID, GRID.occupied, Robot(), PLACES)


def test_unreachable_places_are_dropped_and_a_name_outranks_an_alias():
    assert SITE.aliases == {"bed": ["seat"], "sofa": ["couch", "seat"]}
    assert [SITE.building.called(word) for word in ("sofa", "seat", "shed")] == [["sofa"], ["bed", "sofa"], []]


def test_astar_is_as_cheap_as_dijkstra():
    cost = np.where(GRID.clearance_m >= 0.3, cost_per_metre(GRID), np.inf).ravel()
    here, steps = np.flatnonzero(np.isfinite(cost)), {1: 1, 160: 1, 159: 2**0.5, 161: 2**0.5}
    weights = np.concatenate([length * (cost[here] + cost[here + step]) / 2 for step, length in steps.items()])
    graph = coo_array((weights, (np.tile(here, 4), np.concatenate([here + s for s in steps]))), (cost.size,) * 2)
    for start, end in np.random.default_rng(0).choice(here, (10, 2)):
        route = astar(GRID, GRID.centres.reshape(-1, 2)[start], (np.arange(cost.size) == end).reshape(80, 160), 0.3)
        along = cost.reshape(80, 160)[GRID.cells(route)]
        total = (np.linalg.norm(np.diff(route, axis=0), axis=1) / 0.05 * (along[1:] + along[:-1]) / 2).sum()
        assert total == pytest.approx(dijkstra(graph, directed=False, indices=start)[end], rel=1e-5)


def test_no_route_passes_a_door_that_is_too_narrow():
    grid = two_rooms(0.5)
    assert astar(grid, np.array([1, 1]), grid.centres[..., 0] > 6, 0.3) is None


def test_a_goal_is_its_outline_and_is_not_reached_through_a_wall():
    goal = SITE.goals["bed"]
    assert goal.reached(np.array([[5.55, 0.4], [5.75, 0.4], [3.6, 0.4]])).tolist() == [True, False, False]
    twins = Goal(GRID, GRID.occupied, [np.array(place.outline) for place in PLACES], Robot())
    assert twins.reached(np.array([[1, 1], [5, 1], [7.5, 3.5]])).tolist() == [True, True, False]


def test_the_planner_takes_a_go2_through_a_narrow_door_from_anywhere():
    planner = Planner(SITE.goals["sofa"])
    poses = np.random.default_rng(0).uniform((4.55, 0.55, -np.pi), (7.45, 3.45, np.pi), (300, 3))
    for _ in range(60):
        waypoints, stop = planner.plan(poses)
        poses, touched = sweep(GRID, Robot(), poses, waypoints[:, :2] * ~stop[:, None, None])
        assert not touched.any()
    assert stop.all() and SITE.goals["sofa"].reached(poses).all()


def test_a_goal_on_the_left_is_a_positive_turn():
    waypoints, _ = Planner(SITE.goals["sofa"]).plan(np.array([[3, 1, np.pi / 2], [3, 1, -np.pi / 2]]))
    assert waypoints[0, 0, 2] > 0 > waypoints[1, 0, 2]


def test_splits_share_no_start_and_no_wording():
    train, test = (draw_episodes(SITE, split, 50, 0) for split in ("train", "test"))
    assert not {tuple(e.start[:2]) for e in train} & {tuple(e.start[:2]) for e in test}
    for phrases in (REQUESTS, ARRIVALS):
        assert not {*phrases["train"]} & {*phrases["test"]}
    assert not {e.instruction for e in train} & {e.instruction for e in test}
    for episode in test:
        goal = SITE.goals[episode.place]
        assert goal.straight_m(episode.start) >= 2 and goal.reached(episode.route[-1])
        assert GRID.clearance_m[GRID.cells(episode.route)].min() >= 0.3


def test_episode_files_follow_vln_ce(tmp_path):
    episodes = draw_episodes(SITE, "test", 5, 0)
    write_episodes(tmp_path / "test.json.gz", episodes)
    records = json.loads(gzip.decompress((tmp_path / "test.json.gz").read_bytes()))["episodes"]
    for episode, record, again in zip(episodes, records, read_episodes(tmp_path / "test.json.gz"), strict=True):
        x, y, yaw = episode.start
        forward = Rotation.from_quat(record["start_rotation"]).apply([0, 0, -1])
        np.testing.assert_allclose(
            [*record["start_position"], *forward], [x, 0, -y, np.cos(yaw), 0, -np.sin(yaw)], atol=1e-9
        )
        np.testing.assert_allclose(
            np.append(again.start, again.route), np.append(episode.start, episode.route), atol=1e-3
        )
        assert record["instruction"]["instruction_text"] == again.instruction == episode.instruction
