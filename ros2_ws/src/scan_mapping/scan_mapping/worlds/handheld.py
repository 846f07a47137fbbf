"""A simulated handheld scan: a person walks through a mesh world, and looks all round at each stop."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from scan_mapping.captures import nerfstudio
from scan_mapping.grid import Grid
from scan_mapping.search import astar, geodesic_m
from scan_mapping.worlds.mesh import MeshWorld
from vln_common.camera import Camera, camera_pose
from vln_common.errors import InputError
from vln_common.planar import wrap
from vln_common.progress import track

CAMERA = Camera.centred(480, 360, 360.0)
SHOULDER_M = 0.27
STOP_SPACING_M = 1.3
FRAME_SPACING_M = 0.45
SWEEPS = ((np.radians(48), 8), (np.radians(12), 8))
"""Each look round at a stop: how far the camera tilts down, and how many frames it takes."""


def simulate_scan(world: MeshWorld, path: Path, seed: int = 0) -> int:
    """Write a nerfstudio capture, posed in the world's own frame, and give its number of frames."""
    rng = np.random.default_rng(seed)
    poses = _walk(world, rng)
    return nerfstudio.write(path, CAMERA, _record(world, poses, rng))


def _walk(world: MeshWorld, rng: np.random.Generator) -> np.ndarray:
    fine = world.free_space(0.1, 1.7)
    free = cv2.resize(fine.free.astype(np.float32), None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA) > 0.99
    grid = replace(fine, free=free, occupied=~free, resolution_m=3 * fine.resolution_m)
    uncovered = grid.largest_region(SHOULDER_M + 0.03)
    if not uncovered.any():
        raise InputError(f"{world.path}: a person cannot stand anywhere in it. Check that it is in metres.")
    spots = grid.centres[uncovered]
    here = spots[rng.integers(len(spots))]
    shots, yaw = [], 0.0
    while True:
        for pitch, count in SWEEPS:
            yaw += rng.uniform(0, 2 * np.pi / count)
            shots += [(*here, yaw + 2 * np.pi * i / count, pitch) for i in range(count)]
        distance_m = geodesic_m(grid, _disc(grid, here), SHOULDER_M)
        uncovered &= (distance_m > STOP_SPACING_M) & np.isfinite(distance_m)
        if not uncovered.any():
            break
        stop = grid.centres[uncovered][(distance_m - 2 * grid.clearance_m.clip(0, 0.7))[uncovered].argmin()]
        route = astar(grid, here, _disc(grid, stop), SHOULDER_M)
        if route is not None:
            marks = route[:: round(FRAME_SPACING_M / grid.resolution_m)]
            for mark, (dx, dy) in zip(marks[1:], np.diff(marks, axis=0), strict=True):
                yaw = np.arctan2(dy, dx)
                shots.append((*mark, yaw, np.radians(35)))
        here = stop
    x, y, yaws, pitches = np.array(shots).T
    height_m = 1.35 + _wander(rng, len(x), 0.08)
    poses = camera_pose(np.stack([x, y, height_m], 1), wrap(yaws), pitches + rng.normal(0, 0.08, len(x)))
    poses[:, :3, :3] @= Rotation.from_rotvec(rng.normal(0, 0.04, (len(x), 1)) * [0, 0, 1]).as_matrix()
    return poses


def _disc(grid: Grid, centre: np.ndarray) -> np.ndarray:
    return np.linalg.norm(grid.centres - centre, axis=-1) < 1.5 * grid.resolution_m


def _wander(rng: np.random.Generator, count: int, deviation: float) -> np.ndarray:
    """Noise that changes little from one frame to the next."""
    noise = ndimage.gaussian_filter1d(rng.normal(size=count), 3)
    return noise * deviation / noise.std()


def _record(
    world: MeshWorld, poses: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    exposures = np.exp(_wander(rng, len(poses), 0.12))
    for pose, exposure in track(zip(poses, exposures, strict=True), "Scanning", len(poses)):
        (rgb,), (depth_m,) = world.render(CAMERA, pose[None])
        grain = 2 * rng.standard_normal(rgb.shape, np.float32)
        rgb = (cv2.GaussianBlur(rgb, (3, 3), 0.6) * np.float32(exposure) + grain).clip(0, 255).astype(np.uint8)
        error = np.eye(4)
        error[:3, :3] = Rotation.from_rotvec(rng.normal(0, 0.001, 3)).as_matrix()
        error[:3, 3] = rng.normal(0, 0.002, 3)
        yield pose @ error, rgb, sense_depth(depth_m, rng)


def sense_depth(depth_m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise that grows with the square of range, and holes at edges, at grazing angles, in blotches and up close."""

    def patches(size_px: int) -> np.ndarray:
        coarse = rng.standard_normal([n // size_px + 2 for n in depth_m.shape], np.float32)
        return cv2.resize(coarse, depth_m.shape[::-1], interpolation=cv2.INTER_CUBIC)

    jump = cv2.morphologyEx(depth_m, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0.06 * depth_m
    holes = jump | (patches(24) > 1.9) | (depth_m < 0.25)
    return np.where(holes, np.float32(0), depth_m + (0.001 + 0.002 * depth_m**2) * patches(4))
