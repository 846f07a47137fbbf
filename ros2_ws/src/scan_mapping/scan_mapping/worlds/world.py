"""What training, evaluation and the simulator ask of a world."""

from typing import NamedTuple, Protocol

import numpy as np

from scan_mapping.grid import Grid
from vln_common.camera import Camera


class Views(NamedTuple):
    rgb: np.ndarray
    """(B, H, W, 3) uint8."""
    depth_m: np.ndarray
    """(B, H, W) float32, 0 where the world holds nothing."""


class World(Protocol):
    """Z is up and the floor lies at 0."""

    @property
    def grid(self) -> Grid:
        """Where the robot may be."""

    @property
    def walls(self) -> np.ndarray:
        """The cells of `grid` across which a goal does not count as reached."""

    def render(self, camera: Camera, world_from_camera: np.ndarray) -> Views:
        """One view for each of the poses (B, 4, 4)."""
