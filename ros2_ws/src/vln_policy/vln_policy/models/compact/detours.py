"""Obstacles that the scan did not hold: where the frames have shown some, and how they bend the way to a target."""

import math
from functools import lru_cache

import numpy as np
import skfmm
from numba import njit
from scipy import ndimage

from vln_policy.models.compact.grids import AHEAD_M

CELL_M = 0.1
KNOWN_M = 0.1
"""A ray that passes this near to something on the map may have ended on it."""
SHORT_M, SHORT_SHARE = 0.1, 0.12
"""A range must fall short of the map's by this much to be news."""
SIGHT_M, DEPTH_M = 2.4, 0.3
"""How far off a range is believed, and how deep an obstacle is taken to be."""
HIT, MISS, SURE, MOST = 1.0, 0.7, 1.5, 4.0
ROOM_M = 0.2
"""What a detour would like to keep beyond the robot's turning radius."""


class Floor:
    """The map as a checkpoint holds it: arrays [x, y] of `CELL_M`, whose first cell's centre is at `low`."""

    def __init__(
        self, low: np.ndarray, clearance_m: np.ndarray, cost: np.ndarray, ends: np.ndarray, radius_m: float
    ) -> None:
        """`cost` is the planner's, for a metre; `ends` holds for each request the cells at which its way ends."""
        self.low, self._clearance_m, self._cost, self._ends, self._radius_m = low, clearance_m, cost, ends, radius_m
        self._downhill = lru_cache(256)(self._descent)

    def blank(self) -> np.ndarray:
        return np.zeros(self._cost.shape, np.float32)

    def mark(self, evidence: np.ndarray, camera: np.ndarray, bearings: np.ndarray, ranges_m: np.ndarray) -> None:
        """Add one frame's rays to an episode's evidence. `camera` is x, y and yaw; bearings are to the right."""
        _mark(evidence, self._clearance_m, camera[:2] - self.low, camera[2] - bearings, ranges_m)

    @staticmethod
    def obstacles(evidence: np.ndarray) -> tuple[int, ...]:
        return tuple(np.flatnonzero(evidence >= SURE).tolist())

    def detour(self, request: int, xy: np.ndarray, obstacles: tuple[int, ...]) -> np.ndarray:
        """(2, arrows): by how much the obstacles change the x and y of a request's arrows."""
        at = (xy - self.low) / CELL_M
        return _arrows(self._downhill(request, obstacles), at) - _arrows(self._downhill(request, ()), at)

    def _descent(self, request: int, obstacles: tuple[int, ...]) -> np.ndarray:
        """An obstacle is dear and never closed, so that a mistaken one cannot shut the only door."""
        cost = self._cost
        if obstacles:
            clear = np.ones(cost.shape, bool)
            clear.flat[list(obstacles)] = False
            room_m = (ndimage.distance_transform_edt(clear) - 0.5) * CELL_M
            cost = np.maximum(cost, 1 + ((self._radius_m + ROOM_M - room_m) / 0.2).clip(0) ** 3)
        closed = self._clearance_m < CELL_M / 2
        ends = self._ends[request] & ~closed
        if not (ndimage.binary_dilation(ends) & ~ends & ~closed).any():
            return np.zeros((2, *cost.shape), np.float32)
        total = skfmm.travel_time(np.ma.masked_array(np.where(ends, -1.0, 1.0), closed), 1 / cost, CELL_M, order=1)
        nearest = ndimage.distance_transform_edt(np.ma.getmaskarray(total), return_distances=False, return_indices=True)
        down = -np.stack(np.gradient(np.where(ends, 0.0, np.ma.filled(total, 0.0))[tuple(nearest)]))
        return (down / (np.hypot(*down) + 1e-9)).astype(np.float32)


def _arrows(downhill: np.ndarray, at: np.ndarray) -> np.ndarray:
    path = [at]
    for _ in range(round(AHEAD_M[-1] / CELL_M)):
        step = np.array([ndimage.map_coordinates(axis, path[-1][:, None], order=1)[0] for axis in downhill])
        path.append(path[-1] + step / max(math.hypot(*step), 0.3))
    return np.stack([(path[round(ahead_m / CELL_M)] - at) * CELL_M / ahead_m for ahead_m in AHEAD_M], 1)


@njit(cache=True)
def _mark(
    evidence: np.ndarray, clearance_m: np.ndarray, eye: np.ndarray, yaws: np.ndarray, ranges_m: np.ndarray
) -> None:
    """A frame gives each cell one vote at most, and a hit outvotes a ray that passes."""
    votes = np.zeros(evidence.shape, np.float32)
    along_m = np.arange(0.05, 1.5 * SIGHT_M, CELL_M / 2)
    for ray, yaw in enumerate(yaws):
        least_m, likely_m, most_m = ranges_m[ray]
        xs = np.rint((eye[0] + along_m * math.cos(yaw)) / CELL_M).astype(np.int64).clip(0, evidence.shape[0] - 1)
        ys = np.rint((eye[1] + along_m * math.sin(yaw)) / CELL_M).astype(np.int64).clip(0, evidence.shape[1] - 1)
        count = 0
        while count < len(along_m) - 1 and clearance_m[xs[count], ys[count]] > KNOWN_M * min(1.0, along_m[count]):
            count += 1
        news = likely_m < SIGHT_M and most_m < along_m[count] * (1 - SHORT_SHARE) - SHORT_M
        for i in range(count):
            if news and likely_m <= along_m[i] <= likely_m + DEPTH_M:
                votes[xs[i], ys[i]] = HIT
            elif along_m[i] < min(least_m, SIGHT_M) and votes[xs[i], ys[i]] == 0:
                votes[xs[i], ys[i]] = -MISS
    evidence[:] = (evidence + votes).clip(-MISS, MOST)
