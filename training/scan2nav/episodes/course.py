"""What there is to say about a route: its turns, and what it passes on which side."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from scan2nav.episodes.site import Site
from vln_policy.shape import SPACING_M, Shape, side_of

CLEAR_TURN_RAD, ABOUT_RAD = np.radians(50), np.radians(135)
PASSED_M = 0.45
"""How much further off than within reach a landmark may be."""
END_M = 0.9
"""What lies this near either end of the route is not passed."""


class Event(NamedTuple):
    along_m: float
    side: str | None
    """Left or right, where that is clear."""
    label: str | None = None
    """What is passed, or None for a turn."""


class Course(Shape):
    def __init__(self, site: Site, start: np.ndarray, route: np.ndarray) -> None:
        super().__init__(route, start[2])
        self.site, self.start = site, start

    @cached_property
    def opening(self) -> str | None:
        """How the robot must turn to set off: left, right, around or ahead. None where that is a matter of taste."""
        angles = self.opening_rad
        if (np.abs(angles) < np.radians(30)).all():
            return "ahead"
        if (np.abs(angles) > ABOUT_RAD).all():
            return "around"
        clear = (np.abs(angles) > np.radians(40)) & (np.abs(angles) < np.radians(145))
        return side_of(angles[0]) if clear.all() and np.ptp(np.sign(angles)) == 0 else None

    def clear_turns(self) -> list[Event]:
        return [Event(*turn) for turn in self.turns(CLEAR_TURN_RAD)]

    def passing(self, label: str, within_m: float) -> list[int]:
        """The steps at which the target is within reach, or this much further off."""
        return np.flatnonzero(self.site.goals[label].shortest_m(self.points) <= within_m).tolist()

    def ends_at(self, label: str) -> bool:
        return bool(self.site.goals[label].reached(self.points[-1]))

    def landmarks(self) -> list[Event]:
        """Rooms where the route enters them, and objects where it comes nearest."""
        found = []
        for label, goal in self.site.goals.items():
            if self.site.targets[label].room:
                if len(steps := self.passing(label, 0.0)) * SPACING_M > END_M and steps[0] > 0:
                    found.append(Event(steps[0] * SPACING_M, None, label))
            elif steps := self.passing(label, PASSED_M):
                # The middle of the stretch that is nearest, since a long object is as near for a while.
                gaps_m = goal.straight_m(self.points[steps])
                step = int(np.median(np.array(steps)[gaps_m <= gaps_m.min() + 0.1]))
                if END_M <= step * SPACING_M <= self.length_m - END_M and step in steps:
                    sides = self.sides(label, [s for s in steps if abs(s - step) <= 3])
                    found.append(Event(step * SPACING_M, sides.pop() if len(sides) == 1 else None, label))
        return sorted(found, key=lambda event: event.along_m)

    def sides(self, label: str, steps: list[int]) -> set[str | None]:
        """Where the target's objects lie at these steps, with None for nearly ahead or behind."""
        at = np.array(steps, int)
        offsets = np.array([outline.mean(0) for outline in self.site.goals[label].outlines])[:, None] - self.points[at]
        across = np.sin(np.arctan2(offsets[..., 1], offsets[..., 0]) - self.heading(at, -0.4, 0.4))
        return {side_of(value) if abs(value) > 0.4 else None for value in across.ravel()}
