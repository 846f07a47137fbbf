"""How a camera is mounted: measured from the floor in its depth, and compared with what a policy trained on."""

from typing import NamedTuple

import numpy as np

from vln_common.camera import Camera
from vln_common.robot import Robot

HEIGHT_TOLERANCE_M, PITCH_TOLERANCE_RAD = 0.07, 0.06
"""The pitch's is two and a half deviations of what training varies it by."""
RANGE_M = 3.5
LEAST_SPAN_M = 1.0
"""A level surface that ends sooner may be a bed or a table."""


class Mount(NamedTuple):
    height_m: float
    pitch_down_rad: float
    roll_rad: float


def measure_mount(depth_m: np.ndarray, camera: Camera) -> Mount | None:
    """None unless open floor, with nothing below it, fills much of the lower half of the view."""
    step = max(1, camera.width // 60)
    rays, depth_m = (a[camera.height // 2 :: step, ::step] for a in (camera.rays(), depth_m))
    points = (rays * depth_m[..., None])[(depth_m > 0) & (depth_m < RANGE_M)]
    if len(points) < 0.2 * depth_m.size:
        return None
    a, b, c = points[np.random.default_rng(0).integers(len(points), size=(3, 200))]
    downs = np.cross(b - a, c - a)
    downs *= np.sign(downs[:, 1:2]) / (np.linalg.norm(downs, axis=1, keepdims=True) + 1e-12)
    below_m = points @ downs.T - (a * downs).sum(1)
    plausible = (downs[:, 1] > 0.65) & (np.abs(downs[:, 0]) < 0.25) & ((below_m > 0.05).mean(0) < 0.03)
    on_floor = (np.abs(below_m) < 0.015) & plausible
    floor = points[on_floor[:, on_floor.sum(0).argmax()]]
    if len(floor) < 0.3 * len(points) or np.ptp(np.percentile(floor[:, 2], [2, 98])) < LEAST_SPAN_M:
        return None
    down = np.linalg.svd(floor - floor.mean(0), full_matrices=False)[2][2]
    down *= np.sign(down[1])
    return Mount(float(floor.mean(0) @ down), float(np.arcsin(down[2])), float(np.arctan2(down[0], down[1])))


def mismatch(trained: Robot, height_m: float, pitch_down_rad: float) -> str | None:
    """Why a policy cannot be trusted with a camera at this height and pitch, if it cannot."""
    if (
        abs(height_m - trained.camera_height_m) <= HEIGHT_TOLERANCE_M
        and abs(pitch_down_rad - trained.camera_pitch_down_rad) <= PITCH_TOLERANCE_RAD
    ):
        return None
    return (
        f"The camera is {height_m:.2f} m high and {np.degrees(pitch_down_rad):.0f} degrees down, but the policy was "
        f"trained for {trained.camera_height_m:.2f} m and {np.degrees(trained.camera_pitch_down_rad):.0f} degrees. "
        "Move the camera, or write a profile with `ros2 run go2_bridge profile` and adapt again."
    )
