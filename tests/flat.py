"""A furnished flat of four rooms in a ring, as a map and places, with no scan behind it."""

from functools import cache

import numpy as np
from helpers import rectangle

from scan2nav.episodes.planner import Planner
from scan2nav.episodes.site import Site
from scan_mapping.grid import Grid
from scan_mapping.places import Place
from vln_common.plan import Plan
from vln_common.robot import Robot

FURNITURE = [
    ("sofa", (0.1, 1.5, 0.9, 3.5)),
    ("table", (1.9, 2.1, 2.4, 2.9)),
    ("tv", (1.8, 0.1, 3.0, 0.4)),
    ("window", (7.0, 0.1, 8.0, 0.15)),
    ("table", (7.0, 1.3, 8.0, 2.0)),
    ("chair", (6.5, 1.4, 6.9, 1.8)),
    ("chair", (8.1, 1.4, 8.5, 1.8)),
    ("refrigerator", (9.2, 3.8, 9.9, 4.5)),
    ("bed", (8.0, 8.2, 9.9, 9.9)),
    ("wardrobe", (5.1, 9.0, 6.5, 9.9)),
    ("bin", (0.1, 5.1, 0.5, 5.5)),
    ("Ann's desk", (0.1, 8.0, 0.8, 9.5)),
    ("chair", (3.5, 9.3, 4.0, 9.9)),
]
ROOMS = [("living room", (0, 0, 5, 5)), ("kitchen", (5, 0, 10, 5)), ("bedroom", (5, 5, 10, 10))]


@cache
def flat():
    x, y = np.meshgrid(*[np.arange(200) * 0.05 + 0.025] * 2)
    doors = [np.abs(np.abs(along - 5) - 2) < 0.5 for along in (x, y)]
    walls = ((np.abs(x - 5) < 0.05) & ~doors[1]) | ((np.abs(y - 5) < 0.05) & ~doors[0])
    walls |= np.maximum(np.abs(x - 5), np.abs(y - 5)) > 4.95
    blocked = walls | Grid(~walls, walls, np.zeros(2), 0.05).fill([rectangle(*box) for _, box in FURNITURE])
    places, rooms = (
        [Place(name=n, outline=rectangle(*box).tolist()) for n, box in each] for each in (FURNITURE, ROOMS)
    )
    return Site.of(Grid(~blocked, blocked, np.zeros(2), 0.05), walls, Robot(), places, rooms)


def planner_as_network(site):
    planner = cache(lambda label: Planner(site.goals[label]))

    def imagine(labels, poses):
        plans = (planner(label).plan(pose[None]) for label, pose in zip(labels, poses, strict=True))
        return [Plan(waypoints[0] * ~stop[0], bool(stop[0])) for waypoints, stop in plans]

    return imagine
