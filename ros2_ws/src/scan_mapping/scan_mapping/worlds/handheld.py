"""A simulated handheld scan: a person walks through a mesh world, turning and nodding the camera."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from scan_mapping.captures import nerfstudio
from scan_mapping.grid import Grid
from scan_mapping.search import astar, geodesic_m
from scan_mapping.worlds.mesh import MeshWorld
from vln_common.camera import Camera, camera_pose
from vln_common.errors import InputError
from vln_common.lens import Lens
from vln_common.planar import wrap
from vln_common.progress import track

CAMERA = Camera.centred(480, 360, 360.0)
SHOULDER_M = 0.27
STOP_SPACING_M = 1.3
SPEED_M_S, TURN_RAD_S = 0.3, 1.2
NOD_S, PITCH_RAD = 8.3, np.radians([8, 52])
RATE_HZ = 4.0
"""Enough to track by."""


def simulate_scan(
    world: MeshWorld, path: Path, seed: int = 0, camera: Camera = CAMERA, rate_hz: float = RATE_HZ, drift: float = 0.0
) -> int:
    """Write a nerfstudio capture, posed in the world's own frame, and give its number of frames."""
    rng = np.random.default_rng(seed)
    times_s, poses = carry(world, rng, rate_hz)
    writer = nerfstudio.Writer(path, Lens(camera))
    exposures = np.exp(_wander(rng, times_s, 0.12))
    for time_s, pose, exposure in track(zip(times_s, poses, exposures, strict=True), "Scanning", len(poses)):
        writer.add(*photograph(world, camera, pose, exposure, rng), float(time_s))
    writer.finish(tracked(poses, rng, drift), odometry=drift > 0)
    return len(poses)


def carry(world: MeshWorld, rng: np.random.Generator, rate_hz: float) -> tuple[np.ndarray, np.ndarray]:
    """Times and camera poses: a slow walk past all of the floor, turning round and nodding as it goes."""
    route = _tour(world, rng)
    gone_m = np.append(0, np.cumsum(np.linalg.norm(np.diff(route, axis=0), axis=1)))
    linger_s = 2 * np.pi / TURN_RAD_S
    times_s = np.arange(0, gone_m[-1] / SPEED_M_S + 2 * linger_s, 1 / rate_hz)
    x, y = (
        ndimage.gaussian_filter1d(np.interp((times_s - linger_s) * SPEED_M_S, gone_m, a), 0.3 * rate_hz)
        for a in route.T
    )
    yaws = rng.uniform(0, 2 * np.pi) + TURN_RAD_S * times_s + _wander(rng, times_s, 0.2)
    pitches = (
        PITCH_RAD.mean() + np.ptp(PITCH_RAD) / 2 * np.cos(2 * np.pi * times_s / NOD_S) + _wander(rng, times_s, 0.05)
    )
    poses = camera_pose(np.stack([x, y, 1.35 + _wander(rng, times_s, 0.08)], 1), wrap(yaws), pitches)
    poses[:, :3, :3] @= Rotation.from_rotvec(_wander(rng, times_s, 0.04)[:, None] * [0, 0, 1]).as_matrix()
    return times_s, poses


def tracked(poses: np.ndarray, rng: np.random.Generator, drift: float) -> np.ndarray:
    """As a tracker would give them. For each metre, `drift` adds so many metres, and so many radians of heading."""
    steps = np.diff(poses[:, :3, 3], axis=0, prepend=poses[:1, :3, 3])
    turned = Rotation.from_rotvec(drift * np.cumsum(np.linalg.norm(steps, axis=1))[:, None] * [0, 0, 1])
    result = poses.copy()
    result[:, :3, 3] = poses[0, :3, 3] + np.cumsum(turned.apply(steps) * (1 + drift), 0)
    result[:, :3, 3] += rng.normal(0, 0.002, steps.shape)
    result[:, :3, :3] = (
        turned.as_matrix() @ poses[:, :3, :3] @ Rotation.from_rotvec(rng.normal(0, 0.001, steps.shape)).as_matrix()
    )
    return result


def _tour(world: MeshWorld, rng: np.random.Generator) -> np.ndarray:
    fine = world.free_space(0.1, 1.7)
    free = cv2.resize(fine.free.astype(np.float32), None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA) > 0.99
    grid = replace(fine, free=free, occupied=~free, resolution_m=3 * fine.resolution_m)
    uncovered = grid.largest_region(SHOULDER_M + 0.03)
    if not uncovered.any():
        raise InputError(f"{world.path}: a person cannot stand anywhere in it. Check that it is in metres.")
    spots = grid.centres[uncovered]
    here = spots[rng.integers(len(spots))]
    route = [here[None]]
    while True:
        distance_m = geodesic_m(grid, _disc(grid, here), SHOULDER_M)
        uncovered &= (distance_m > STOP_SPACING_M) & np.isfinite(distance_m)
        if not uncovered.any():
            return np.concatenate(route)
        stop = grid.centres[uncovered][(distance_m - 2 * grid.clearance_m.clip(0, 0.7))[uncovered].argmin()]
        leg = astar(grid, here, _disc(grid, stop), SHOULDER_M)
        uncovered &= ~_disc(grid, stop)
        if leg is not None:
            route.append(leg)
            here = leg[-1]


def _disc(grid: Grid, centre: np.ndarray) -> np.ndarray:
    return np.linalg.norm(grid.centres - centre, axis=-1) < 1.5 * grid.resolution_m


def _wander(rng: np.random.Generator, times_s: np.ndarray, deviation: float) -> np.ndarray:
    """Noise that changes over a second or two."""
    knots = np.arange(-1.5, times_s[-1] + 3, 1.5)
    return CubicSpline(knots, rng.normal(0, deviation, len(knots)))(times_s)


def photograph(
    world: MeshWorld, camera: Camera, pose: np.ndarray, exposure: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    (rgb,), (depth_m,) = world.render(camera, pose[None])
    grain = cv2.resize(
        2 * rng.standard_normal((camera.height // 2, camera.width // 2, 3), np.float32), rgb.shape[1::-1]
    )
    rgb = (cv2.GaussianBlur(rgb, (3, 3), 0.6) * np.float32(exposure) + grain).clip(0, 255).astype(np.uint8)
    return rgb, sense_depth(depth_m, rng)


def sense_depth(depth_m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise that grows with the square of range, and holes at edges, at grazing angles, in blotches and up close."""

    def patches(size_px: int) -> np.ndarray:
        coarse = rng.standard_normal([n // size_px + 2 for n in depth_m.shape], np.float32)
        return cv2.resize(coarse, depth_m.shape[::-1], interpolation=cv2.INTER_CUBIC)

    jump = cv2.morphologyEx(depth_m, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0.06 * depth_m
    holes = jump | (patches(24) > 1.9) | (depth_m < 0.25)
    return np.where(holes, np.float32(0), depth_m + (0.001 + 0.002 * depth_m**2) * patches(4))
