"""Depth frames -> one surface, through Open3D's sparse TSDF."""

from dataclasses import dataclass

import numpy as np
import open3d as o3d
from open3d.core import Tensor

from scan_mapping.captures import Capture
from scan_mapping.captures.capture import MAX_DEPTH_M
from vln_common.camera import transform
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
    colours: np.ndarray
    """(N, 3) from 0 to 1."""

    def moved(self, target_from_source: np.ndarray) -> "Surface":
        rotation = target_from_source[:3, :3]
        return Surface(transform(target_from_source, self.points), self.normals @ rotation.T, self.colours)

    def thinned(self, spacing_m: float) -> "Surface":
        """The mean of each cube of space, keeping apart the two faces of anything thin."""
        axis = np.abs(self.normals).argmax(1)
        facing = 2 * axis + (self.normals[np.arange(len(axis)), axis] > 0)
        cube = np.floor((self.points - self.points.min(0)) / spacing_m).astype(np.int64)
        key = np.ravel_multi_index((*cube.T, facing), (*(cube.max(0) + 1), 6))
        _, group, count = np.unique(key, return_inverse=True, return_counts=True)
        points, normals, colours = (
            np.stack([np.bincount(group, column) / count for column in values.T], 1)
            for values in (self.points, self.normals, self.colours)
        )
        return Surface(points, normals / np.linalg.norm(normals, axis=1, keepdims=True), colours)


def fuse(capture: Capture) -> Surface:
    float32 = o3d.core.float32
    grid = o3d.t.geometry.VoxelBlockGrid(("tsdf", "weight", "color"), (float32,) * 3, (1, 1, 3), VOXEL_M, 8, 20_000)
    limits = {"depth_scale": 1.0, "depth_max": MAX_DEPTH_M, "trunc_voxel_multiplier": TRUNCATION_VOXELS}
    fused = 0
    for frame in track(capture.frames, "Fusing depth"):
        camera, rgb, depth_m = frame.load(FUSION_WIDTH_PX)
        if not depth_m[::4, ::4].any():  # Open3D looks at every fourth pixel, and fails if it finds nothing.
            continue
        depth, colour = (o3d.t.geometry.Image(Tensor(a)) for a in (depth_m, rgb.astype(np.float32) / 255))
        matrix = camera.matrix
        matrix[:2, 2] += 0.5  # Open3D rounds a projected voxel down to its pixel.
        view = Tensor(matrix), Tensor(np.linalg.inv(frame.world_from_camera))
        grid.integrate(grid.compute_unique_block_coordinates(depth, *view, **limits), depth, colour, *view, **limits)
        fused += 1
    cloud = grid.extract_point_cloud(weight_threshold=MIN_VIEWS - 0.5) if fused else None
    if cloud is None or len(cloud.point.positions) < 100:
        raise InputError(
            f"{capture.path}: no surface within {MAX_DEPTH_M:g} m is seen by two frames. "
            "Check the depth images' unit and the poses."
        )
    points, normals, colours = (cloud.point[name].numpy() for name in ("positions", "normals", "colors"))
    length = np.linalg.norm(normals, axis=1)
    # Open3D's threads give the points in any order; sorting makes every later stage repeatable.
    order = np.lexsort(points.T)
    keep = order[length[order] > 0.5]
    return Surface(points[keep].astype(float), normals[keep] / length[keep, None], colours[keep].clip(0, 1))
