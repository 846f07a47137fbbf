"""Draw episodes: a start, an A* route to a place, and an instruction of each type."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from scan2nav.episodes.checks import fault, satisfying
from scan2nav.episodes.course import Course
from scan2nav.episodes.episode import Episode
from scan2nav.episodes.goals import SUCCESS_M, drivable, least_clearance_m
from scan2nav.episodes.phrases import Split
from scan2nav.episodes.planner import approach
from scan2nav.episodes.site import Site
from scan2nav.episodes.wording import Wording
from scan_mapping.grid import Grid
from scan_mapping.search import astar
from vln_common.errors import InputError
from vln_common.planar import wrap
from vln_common.progress import say
from vln_common.robot import Robot
from vln_policy.card import plain_request

START_M = 2.1
"""The rule's 2 m, and the map's error."""
MAX_ROUTE_M = 15.0
START_ROOM_M = 0.1
FACING_AWAY = 0.6
"""Starts face any way, but more often away from the goal, which is the harder case."""
REWORDINGS = 5


def start_cells(grid: Grid, robot: Robot) -> np.ndarray:
    """Where the robot has room to turn round. A map with no such cell is refused."""
    roomy = drivable(grid, robot) & (grid.clearance_m >= robot.turning_radius_m + START_ROOM_M)
    if not roomy.any():
        raise InputError(
            f"The map has {grid.free_area_m2:.1f} m2 of free floor, and no room for the robot to turn round. "
            "Scan more of the floor."
        )
    return roomy


def draw_episodes(site: Site, split: Split, routes: int, seed: int) -> list[Episode]:
    """Three episodes from each start, one of each type, in three rounds that each mix the types.

    Targets take turns. The two splits start on opposite colours of a chessboard of cells, so they share no route.
    """
    rng = np.random.default_rng([seed, split == "test"])
    starts, drawer = _starts(site, split), _Drawer(site, split, rng)
    labels = np.resize(rng.permutation(list(starts)), routes).tolist()
    triples = [
        drawer.triple(label, rng.choice(starts[label]), away)
        for label, away in zip(labels, rng.permutation(routes) < FACING_AWAY * routes, strict=True)
    ]
    # Shifting by the lap as well keeps a target from always meeting the same type.
    shift = np.arange(routes) + np.arange(routes) // len(starts) * (len(starts) % 3 == 0)
    return [triple[(shift[number] + turn) % 3] for turn in range(3) for number, triple in enumerate(triples)]


def _starts(site: Site, split: Split) -> dict[str, np.ndarray]:
    roomy = start_cells(site.grid, site.robot)
    spots = site.grid.centres[roomy & (np.indices(roomy.shape).sum(0) % 2 == (split == "test"))]
    starts = {}
    for label, goal in site.goals.items():
        usable = spots[(goal.shortest_m(spots) <= MAX_ROUTE_M) & (goal.straight_m(spots) > SUCCESS_M + 0.2)]
        if len(usable):
            distance_m = goal.straight_m(usable)
            least_m = START_M if distance_m.max() >= START_M else np.median(distance_m)
            starts[label] = usable[distance_m >= least_m]
            if least_m < START_M:
                say(f"The scan is small: routes to the {label} start from {least_m:.1f} m, not 2 m.")
    if not starts:
        raise InputError(
            f"The map has {site.grid.free_area_m2:.1f} m2 of free floor, and no route on it leads to a place. "
            "Scan more of the floor, or add places to scene/places.yaml."
        )
    return starts


class _Drawer:
    def __init__(self, site: Site, split: Split, rng: np.random.Generator) -> None:
        self._site, self._rng, self._wording = site, rng, Wording(site, split, rng)
        self._ends = {label: approach(goal) for label, goal in site.goals.items()}
        self._needs = {name: labels for name, labels in site.building.met.items() if labels}

    def triple(self, label: str, xy: np.ndarray, away: bool) -> tuple[Episode, Episode, Episode]:
        route = self._route(xy, label)
        yaw = np.arctan2(*(route[-1] - xy)[::-1]) + np.pi * (away + self._rng.uniform(-0.5, 0.5))
        plain = Episode(plain_request(label), label, np.append(xy, wrap(yaw)), route)
        course = Course(self._site, plain.start, route)
        described = self._worded(replace(plain, kind="route"), lambda: self._wording.route(course, label))
        return described, self._asking(plain), self._needing(plain) or self._asking(plain)

    def _asking(self, plain: Episode) -> Episode:
        twins = self._site.building.called(self._site.targets[plain.place].name)
        any_twin = self._nearest(twins, plain) == plain.place and self._rng.random() < 0.6
        named = self._worded(plain, lambda: self._wording.goal(plain.place, any_twin))
        return satisfying(named, self._site) if named is not plain else plain

    def _needing(self, plain: Episode) -> Episode | None:
        """A need for which the goal is the nearest answer, or else another need, with a route of its own."""
        answers = {need: label for need, labels in self._needs.items() if (label := self._nearest(labels, plain))}
        if not answers:
            return None
        need = str(self._rng.choice([need for need in answers if answers[need] == plain.place] or list(answers)))
        label = answers[need]
        route = plain.route if label == plain.place else self._route(plain.start[:2], label)
        also = tuple(other for other in self._needs[need] if other != label)
        blank = Episode("", label, plain.start, route, "demand", also)
        worded = self._worded(blank, lambda: self._wording.demand(need))
        return worded if worded is not blank else None

    def _nearest(self, labels: Sequence[str], plain: Episode) -> str | None:
        """None if one of them is too near the start to make an episode, or all are too far."""
        goals, xy = self._site.goals, plain.start[:2]
        least_m = min(START_M, float(goals[plain.place].straight_m(xy)))
        nearest = min(labels, key=lambda label: float(goals[label].shortest_m(xy)))
        too_near = any(goals[label].straight_m(xy) < least_m for label in labels)
        return None if too_near or goals[nearest].shortest_m(xy) > MAX_ROUTE_M else nearest

    def _route(self, xy: np.ndarray, label: str) -> np.ndarray:
        route = astar(self._site.grid, xy, self._ends[label], least_clearance_m(self._site.robot))
        assert route is not None  # Both ends lie in one drivable region.
        return route

    def _worded(self, episode: Episode, word: Callable[[], str]) -> Episode:
        """With a wording that passes the checks, or else as it is: a user's names can make any sentence mislead."""
        drafts = (replace(episode, instruction=word()) for _ in range(REWORDINGS))
        return next((draft for draft in drafts if not fault(draft, self._site)), episode)
