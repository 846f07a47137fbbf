"""A way across the floor as a person would tell it: how it sets off, and where it turns."""

import numpy as np
from scipy.signal import find_peaks

from vln_common.planar import distances_along, points_along, wrap
from vln_policy.destinations import Directions

SPACING_M = 0.1
SPANS_M = (0.7, 1.5)
"""A turn counts only if it shows over both of these, before and after it."""
SLIGHT_TURN_RAD = np.radians(25)
OPENINGS_RAD = {"ahead": 0.0, "left": np.pi / 2, "right": -np.pi / 2, "around": np.pi}
OPENING_SLACK_RAD = np.radians(70)


def side_of(angle_rad: float) -> str:
    return "left" if angle_rad > 0 else "right"


class Shape:
    def __init__(self, path: np.ndarray, yaw_rad: float) -> None:
        """`path` is (N, 2 or more), and the robot faces `yaw_rad` at its start."""
        steps = np.arange(0, distances_along(path[:, :2])[-1] + SPACING_M / 2, SPACING_M)
        self.points = points_along(path[:, :2], steps)
        self.length_m = float(steps[-1])
        self.opening_rad = wrap(np.array([self.heading(np.array(0), 0, m) for m in (0.3, *SPANS_M)]) - yaw_rad)

    def heading(self, steps: np.ndarray, from_m: float, to_m: float) -> np.ndarray:
        first, last = ((steps + round(m / SPACING_M)).clip(0, len(self.points) - 1) for m in (from_m, to_m))
        offset = self.points[last] - self.points[first]
        return np.arctan2(offset[..., 1], offset[..., 0])

    def turns(self, least_rad: float) -> list[tuple[float, str]]:
        """How far along each is, and to which side."""
        steps, margin = np.arange(len(self.points)), round(SPANS_M[0] / SPACING_M)
        short, long = (wrap(self.heading(steps, 0, span) - self.heading(steps, -span, 0)) for span in SPANS_M)
        clear = np.abs(long) * (short * np.sign(long) > least_rad / 3) * (np.abs(long) < np.radians(160))
        clear[:margin] = clear[-margin:] = 0
        peaks, _ = find_peaks(clear, height=least_rad, distance=SPANS_M[1] / SPACING_M)
        return [(peak * SPACING_M, side_of(long[peak])) for peak in peaks]

    @property
    def doubles_back(self) -> bool:
        steps = np.arange(len(self.points))[5:-5]
        return bool((np.cos(self.heading(steps, 0, 0.5) - self.heading(steps, -0.5, 0)) < -0.4).any())

    def sets_off(self, opening: str | None) -> bool:
        return not opening or bool(np.abs(wrap(self.opening_rad - OPENINGS_RAD[opening])).min() < OPENING_SLACK_RAD)

    def missed_turns(self, told: Directions) -> list[str]:
        """The turns must come in this order, though some may go untold."""
        made, missed = [side for _, side in self.turns(SLIGHT_TURN_RAD)], []
        if not told.opening:  # "Leave the sofa and turn left" may mean at once.
            made[:0] = [turn for turn in ("around", "left", "right") if self.sets_off(turn)]
        for turn in told.turns:
            if turn in made:
                del made[: made.index(turn) + 1]
            else:
                missed.append(turn)
        return missed
