"""A robot profile from what its camera reports and sees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import ValidationError

from vln_common.errors import InputError
from vln_common.files import faults_of
from vln_common.lens import Lens, Resampler
from vln_common.messages import depth_from_message
from vln_common.mount import measure_mount
from vln_common.robot import Robot

FRAMES = 15
MOST_ROLL_RAD = 0.05
WIDTH_PX = 640


def measured_profile(
    body: Robot, info: Any, depths: list[tuple[Any, Any]], mount: Sequence[float] | None, ahead_m: float | None
) -> Robot:
    """`depths` are images with their camera_info. `mount`, a height and degrees down, takes their place."""
    try:
        lens = Lens.from_info(info)
        camera = lens.camera.resized(min(WIDTH_PX, lens.camera.width))
        Resampler(lens, camera)
        height_m, pitch_rad = (mount[0], np.radians(mount[1])) if mount else _from_floor(depths)
        measured = {"camera_height_m": round(float(height_m), 3), "camera_pitch_down_rad": round(float(pitch_rad), 3)}
        ahead = {} if ahead_m is None else {"camera_ahead_m": ahead_m}
        return Robot.model_validate(body.model_dump() | measured | ahead | {"camera": camera})
    except ValidationError as error:
        raise InputError(f"The profile would be wrong: {faults_of(error)}.") from error
    except ValueError as error:
        raise InputError(f"Cannot use the camera: {error}") from error


def _from_floor(depths: list[tuple[Any, Any]]) -> tuple[float, float]:
    mounts = []
    for image, info in depths:
        depth_m = depth_from_message(image)
        mounts.append(measure_mount(depth_m, Lens.from_info(info).sized(*depth_m.shape[::-1]).camera))
    found = [mount for mount in mounts if mount]
    if len(found) <= len(depths) / 2:
        raise InputError("The camera sees too little floor. Face the robot towards 2 m of open, matt floor.")
    height_m, pitch_rad, roll_rad = np.median(found, 0)
    if abs(roll_rad) > MOST_ROLL_RAD:
        raise InputError(f"The camera leans {np.degrees(abs(roll_rad)):.0f} degrees to one side. Mount it level.")
    return height_m, pitch_rad
