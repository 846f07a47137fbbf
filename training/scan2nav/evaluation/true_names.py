"""Episodes that ask for a mesh's objects by their own names, so that what the scan missed or misnamed counts."""

from collections import Counter

import numpy as np

from scan2nav.episodes.episode import Episode
from scan2nav.episodes.goals import Goal, least_clearance_m
from scan2nav.episodes.planner import approach
from scan2nav.episodes.routes import MAX_ROUTE_M, START_M
from scan_mapping.places import Place
from scan_mapping.search import astar
from scan_mapping.worlds.mesh import MeshWorld
from vln_policy.card import plain_request


def by_true_names(
    world: MeshWorld, places: list[Place], episodes: list[Episode]
) -> tuple[dict[str, Goal], list[Episode]]:
    """One from each start of `episodes`. The names take turns, and any object of the name counts."""
    goals, ends = {}, {}
    for name in sorted({place.name for place in places}):
        goal = Goal(world.grid, world.walls, [np.array(p.outline) for p in places if p.name == name], world.robot)
        if (near := approach(goal)).any():
            goals[name], ends[name] = goal, near
    asked, turns = [], Counter[str]()
    for start in {episode.start.tobytes(): episode.start for episode in episodes}.values():
        apt = [n for n, g in goals.items() if g.straight_m(start) >= START_M and g.shortest_m(start) <= MAX_ROUTE_M]
        if apt:
            name = min(apt, key=turns.__getitem__)
            if (route := astar(world.grid, start, ends[name], least_clearance_m(world.robot))) is not None:
                asked.append(Episode(plain_request(name), name, start, route))
                turns[name] += 1
    return goals, asked
