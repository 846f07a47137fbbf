"""What a policy decides."""

from dataclasses import dataclass

import numpy as np

WAYPOINTS = 8
STEP_M = 0.125
STEP_RAD = np.radians(15.0)
EXECUTED_WAYPOINTS = 2
"""How many waypoints of a plan a simulated robot visits before it decides again."""


@dataclass(frozen=True)
class Plan:
    waypoints: np.ndarray
    """(K, 3): x forward, y left and yaw, from the robot's centre when the frame was taken."""
    stop: bool
    discrete: bool = False
    """A single step or turn, which a robot finishes before it looks again."""
