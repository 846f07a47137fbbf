"""Find gravity and the floor in a fused surface."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from scan_mapping.captures import Capture
from scan_mapping.fusion import Surface
from vln_common.errors import InputError

MIN_FLOOR_M2 = 0.4
CAMERA_HEIGHTS_M = (0.15, 2.5)
_SPACING_M = 0.05
_BIN_M = 0.02


def find_floor(surface: Surface, capture: Capture) -> np.ndarray:
    """(4, 4) map_from_capture: the least rotation that puts Z up, and the shift that puts the floor at 0.

    The floor is the lowest large level that faces up. It need not be the largest: table tops often are.
    """
    sample = surface.thinned(_SPACING_M)
    poses = np.stack([frame.world_from_camera for frame in capture.frames])
    up = _gravity(sample.normals, poses)
    level = sample.points[sample.normals @ up > 0.9]
    no_floor = InputError(f"{capture.path}: no floor is in view. Scan again, with the camera tilted towards the floor.")
    if len(level) * _SPACING_M**2 < MIN_FLOOR_M2:
        raise no_floor

    heights = level @ up
    area_m2 = ndimage.convolve1d(np.bincount(((heights - heights.min()) / _BIN_M).astype(int)), [1] * 3) * _SPACING_M**2
    peaks = (area_m2 == ndimage.maximum_filter1d(area_m2, 15)) & (area_m2 >= max(MIN_FLOOR_M2, 0.05 * area_m2.max()))
    if not peaks.any():
        raise no_floor
    floor_m = heights.min() + (peaks.argmax() + 0.5) * _BIN_M
    for tolerance_m in (0.06, 0.04, 0.03):
        floor = level[np.abs(level @ up - floor_m) < tolerance_m]
        spread, axes = np.linalg.eigh(np.cov(floor.T))
        if spread[1] > 0.5**2:  # A narrow strip of floor says less about tilt than the normals did.
            up = axes[:, 0] * np.sign(axes[:, 0] @ up)
        floor_m = float(np.median(floor @ up))
    # Depth sensors bend a floor more the further off it is, so its height comes from the nearest quarter.
    range_m, _ = KDTree(poses[:, :3, 3]).query(floor)
    floor_m = float(np.median(floor[range_m <= np.quantile(range_m, 0.25)] @ up))
    if not CAMERA_HEIGHTS_M[0] < np.median(poses[:, :3, 3] @ up) - floor_m < CAMERA_HEIGHTS_M[1]:
        raise no_floor

    map_from_capture = np.eye(4)
    map_from_capture[:3, :3] = Rotation.align_vectors([[0, 0, 1]], [up])[0].as_matrix()
    map_from_capture[2, 3] = -floor_m
    return map_from_capture


def _gravity(normals: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Of the directions that many normals share, the one that is up in the pictures."""
    picture_up = -poses[:, :3, 1].mean(0)
    picture_up /= np.linalg.norm(picture_up)
    right = poses[:, :3, 0]
    normals = normals[:: max(1, len(normals) // 20_000)]
    candidates = normals[normals @ picture_up > 0.3]
    if not len(candidates):
        return picture_up
    candidates = candidates[:: max(1, len(candidates) // 500)]
    support = (candidates @ normals.T > 0.98).sum(1)
    # People tilt a camera up and down far more than they roll it, so its x axis stays level.
    roll = np.sqrt(np.mean((candidates @ right.T) ** 2, 1))
    up = candidates[(np.sqrt(support) * (candidates @ picture_up) ** 2 * np.exp(-3 * roll)).argmax()]
    for least_cosine in (0.95, 0.98, 0.99):
        up = normals[normals @ up > least_cosine].sum(0) + up
        up /= np.linalg.norm(up)
    return up
