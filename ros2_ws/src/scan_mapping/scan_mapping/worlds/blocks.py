"""Depth of a map itself: a floor, and a wall on every cell that is not free."""

import numpy as np
from numba import njit

from scan_mapping.grid import Grid
from vln_common.camera import Camera

RANGE_M = 6.0


def block_depth(grid: Grid, camera: Camera, world_from_camera: np.ndarray) -> np.ndarray:
    """(H, W). A splat's depth has floaters and holes, which a simulated shield would stop for."""
    rays = camera.rays().reshape(-1, 3) @ world_from_camera[:3, :3].T
    eye = world_from_camera[:3, 3] - np.append(grid.origin, 0)
    return _march(grid.clearance_m, grid.resolution_m, eye, rays).reshape(camera.height, camera.width)


@njit(cache=True, fastmath=True)
def _march(clearance_m: np.ndarray, cell_m: float, eye: np.ndarray, rays: np.ndarray) -> np.ndarray:
    depth_m = np.zeros(len(rays), np.float32)
    for i in range(len(rays)):
        x, y, z = rays[i, 0], rays[i, 1], rays[i, 2]
        end, per_m, depth = min(RANGE_M, eye[2] / max(-z, 1e-9)), 1 / (np.hypot(x, y) + 1e-9), 0.0
        while depth < end:
            row, column = (eye[1] + depth * y) / cell_m, (eye[0] + depth * x) / cell_m
            if not (0 <= row < clearance_m.shape[0] and 0 <= column < clearance_m.shape[1]):
                break
            room_m = clearance_m[int(row), int(column)]
            if room_m < 0:
                break
            depth += max(room_m - cell_m, cell_m / 6) * per_m
        depth_m[i] = min(depth, end)
    return depth_m
