"""What is known near the robot, in the odometry's frame. Only a sensor's evidence removes an obstacle, never time."""

import cv2
import numpy as np

from vln_common.robot import Robot
from vln_common.voxels import one_per_voxel

CELL_M, CELLS = 0.025, 272
KEEP_M = 2.8
SENSE_M = 2.0
"""Beyond this, a degree of pitch is too much of a step's height."""
SEEN_LIFE_S = 20.0
"""After this, somebody may be standing in space that was seen empty."""
UNKNOWN, FLOOR, DROP, VOID = range(4)
"""A void is floor that was looked at from near by, and has never given any depth."""
LEAST_CELLS = {DROP: 3, VOID: 7}
"""Narrower patches are sensor noise."""
_VOXEL_M = np.array([0.02, 0.02, 0.05])
_CENTRES = ((np.stack(np.meshgrid(np.arange(CELLS), np.arange(CELLS)), -1) + 0.5) * CELL_M).astype(np.float32)
Window = tuple[slice, slice]


class Surroundings:
    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self.points: dict[str, np.ndarray] = {}
        """Obstacles (N, 3), by the sensor that saw them, which alone can clear them."""
        self.ground = np.zeros((CELLS, CELLS), np.uint8)
        self.seen_s = np.full((CELLS, CELLS), -np.inf)
        self._corner = np.zeros(2, int)

    @property
    def origin(self) -> np.ndarray:
        return self._corner * CELL_M

    def window(self, xy: np.ndarray, reach_m: float) -> tuple[Window, np.ndarray]:
        """The cells within a square round a point, and their centres (rows, columns, 2). The grid follows the point."""
        shift = np.floor(xy[:2] / CELL_M).astype(int) - CELLS // 2 - self._corner
        if np.abs(shift).max() > 16:
            self._corner += shift
            self.ground, self.seen_s = _shifted(self.ground, shift, UNKNOWN), _shifted(self.seen_s, shift, -np.inf)
        (left, low), (right, high) = (
            (np.add.outer((-reach_m, reach_m), xy[:2] - self.origin) / CELL_M).astype(int).clip(0)
        )
        window = slice(low, high + 1), slice(left, right + 1)
        return window, _CENTRES[window] + self.origin

    def cells(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns, rows = ((points[:, :2] - self.origin) / CELL_M).astype(int).clip(0, CELLS - 1).T
        return rows, columns

    def step_m(self, range_m: np.ndarray) -> np.ndarray:
        """How far from the floor a point at this range must lie to be an obstacle or a drop."""
        return 0.8 * self.robot.step_height_m + 0.025 * (range_m - 1.0).clip(0)

    def replace_points(self, source: str, cleared: np.ndarray, hits: np.ndarray, sensor: np.ndarray) -> None:
        """Drop a sensor's points that `cleared` marks, and add those of its new hits that are in the robot's way."""
        range_m = np.hypot(*(hits[:, :2] - sensor[:2]).T)
        in_way = (range_m < SENSE_M) & (hits[:, 2] > self.step_m(range_m)) & (hits[:, 2] < self.robot.body_height_m)
        points = np.concatenate([hits[in_way], self.remembered(source)[~cleared]])
        points = points[np.hypot(*(points[:, :2] - sensor[:2]).T) < KEEP_M]
        self.points[source] = one_per_voxel(points, _VOXEL_M)

    def remembered(self, source: str) -> np.ndarray:
        return self.points.get(source, np.zeros((0, 3)))

    def hazards(self, xy: np.ndarray, reach_m: float) -> np.ndarray:
        """(N, 2): the obstacles, drops and voids within reach of a point."""
        window, centres = self.window(xy, reach_m + 0.2)
        found = [points[:, :2] for points in self.points.values()]
        for kind, size in LEAST_CELLS.items():
            marked = (self.ground[window] == kind).view(np.uint8)
            found.append(centres[cv2.morphologyEx(marked, cv2.MORPH_OPEN, np.ones((size, size), np.uint8)) > 0])
        points = np.concatenate(found)
        return points[np.hypot(*(points - xy[:2]).T) < reach_m]

    def masks(self, xy: np.ndarray, now_s: float) -> tuple[np.ndarray, np.ndarray]:
        """The whole grid's free cells, and its occupied ones."""
        hazards, occupied = self.hazards(xy, KEEP_M), np.zeros((CELLS, CELLS), bool)
        occupied[self.cells(hazards)] = True
        return now_s - self.seen_s < SEEN_LIFE_S, occupied


def _shifted(layer: np.ndarray, shift: np.ndarray, fill: float) -> np.ndarray:
    columns, rows = shift.clip(-CELLS, CELLS)
    padded = np.pad(layer, ((abs(rows),) * 2, (abs(columns),) * 2), constant_values=fill)
    return padded[max(2 * rows, 0) :, max(2 * columns, 0) :][:CELLS, :CELLS].copy()
