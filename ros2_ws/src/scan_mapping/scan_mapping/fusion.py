"""Depth frames -> one surface, through Open3D's sparse TSDF."""

from dataclasses import dataclass, replace

import numpy as np
import open3d as o3d
from open3d.core import Tensor

from scan_mapping.captures import Capture, Frame
from scan_mapping.captures.capture import MAX_DEPTH_M
from scan_mapping.sightings import Sighting, loaded
from vln_common.camera import Camera, transform
from vln_common.errors import InputError
from vln_common.progress import track

VOXEL_M = 0.025
TRUNCATION_VOXELS = 3.0
FUSION_WIDTH_PX = 320
MIN_VIEWS = 2


@dataclass(frozen=True)
class Surface:
    points: np.ndarray
    normals: np.ndarray
    """(N, 3), of unit length, towards the side that was seen."""

    def moved(self, target_from_source: np.ndarray) -> "Surface":
        rotation = target_from_source[:3, :3]
        return Surface(transform(target_from_source, self.points), self.normals @ rotation.T)

    def thinned(self, spacing_m: float) -> "Surface":
        """The mean of each cube of space, keeping apart the two faces of anything thin."""
        axis = np.abs(self.normals).argmax(1)
        facing = 2 * axis + (self.normals[np.arange(len(axis)), axis] > 0)
        cube = np.floor((self.points - self.points.min(0)) / spacing_m).astype(np.int64)
        key = np.ravel_multi_index((*cube.T, facing), (*(cube.max(0) + 1), 6))
        _, group, count = np.unique(key, return_inverse=True, return_counts=True)
        points, normals = (
            np.stack([np.bincount(group, column) / count for column in values.T], 1)
            for values in (self.points, self.normals)
        )
        return Surface(points, normals / np.linalg.norm(normals, axis=1, keepdims=True))


def fuse(capture: Capture) -> tuple[Capture, Surface, list[Sighting]]:
    """The frames that could be read, their surface, and a sighting for each."""
    float32 = o3d.core.float32
    grid = o3d.t.geometry.VoxelBlockGrid(("tsdf", "weight"), (float32,) * 2, (1, 1), VOXEL_M, 8, 20_000)
    limits = {"depth_scale": 1.0, "depth_max": MAX_DEPTH_M, "trunc_voxel_multiplier": TRUNCATION_VOXELS}

    def load(frame: Frame) -> tuple[Camera, np.ndarray, Sighting]:
        camera, depth_m = frame.depth(FUSION_WIDTH_PX)
        return camera, depth_m, Sighting.of(camera, frame.world_from_camera, depth_m)

    frames, sightings, skipped = [], [], capture.skipped.copy()
    for frame, (camera, depth_m, seen) in track(
        loaded(capture.frames, load, skipped), "Fusing depth", len(capture.frames)
    ):
        if not ((depth_m[::4, ::4] > 0) & (depth_m[::4, ::4] < MAX_DEPTH_M))[:-1, :-1].any():
            continue  # Open3D looks at every fourth pixel, and fails if it finds nothing.
        depth, matrix = o3d.t.geometry.Image(Tensor(depth_m)), camera.matrix
        matrix[:2, 2] += 0.5  # Open3D rounds a projected voxel down to its pixel.
        view = Tensor(matrix), Tensor(np.linalg.inv(frame.world_from_camera))
        grid.integrate(grid.compute_unique_block_coordinates(depth, *view, **limits), depth, *view, **limits)
        frames.append(frame)
        sightings.append(seen)
    cloud = grid.extract_point_cloud(weight_threshold=MIN_VIEWS - 0.5) if frames else None
    if cloud is None or len(cloud.point.positions) < 100:
        raise InputError(
            f"{capture.path}: no surface within {MAX_DEPTH_M:g} m is seen by two frames. "
            "Check the depth images' unit and the poses."
        )
    points, normals = (cloud.point[name].numpy() for name in ("positions", "normals"))
    length = np.linalg.norm(normals, axis=1)
    # Open3D's threads give the points in any order; sorting makes every later stage repeatable.
    order = np.lexsort(points.T)
    keep = order[length[order] > 0.5]
    surface = Surface(points[keep].astype(float), normals[keep] / length[keep, None])
    return replace(capture, frames=frames, skipped=skipped), surface, sightings
