"""A capture -> the surface in the map frame, and the map for one robot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from scan_mapping.captures import Capture
from scan_mapping.floor import CAMERA_HEIGHTS_M, find_floors
from scan_mapping.fusion import Surface, fuse
from scan_mapping.grid import Grid
from scan_mapping.sightings import Sighting, has_gone, key_frames, votes
from vln_common.errors import InputError
from vln_common.robot import Robot
from vln_common.voxels import one_per_voxel

RESOLUTION_M = 0.05
MAX_EXTENT_M = 200.0
THIN_M, FLOOR_M = 2.6, 4.0
"""How far off a single frame is believed about an obstacle, and about the floor."""
_VOXEL_M = np.array([0.025, 0.025, 0.05])


@dataclass(frozen=True)
class Survey:
    """A capture's key frames and its surface, all in the map frame."""

    capture: Capture
    surface: Surface
    sightings: Sequence[Sighting]
    map_from_capture: np.ndarray

    def moved(self, target_from_map: np.ndarray) -> "Survey":
        sightings = [replace(seen, pose=target_from_map @ seen.pose) for seen in self.sightings]
        parts = self.capture.moved(target_from_map), self.surface.moved(target_from_map), sightings
        return Survey(*parts, target_from_map @ self.map_from_capture)

    def without_passers_by(self) -> "Survey":
        points = self.surface.points
        gone = np.zeros(len(points), bool)
        gone[points[:, 2] > 0.05] = has_gone(*votes(points[points[:, 2] > 0.05], self.sightings))
        return replace(self, surface=Surface(points[~gone], self.surface.normals[~gone]))


def fused(capture: Capture, map_from_capture: np.ndarray) -> Survey:
    """For captures that are in the map frame already."""
    return Survey(*fuse(key_frames(capture)), map_from_capture)


def survey(capture: Capture, storey: int | None = None) -> Survey:
    """The capture must have poses. `storey` counts from 1, the lowest."""
    extent_m = np.ptp(capture.trajectory[:, :3, 3], axis=0).max()
    if extent_m > MAX_EXTENT_M:
        raise InputError(
            f"{capture.path}: the poses span {extent_m:.0f} m, and the limit is {MAX_EXTENT_M:.0f} m. "
            "Check that they are in metres."
        )
    whole = fused(capture, np.eye(4))
    floors = find_floors(whole.surface, whole.capture)
    if (storey and storey > len(floors)) or (not storey and len(floors) > 1):
        heights = ", ".join(f"{floors[0][2, 3] - floor[2, 3]:.1f}" for floor in floors)
        raise InputError(
            f"{capture.path}: has {len(floors)} storey{'s' * (len(floors) > 1)}, with floors at {heights} m, and a map "
            "is of one. Choose with --storey, counting from 1 at the lowest."
        )
    whole = whole.moved(floors[(storey or 1) - 1])
    if len(floors) > 1:
        low_m, high_m = CAMERA_HEIGHTS_M
        here = [pose if low_m < pose[2, 3] < high_m else None for pose in whole.capture.trajectory]
        whole = fused(whole.capture.posed(here), whole.map_from_capture)
    return whole.without_passers_by()


def build_map(points: np.ndarray, sightings: Sequence[Sighting], robot: Robot) -> Grid:
    """A cell is free where its floor was seen and nothing lies between the robot's step and body heights.

    `points` are the fused surface's. Fusion wears thin legs away, so each frame's own hits are weighed too.
    """
    step_m, top_m = robot.step_height_m, robot.body_height_m
    hits = _near_hits(sightings, step_m, top_m)
    in_way = hits[:, 2] > step_m
    support, through = votes(hits[in_way], sightings)
    # One frame's word is taken only where no other has seen through it.
    stays = ~has_gone(support, through) & ((support >= 2) | (through == 0))
    points = np.concatenate([points, hits[~in_way], hits[in_way][stays]])
    if not len(points):
        return Grid.around(np.zeros((1, 2)), RESOLUTION_M)
    grid, height_m = Grid.around(points, RESOLUTION_M), points[:, 2]
    occupied = grid.count(points[(height_m > step_m) & (height_m < top_m)]) > 0
    floor = grid.count(points[np.abs(height_m) <= step_m]) > 0
    occupied |= (grid.count(points[height_m < -1.5 * step_m]) > 0) & ~floor
    # A lone cell amid seen floor is a gap between depth samples: too small to hide anything from all of them.
    floor |= ndimage.convolve(floor.astype(int), np.ones((3, 3), int), mode="constant") >= 7
    return replace(grid, free=floor & ~occupied, occupied=occupied)


def _near_hits(sightings: Sequence[Sighting], step_m: float, top_m: float) -> np.ndarray:
    """One point for each voxel below `top_m` that some frame hit. Only hits near the floor's height count as it."""
    kept: list[np.ndarray] = [np.zeros((0, 3), np.float32)]
    for seen in sightings:
        hits = seen.hits(FLOOR_M)
        height_m, near = (
            hits[:, 2],
            np.square(hits - seen.pose[:3, 3].astype(np.float32)) @ np.ones(3, np.float32) < THIN_M**2,
        )
        level = np.abs(height_m) < step_m / 2
        hits[level, 2] = 0
        kept.append(hits[level | (near & (height_m < top_m) & (np.abs(height_m) > 1.2 * step_m))])
        if sum(map(len, kept[1:])) > max(2_000_000, len(kept[0])):
            kept = [one_per_voxel(np.concatenate(kept), _VOXEL_M)]
    return one_per_voxel(np.concatenate(kept), _VOXEL_M)
