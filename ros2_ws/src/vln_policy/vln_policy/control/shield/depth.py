"""What one depth image says about the surroundings."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vln_common.camera import Camera, transform
from vln_common.robot import Robot
from vln_policy.control.shield.surroundings import DROP, FLOOR, SENSE_M, UNKNOWN, VOID, Surroundings

WIDTH_PX = 212
BORDER = 0.08
"""Nothing is cleared this near the image's edge, where a small error of pose hides an obstacle that is still there."""
VOID_M = 1.5
MOST_INVALID = 0.35
LEVEL_M, MOST_TILT_RAD, AGREEMENT_RAD = 1.6, 0.15, 0.014


def thinned(depth_m: np.ndarray, camera: Camera) -> tuple[np.ndarray, Camera]:
    """Every nth pixel, less those that agree with none of their neighbours."""
    n = max(1, round(camera.width / WIDTH_PX))
    depth_m = np.ascontiguousarray(depth_m[::n, ::n])
    padded = np.pad(depth_m, 1)
    around = np.stack([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]])
    supported = (np.abs(around - depth_m) < 0.05 * depth_m).any(0)
    scaled = {name: getattr(camera, name) / n for name in ("fx", "fy", "cx", "cy")}
    return depth_m * supported, Camera(width=depth_m.shape[1], height=depth_m.shape[0], **scaled)


def level_from_body(state: np.ndarray) -> np.ndarray:
    """4x4, for a state of x, y, yaw, roll and pitch. The body's origin is put on the floor."""
    pose = np.eye(4)
    pose[:3, :3], pose[:2, 3] = Rotation.from_euler("xyz", state[[3, 4, 2]]).as_matrix(), state[:2]
    return pose


def camera_in_odometry(robot: Robot, state: np.ndarray) -> np.ndarray:
    """The body pitches about its own centre, at about the camera's height, and not about the floor."""
    mount = robot.camera_poses(np.zeros(3))
    mount[2, 3] = 0
    pose = level_from_body(state) @ mount
    pose[2, 3] += robot.camera_height_m
    return pose


def integrate_depth(known: Surroundings, depth_m: np.ndarray, camera: Camera, state: np.ndarray, now_s: float) -> bool:
    """Gives whether the camera can see the way ahead. It cannot if covered, or too near something."""
    rays = camera.rays()
    local = (rays * depth_m[..., None])[depth_m > 0]
    pose = _levelled(camera_in_odometry(known.robot, state), local, state[2], known.robot.camera_ahead_m)
    camera_from_odometry = np.linalg.inv(pose)

    # A remembered point goes where this image reaches at least as far. If it is still there, the image puts it back.
    old = transform(camera_from_odometry, known.remembered("depth"))
    nearest_m = _sample(cv2.erode(depth_m, np.ones((3, 3), np.uint8)), camera, old, BORDER)
    cleared = (nearest_m > 0) & (nearest_m > old[:, 2] - 0.03 - 0.02 * old[:, 2] ** 2)
    known.replace_points("depth", cleared, transform(pose, local[local[:, 2] < SENSE_M]), pose[:3, 3])

    # Where the ray to each cell's floor really ends: on the floor, short of it, or beyond it.
    window, centres = known.window(state, SENSE_M + abs(known.robot.camera_ahead_m))
    floor = centres @ camera_from_odometry[:3, :2].T + camera_from_odometry[:3, 3]
    near = (floor[..., 2] > 0.1) & (floor[..., 2] < SENSE_M)
    floor = floor[near]
    measured_m = _sample(depth_m, camera, floor, 0.0)
    height_m, step_m = pose[2, 3] * (1 - measured_m / floor[:, 2]), known.step_m(floor[:, 2])
    on_floor = (measured_m > 0) & (np.abs(height_m) <= step_m)
    ground = known.ground[window][near]
    # A hole at the edge of an obstacle is that obstacle's, and says nothing of the floor behind it.
    hole = _sample(cv2.dilate(depth_m, np.ones((3, 3), np.uint8)), camera, floor, BORDER) == 0
    ground[hole & (floor[:, 2] < VOID_M) & (ground == UNKNOWN)] = VOID
    ground[(measured_m > 0) & (height_m < -step_m)] = DROP
    ground[on_floor] = FLOOR
    # A drop that fills the bottom of the view may begin anywhere in the floor that lies too near to see.
    lowest = floor * (1, 0, 1) + floor[:, 2:] * (0, rays[-2, 0, 1], 0)
    blind = (floor[:, 1] > lowest[:, 1]) & (ground == UNKNOWN)
    blind &= np.hypot(*(centres[near] - state[:2]).T) > known.robot.turning_radius_m + 0.06
    beyond = lowest[blind] / lowest[blind, 2:] * _sample(depth_m, camera, lowest[blind], 0.0).clip(0)[:, None]
    ground[blind] = np.where(transform(pose, beyond)[:, 2] < -1.2 * known.robot.step_height_m, DROP, UNKNOWN)
    known.ground[window][near] = ground
    known.seen_s[window][near] = np.where(on_floor, now_s, known.seen_s[window][near])

    just_ahead = depth_m[int(0.85 * camera.height) :, np.abs(rays[0, :, 0]) < 0.6]
    return bool((just_ahead == 0).mean() <= MOST_INVALID)


def _sample(image: np.ndarray, camera: Camera, points: np.ndarray, border: float) -> np.ndarray:
    """The pixel at each point of the camera's frame; -1 for those outside the image, less its border."""
    size = np.array([camera.width, camera.height])
    pixels = camera.project(points) + 0.5
    inside = (points[:, 2] > 0) & ((pixels >= border * size) & (pixels < (1 - border) * size)).all(1)
    values = np.full(len(points), -1.0, np.float32)
    columns, rows = pixels[inside].astype(int).T
    values[inside] = image[rows, columns]
    return values


def _levelled(pose: np.ndarray, local: np.ndarray, yaw: float, lever_m: float) -> np.ndarray:
    """The pose, pitched so that the floor in view is level. Odometry's own pitch may be late, or absent."""
    offsets = local[:: 1 + len(local) // 3000] @ pose[:3, :3].T
    ahead_m = offsets[:, :2] @ np.array([np.cos(yaw), np.sin(yaw)])
    near = (ahead_m > 0.2) & (ahead_m < LEVEL_M) & (offsets[:, 2] < -0.05)
    ahead_m, slopes = ahead_m[near], offsets[near, 2] / ahead_m[near]
    tilts = (offsets[near, 2] + pose[2, 3]) / (ahead_m + max(lever_m, 0))
    guesses = np.linspace(-MOST_TILT_RAD, MOST_TILT_RAD, 61)
    agree = np.abs(tilts - guesses[:, None]) < AGREEMENT_RAD
    best = agree[agree.sum(1).argmax()]
    # A wall gives every tilt a few votes, all at one range. Only floor gives one tilt many, over a span of ranges.
    if best.sum() < max(40, 0.25 * len(tilts)) or np.ptp(np.percentile(ahead_m[best], [5, 95])) < 0.35:
        return pose
    if best[slopes <= np.quantile(slopes, 0.1)].mean() < 0.3:  # The floor below a step agrees only far off.
        return pose
    levelled, left = pose.copy(), np.array([-np.sin(yaw), np.cos(yaw), 0.0])
    tilt = np.median(tilts[best])
    levelled[:3, :3] = Rotation.from_rotvec(left * tilt).as_matrix() @ pose[:3, :3]
    levelled[2, 3] -= tilt * max(lever_m, 0)
    return levelled
