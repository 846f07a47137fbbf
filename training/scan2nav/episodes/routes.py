"""Draw episodes: a start, an A* route to a place, and an instruction."""

import numpy as np

from scan2nav.episodes.episode import Episode
from scan2nav.episodes.goals import SUCCESS_M, drivable, least_clearance_m
from scan2nav.episodes.planner import approach
from scan2nav.episodes.site import Site
from scan2nav.episodes.wording import Split, instruction
from scan_mapping.grid import Grid
from scan_mapping.search import astar
from vln_common.errors import InputError
from vln_common.planar import wrap
from vln_common.progress import say
from vln_common.robot import Robot

START_M = 2.1
"""The rule's 2 m, and the map's error."""
MAX_ROUTE_M = 15.0
START_ROOM_M = 0.1
FACING_AWAY = 0.6
"""Starts face any way, but more often away from the goal, which is the harder case."""
JOURNEY_SHARE, JOURNEY_START_M = 0.3, 1.5


def start_cells(grid: Grid, robot: Robot) -> np.ndarray:
    """Where the robot has room to turn round. A map with no such cell is refused."""
    roomy = drivable(grid, robot) & (grid.clearance_m >= robot.turning_radius_m + START_ROOM_M)
    if not roomy.any():
        raise InputError(
            f"The map has {grid.free_area_m2:.1f} m2 of free floor, and no room for the robot to turn round. "
            "Scan more of the floor."
        )
    return roomy


def draw_episodes(site: Site, split: Split, count: int, seed: int) -> list[Episode]:
    """Places take turns. The two splits start on opposite colours of a chessboard of cells, so they share no route."""
    grid, rng = site.grid, np.random.default_rng([seed, split == "test"])
    roomy = start_cells(grid, site.robot)
    spots = grid.centres[roomy & (np.indices(roomy.shape).sum(0) % 2 == (split == "test"))]
    starts = {}
    for name, goal in site.goals.items():
        usable = spots[(goal.shortest_m(spots) <= MAX_ROUTE_M) & (goal.straight_m(spots) > SUCCESS_M + 0.2)]
        if len(usable):
            distance_m = goal.straight_m(usable)
            least_m = START_M if distance_m.max() >= START_M else np.median(distance_m)
            starts[name] = usable[distance_m >= least_m]
            if least_m < START_M:
                say(f"The scan is small: routes to the {name} start from {least_m:.1f} m, not 2 m.")
    if not starts:
        raise InputError(
            f"The map has {grid.free_area_m2:.1f} m2 of free floor, and no route on it leads to a place. "
            "Scan more of the floor, or add places to scene/places.yaml."
        )
    ends = {name: approach(site.goals[name]) for name in starts}
    episodes = []
    names = np.resize(rng.permutation(list(starts)), count).tolist()
    for name, away in zip(names, rng.permutation(count) < FACING_AWAY * count, strict=True):
        xy = rng.choice(starts[name])
        route = astar(grid, xy, ends[name], least_clearance_m(site.robot))
        assert route is not None  # Both ends lie in one drivable region.
        nearby = [
            other for other, goal in site.goals.items() if goal.straight_m(xy) < JOURNEY_START_M and other != name
        ]
        origin = site.word(rng, str(rng.choice(nearby))) if nearby and rng.random() < JOURNEY_SHARE else None
        text = instruction(rng, split, site.word(rng, name), origin)
        yaw = np.arctan2(*(route[-1] - xy)[::-1]) + np.pi * (away + rng.uniform(-0.5, 0.5))
        episodes.append(Episode(text, name, np.append(xy, wrap(yaw)), route))
    return episodes
