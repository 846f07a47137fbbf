"""What there is to say about a route: its turns, and what it passes on which side."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.signal import find_peaks

from scan2nav.episodes.site import Site
from vln_common.planar import wrap

SPACING_M = 0.1
SPANS_M = (0.7, 1.5)
"""A turn is worded only if it shows over both of these, before and after it."""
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


def side_of(angle_rad: float) -> str:
    return "left" if angle_rad > 0 else "right"


@dataclass(frozen=True)
class Course:
    site: Site
    start: np.ndarray
    route: np.ndarray

    @cached_property
    def points(self) -> np.ndarray:
        """The route, at even steps."""
        along_m = np.append(0, np.linalg.norm(np.diff(self.route, axis=0), axis=1).cumsum())
        steps = np.arange(0, along_m[-1] + SPACING_M / 2, SPACING_M)
        return np.stack([np.interp(steps, along_m, axis) for axis in self.route.T], 1)

    @property
    def length_m(self) -> float:
        return (len(self.points) - 1) * SPACING_M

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

    @property
    def opening_rad(self) -> np.ndarray:
        return wrap(np.array([self._heading(np.array(0), 0, span_m) for span_m in (0.3, *SPANS_M)]) - self.start[2])

    def turns(self, least_rad: float = CLEAR_TURN_RAD) -> list[Event]:
        steps = np.arange(len(self.points))
        short, long = (wrap(self._heading(steps, 0, span) - self._heading(steps, -span, 0)) for span in SPANS_M)
        clear = np.abs(long) * (short * np.sign(long) > least_rad / 2) * (np.abs(long) < np.radians(150))
        margin = round(SPANS_M[0] / SPACING_M)
        clear[:margin] = clear[-margin:] = 0
        peaks, _ = find_peaks(clear, height=least_rad, distance=SPANS_M[1] / SPACING_M)
        return [Event(peak * SPACING_M, side_of(long[peak])) for peak in peaks]

    def passing(self, label: str, within_m: float) -> list[int]:
        """The steps at which the target is within reach, or this much further off."""
        return np.flatnonzero(self.site.goals[label].shortest_m(self.points) <= within_m).tolist()

    def landmarks(self) -> list[Event]:
        found = []
        for label, goal in self.site.goals.items():
            room = self.site.targets[label].room
            if steps := self.passing(label, 0.0 if room else PASSED_M):
                # The middle of the stretch that is nearest, since a long object is as near for a while.
                gaps_m = goal.straight_m(self.points[steps])
                step = int(np.median(np.array(steps)[gaps_m <= gaps_m.min() + 0.1]))
                if END_M <= step * SPACING_M <= self.length_m - END_M and step in steps and (not room or steps[0] > 0):
                    sides = self.sides(label, [s for s in steps if abs(s - step) <= 3])
                    found.append(Event(step * SPACING_M, sides.pop() if len(sides) == 1 and not room else None, label))
        return sorted(found, key=lambda event: event.along_m)

    def sides(self, label: str, steps: list[int]) -> set[str | None]:
        """Where the target's objects lie at these steps, with None for nearly ahead or behind."""
        at = np.array(steps, int)
        offsets = np.array([outline.mean(0) for outline in self.site.goals[label].outlines])[:, None] - self.points[at]
        across = np.sin(np.arctan2(offsets[..., 1], offsets[..., 0]) - self._heading(at, -0.4, 0.4))
        return {side_of(value) if abs(value) > 0.4 else None for value in across.ravel()}

    def _heading(self, steps: np.ndarray, from_m: float, to_m: float) -> np.ndarray:
        first, last = ((steps + round(m / SPACING_M)).clip(0, len(self.points) - 1) for m in (from_m, to_m))
        offset = self.points[last] - self.points[first]
        return np.arctan2(offset[..., 1], offset[..., 0])
