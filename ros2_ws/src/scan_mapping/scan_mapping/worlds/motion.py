"""The one motion and collision model: an oriented rectangle, swept from pose to pose. It never slides."""

import math

import numpy as np
from numba import njit

from scan_mapping.grid import Grid
from vln_common.planar import compose
from vln_common.robot import Robot


def sweep(grid: Grid, robot: Robot, poses: np.ndarray, waypoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move each pose (B, 3) through its waypoints (B, K, 3), which are relative to it.

    Gives the poses reached, and whether the footprint touched a cell that is not free. Contact ends the move.
    """
    path = np.concatenate([poses[:, None], compose(poses[:, None], waypoints)], 1) - (*grid.origin, 0)
    ends, touched = _sweep(grid.clearance_m, grid.resolution_m, robot.length_m / 2, robot.width_m / 2, path)
    return ends + np.append(grid.origin, 0), touched


def touches(grid: Grid, robot: Robot, poses: np.ndarray) -> np.ndarray:
    return sweep(grid, robot, poses, np.zeros((len(poses), 1, 3)))[1]


@njit(cache=True)
def _sweep(
    clearance_m: np.ndarray, cell_m: float, half_length: float, half_width: float, paths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    ends, touched = paths[:, 0].copy(), np.zeros(len(paths), np.bool_)
    radius = math.hypot(half_length, half_width)
    for i in range(len(paths)):
        for k in range(1, paths.shape[1]):
            start, move = paths[i, k - 1], paths[i, k] - paths[i, k - 1]
            move[2] = (move[2] + np.pi) % (2 * np.pi) - np.pi
            steps = 1 + int((math.hypot(move[0], move[1]) + abs(move[2]) * radius) / (cell_m / 4))
            for step in range(steps + 1):
                pose = start + move * (step / steps)
                touched[i] = _overlaps(clearance_m, cell_m, half_length, half_width, pose)
                if touched[i]:
                    break
                ends[i] = pose
            if touched[i]:
                break
            ends[i] = paths[i, k]
    return ends, touched


@njit(cache=True)
def _overlaps(clearance_m: np.ndarray, cell_m: float, half_length: float, half_width: float, pose: np.ndarray) -> bool:
    """The separating-axis test between the footprint and each blocked cell. Beyond the grid all is blocked."""
    rows, columns = clearance_m.shape
    x, y, cos, sin = pose[0], pose[1], math.cos(pose[2]), math.sin(pose[2])
    reach_x, reach_y = abs(cos) * half_length + abs(sin) * half_width, abs(sin) * half_length + abs(cos) * half_width
    if not (reach_x <= x < columns * cell_m - reach_x and reach_y <= y < rows * cell_m - reach_y):
        return True
    if clearance_m[int(y / cell_m), int(x / cell_m)] > math.hypot(half_length, half_width) + cell_m:
        return False
    cell_reach = (abs(cos) + abs(sin)) * cell_m / 2
    for row in range(int((y - reach_y) / cell_m), min(rows, int((y + reach_y) / cell_m) + 1)):
        for column in range(int((x - reach_x) / cell_m), min(columns, int((x + reach_x) / cell_m) + 1)):
            if clearance_m[row, column] < 0:
                dx, dy = (column + 0.5) * cell_m - x, (row + 0.5) * cell_m - y
                along, across = abs(cos * dx + sin * dy), abs(cos * dy - sin * dx)
                if along < half_length + cell_reach and across < half_width + cell_reach:
                    return True
    return False
