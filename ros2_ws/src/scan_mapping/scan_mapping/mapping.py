"""A capture -> the surface in the map frame, and the map for one robot."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from scan_mapping.captures import Capture
from scan_mapping.floor import find_floor
from scan_mapping.fusion import Surface, fuse
from scan_mapping.grid import Grid
from vln_common.errors import InputError
from vln_common.robot import Robot

RESOLUTION_M = 0.05
MAX_EXTENT_M = 200.0


@dataclass(frozen=True)
class Survey:
    """A capture and its surface, both in the map frame."""

    capture: Capture
    surface: Surface
    map_from_capture: np.ndarray


def survey(capture: Capture) -> Survey:
    extent_m = np.ptp([frame.world_from_camera[:3, 3] for frame in capture.frames], axis=0).max()
    if extent_m > MAX_EXTENT_M:
        raise InputError(
            f"{capture.path}: the poses span {extent_m:.0f} m, and the limit is {MAX_EXTENT_M:.0f} m. "
            "Check that they are in metres."
        )
    surface = fuse(capture)
    map_from_capture = find_floor(surface, capture)
    return Survey(capture.moved(map_from_capture), surface.moved(map_from_capture), map_from_capture)


def build_map(surface: Surface, robot: Robot) -> Grid:
    """A cell is free where its floor was seen and nothing lies between the robot's step and body heights."""
    grid = Grid.around(surface.points, RESOLUTION_M)
    height_m = surface.points[:, 2]
    occupied = grid.count(surface.points[(height_m > robot.step_height_m) & (height_m < robot.body_height_m)]) > 0
    floor = grid.count(surface.points[np.abs(height_m) <= robot.step_height_m]) > 0
    # A lone cell amid seen floor is a gap between depth samples: too small to hide anything from all of them.
    floor |= ndimage.convolve(floor.astype(int), np.ones((3, 3), int), mode="constant") >= 7
    return replace(grid, free=floor & ~occupied, occupied=occupied)
