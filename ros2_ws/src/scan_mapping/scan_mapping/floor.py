"""Find gravity and the floor in a fused surface."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from scan_mapping.captures import Capture
from scan_mapping.fusion import Surface
from vln_common.errors import InputError

MIN_FLOOR_M2 = 0.4
CAMERA_HEIGHTS_M = (0.15, 2.3)
STANDING_M = 1.1
"""A hand-held camera is at least this high."""
STOREY_M, MIN_STOREY_M2 = 2.0, 2.0
_SPACING_M = 0.05
_BIN_M = 0.02


def find_floors(surface: Surface, capture: Capture) -> list[np.ndarray]:
    """For each storey, lowest first, map_from_capture: the least rotation that puts Z up, with the floor at 0."""
    sample, poses = surface.thinned(_SPACING_M), capture.trajectory
    up = _gravity(sample.normals, poses)
    level = sample.points[sample.normals @ up > 0.9]
    heights, cameras, floors = level @ up, poses[:, :3, 3], list[np.ndarray]()
    levels = _levels(heights)
    while (floor_m := _lowest_floor(levels, level, up, cameras, len(poses))) is not None:
        above_m = cameras @ up - floor_m
        floors.append(_levelled(level, up, floor_m, cameras[above_m < CAMERA_HEIGHTS_M[1]]))
        cameras = cameras[above_m >= CAMERA_HEIGHTS_M[1]]
        levels = [(h, area) for h, area in levels if h > floor_m + STOREY_M and area >= MIN_STOREY_M2]
    if not floors:
        raise InputError(f"{capture.path}: no floor is in view. Scan again, with the camera tilted towards the floor.")
    return floors


def _levels(heights: np.ndarray) -> list[tuple[float, float]]:
    """The heights at which much faces up, lowest first, with their areas."""
    if not len(heights):
        return []
    area_m2 = ndimage.convolve1d(np.bincount(((heights - heights.min()) / _BIN_M).astype(int)), [1] * 3) * _SPACING_M**2
    peaks = (area_m2 == ndimage.maximum_filter1d(area_m2, 11)) & (area_m2 >= max(MIN_FLOOR_M2, 0.05 * area_m2.max()))
    return [(heights.min() + (peak + 0.5) * _BIN_M, area_m2[peak]) for peak in np.flatnonzero(peaks)]


def _lowest_floor(
    levels: list[tuple[float, float]], level: np.ndarray, up: np.ndarray, cameras: np.ndarray, total: int
) -> float | None:
    """The lowest level that the camera was carried above. It need not be the largest: table tops often are."""
    found, its_walk = None, 0.0
    for height_m, _ in levels:
        above_m = cameras @ up - height_m
        carried = (above_m > CAMERA_HEIGHTS_M[0]) & (above_m < CAMERA_HEIGHTS_M[1])
        if found is not None:
            carried &= cameras @ up - found < CAMERA_HEIGHTS_M[1] + 0.5
        if carried.sum() < max(2, 0.05 * total) or (found is not None and height_m > found + STOREY_M):
            continue
        feet = cameras[carried] - above_m[carried, None] * up
        walk = float((KDTree(level[np.abs(level @ up - height_m) < 0.05]).query(feet)[0] < 0.25).sum())
        # A landing down some stairs is lower, but nobody walked on it. Nor does anybody stand on a table.
        standing = np.median(above_m[carried]) > STANDING_M or np.std(above_m[carried]) < 0.03
        if found is None or (standing and walk > max(0.3 * carried.sum(), 2 * its_walk)):
            found, its_walk = height_m, walk
    return found


def _levelled(level: np.ndarray, up: np.ndarray, floor_m: float, cameras: np.ndarray) -> np.ndarray:
    for tolerance_m in (0.06, 0.04, 0.03):
        floor = level[np.abs(level @ up - floor_m) < tolerance_m]
        spread, axes = np.linalg.eigh(np.cov(floor.T))
        if spread[1] > 0.5**2:  # A narrow strip of floor says less about tilt than the normals did.
            up = axes[:, 0] * np.sign(axes[:, 0] @ up)
        floor_m = float(np.median(floor @ up))
    # Depth sensors bend a floor more the further off it is, so its height comes from the nearest quarter.
    range_m, _ = KDTree(cameras).query(floor)
    map_from_capture = np.eye(4)
    map_from_capture[:3, :3] = Rotation.align_vectors([[0, 0, 1]], [up])[0].as_matrix()
    map_from_capture[2, 3] = -np.median(floor[range_m <= np.quantile(range_m, 0.25)] @ up)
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
