"""Thin a point cloud."""

import numpy as np


def one_per_voxel(points: np.ndarray, voxel_m: np.ndarray) -> np.ndarray:
    """Of points (N, 3), the first in each voxel, whose three sides are `voxel_m`."""
    keys = np.floor(points / voxel_m).astype(np.int64) @ np.array([1 << 40, 1 << 16, 1])
    return points[np.unique(keys, return_index=True)[1]]
