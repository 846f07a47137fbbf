"""Frames on a level cylinder, where a turn of the robot is a shift of columns."""

import cv2
import numpy as np

from vln_common.camera import Camera, camera_pose
from vln_common.robot import Robot

ROWS = 32
PANORAMA_PX = 320
COLUMN_PX = 4
DIRECTIONS = PANORAMA_PX // COLUMN_PX
PIXEL_RAD = 2 * np.pi / PANORAMA_PX
PIXELS_PER_RAD = 70
"""Frames are shrunk to about this before they are sampled."""


def cylinder_pixels(camera: Camera, pitch_down_rad: float, bearings: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """(rows, columns, 2): where the camera sees each bearing (to the right) and slope (rise over range)."""
    bearing, slope = np.meshgrid(bearings, slopes)
    rays = np.stack([np.cos(bearing), -np.sin(bearing), slope], -1)
    return camera.project(rays @ camera_pose(np.zeros(3), np.zeros(()), pitch_down_rad)[:3, :3]).astype(np.float32)


def bearings(width_px: int) -> np.ndarray:
    return (np.arange(width_px) - (width_px - 1) / 2) * PIXEL_RAD


class Optics:
    """The largest window on the cylinder, centred straight ahead, that the robot's camera fills."""

    def __init__(self, robot: Robot) -> None:
        full, pitch = robot.camera, robot.camera_pitch_down_rad
        self.camera = full.resized(min(full.width, round(full.width * PIXELS_PER_RAD / full.fx)))
        half_rad = min(np.arctan(min(full.cx, full.width - full.cx) / full.fx) * np.cos(pitch), np.pi / 4)
        self.width_px = COLUMN_PX * max(2, int(2 * half_rad / PIXEL_RAD / COLUMN_PX))
        slopes = np.linspace(1, -1.5, 1001)
        rows = cylinder_pixels(full, pitch, bearings(self.width_px), slopes)[..., 1]
        inside = slopes[((rows >= 0) & (rows <= full.height - 1)).all(1)]
        self.slopes = np.linspace(inside[0], inside[-1], ROWS)
        self._pixels = cylinder_pixels(self.camera, pitch, bearings(self.width_px), self.slopes)

    def unroll(self, rgb: np.ndarray) -> np.ndarray:
        """(H, W, 3) -> (ROWS, width_px, 3)."""
        small = cv2.resize(rgb, (self.camera.width, self.camera.height), interpolation=cv2.INTER_AREA)
        return cv2.remap(small, self._pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
