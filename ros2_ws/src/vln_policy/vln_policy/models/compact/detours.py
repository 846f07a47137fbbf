"""Obstacles that the scan did not hold: where the frames have shown some, and how they bend the way to a target."""

import math
from functools import lru_cache

import numpy as np
import skfmm
from scipy import ndimage

from vln_policy.models.compact.grids import AHEAD_M

CELL_M = 0.1
KNOWN_M = 0.1
"""A ray that passes this near to something on the map may have ended on it."""
SHORT_M, SHORT_SHARE = 0.1, 0.12
"""A range must fall short of the map's by this much to be news."""
SIGHT_M, DEPTH_M = 2.4, 0.3
"""How far off a range is believed, and how deep an obstacle is taken to be."""
ALONG_M = np.arange(0.05, 1.5 * SIGHT_M, CELL_M / 2)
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
        yaws, (least_m, likely_m, most_m) = camera[2] - bearings[:, None], ranges_m.T[..., None]
        at = (camera[:2] - self.low)[:, None, None] + ALONG_M * np.stack([np.cos(yaws), np.sin(yaws)])
        cells = np.ravel_multi_index(tuple(np.rint(at / CELL_M).astype(int)), evidence.shape, mode="clip")
        clear = np.logical_and.accumulate(self._clearance_m.ravel()[cells] > KNOWN_M * ALONG_M.clip(max=1), 1)
        mapped_m = (ALONG_M * clear).max(1, keepdims=True)
        news = (likely_m < SIGHT_M) & (most_m < mapped_m * (1 - SHORT_SHARE) - SHORT_M)
        # A frame gives each cell one vote at most, and a hit outvotes a ray that passes.
        votes = np.zeros_like(evidence)
        votes.flat[cells[clear & (least_m.clip(max=SIGHT_M) > ALONG_M)]] = -MISS
        votes.flat[cells[clear & news & (likely_m <= ALONG_M) & (likely_m + DEPTH_M >= ALONG_M)]] = HIT
        np.clip(evidence + votes, -MISS, MOST, out=evidence)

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
