"""A destination in one world: how far it is, and from where it counts as reached."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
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
        straight, clear = np.full((2, *self.grid.free.shape), np.inf)
        for outline in self.outlines:
            body = self.grid.fill([outline])
            if not body.any():
                continue
            cells, nearest = ndimage.distance_transform_edt(~body, return_indices=True)
            distance_m = cells * self.grid.resolution_m
            near = np.argwhere(distance_m <= SUCCESS_M)
            walls = self.walls & (cells > 1.5)
            hidden = np.zeros(len(near), bool)
            offset = nearest[:, near[:, 0], near[:, 1]].T - near
            for share in np.linspace(0, 1, int(3 * SUCCESS_M / self.grid.resolution_m)):
                hidden |= walls[tuple(np.rint(near + share * offset).astype(int).T)]
            visible = tuple(near[~hidden].T)
            clear[visible] = np.minimum(clear[visible], distance_m[visible])
            straight = np.minimum(straight, distance_m)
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
        return geodesic_m(self.grid, self.within(SUCCESS_M), self.robot.width_m / 2)

    def shortest_m(self, xy: np.ndarray) -> np.ndarray:
        """The length of the shortest way to success, for a robot that may graze everything."""
        return self._shortest_m[self.grid.cells(xy)]


def goals_for(wanted: Sequence[tuple[str, ...]], goals: Mapping[str, Goal]) -> list[Goal]:
    """For each set of labels, the goal that any of them meets."""
    joined = {frozenset([label]): goal for label, goal in goals.items()}
    for labels in set(map(frozenset, wanted)) - joined.keys():
        outlines = [outline for label in sorted(labels) for outline in goals[label].outlines]
        joined[labels] = replace(goals[min(labels)], outlines=outlines)
    return [joined[frozenset(labels)] for labels in wanted]
