"""A destination in one world: how far it is, and from where it counts as reached."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from scipy import ndimage

from scan_mapping.grid import Grid
from scan_mapping.search import geodesic_m
from vln_common.robot import Robot

SUCCESS_M = 1.0
ROUTE_MARGIN_M = 0.12


def least_clearance_m(robot: Robot) -> float:
    return robot.width_m / 2 + ROUTE_MARGIN_M


def drivable(grid: Grid, robot: Robot) -> np.ndarray:
    """The cells that routes may use: the largest region that the robot passes through with a margin."""
    return grid.largest_region(least_clearance_m(robot))


@dataclass(frozen=True)
class Goal:
    """One or more objects. Reaching any of them counts."""

    grid: Grid
    walls: np.ndarray
    outlines: list[np.ndarray]
    robot: Robot

    @cached_property
    def _nearest(self) -> tuple[np.ndarray, np.ndarray]:
        """For each cell: the distance to an outline, and the same where no wall lies between, up to `SUCCESS_M`."""
        straight, clear = np.full((2, *self.grid.free.shape), np.inf, np.float32)
        cell_m, bodies = self.grid.resolution_m, [self.grid.fill([outline]) for outline in self.outlines]
        for body in filter(np.any, bodies):
            reach = int(SUCCESS_M / cell_m) + 2
            window = tuple(slice(max(0, axis.min() - reach), axis.max() + reach) for axis in body.nonzero())
            cells, nearest = ndimage.distance_transform_edt(~body[window], return_indices=True)
            near = np.argwhere(cells * cell_m <= SUCCESS_M)
            offset = nearest[:, near[:, 0], near[:, 1]].T - near
            hidden = _crosses(self.walls[window] & (cells > 1.5), near, offset, int(3 * SUCCESS_M / cell_m))
            visible = tuple(near[~hidden].T)
            clear[window][visible] = np.minimum(clear[window][visible], cells[visible] * cell_m)
        if np.any(bodies):
            straight[:] = ndimage.distance_transform_edt(~np.any(bodies, 0)) * cell_m
        return straight, clear

    def straight_m(self, xy: np.ndarray) -> np.ndarray:
        return self._nearest[0][self.grid.cells(xy)]

    def within(self, distance_m: float) -> np.ndarray:
        """The cells that are this near (at most `SUCCESS_M`), with no wall between."""
        return self._nearest[1] <= distance_m

    def reached(self, xy: np.ndarray) -> np.ndarray:
        return self._nearest[1][self.grid.cells(xy)] <= SUCCESS_M

    @cached_property
    def _shortest_m(self) -> np.ndarray:
        return geodesic_m(self.grid, self.within(SUCCESS_M), self.robot.width_m / 2).astype(np.float32)

    def shortest_m(self, xy: np.ndarray) -> np.ndarray:
        """The length of the shortest way to success, for a robot that may graze everything."""
        return self._shortest_m[self.grid.cells(xy)]


@dataclass(frozen=True)
class _AnyOf(Goal):
    """Its distances are the least of its parts', which have found theirs already."""

    parts: list[Goal]

    def straight_m(self, xy: np.ndarray) -> np.ndarray:
        return np.min([part.straight_m(xy) for part in self.parts], 0)

    def reached(self, xy: np.ndarray) -> np.ndarray:
        return np.any([part.reached(xy) for part in self.parts], 0)

    def shortest_m(self, xy: np.ndarray) -> np.ndarray:
        return np.min([part.shortest_m(xy) for part in self.parts], 0)


@njit(cache=True)
def _crosses(walls: np.ndarray, starts: np.ndarray, offsets: np.ndarray, samples: int) -> np.ndarray:
    crosses = np.zeros(len(starts), np.bool_)
    for i in range(len(starts)):
        for k in range(samples):
            share = k / (samples - 1)
            crosses[i] |= walls[
                round(starts[i, 0] + share * offsets[i, 0]), round(starts[i, 1] + share * offsets[i, 1])
            ]
    return crosses


def goals_for(wanted: Sequence[tuple[str, ...]], goals: Mapping[str, Goal]) -> list[Goal]:
    """For each set of labels, the goal that any of them meets."""
    joined = {frozenset([label]): goal for label, goal in goals.items()}
    for labels in set(map(frozenset, wanted)) - joined.keys():
        first, *_ = parts = [goals[label] for label in sorted(labels)]
        outlines = [outline for part in parts for outline in part.outlines]
        joined[labels] = _AnyOf(first.grid, first.walls, outlines, first.robot, parts)
    return [joined[frozenset(labels)] for labels in wanted]
