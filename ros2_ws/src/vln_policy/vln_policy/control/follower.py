"""Track a plan that has been anchored to odometry."""

import numpy as np

from vln_common.plan import STEP_M, STEP_RAD
from vln_common.planar import relative, wrap
from vln_common.robot import Robot

LEAST_HORIZON_S = 0.35
SIDEWAYS_GAIN = 2.0
"""Radians of steering for each metre that the path lies to one side."""


def follow(path: np.ndarray, pose: np.ndarray, robot: Robot) -> tuple[float, float]:
    """Forward and turning speed towards the pose of `path` (N, 3) that follows the nearest. It never reverses."""
    apart = np.linalg.norm(path[:, :2] - pose[:2], axis=1) / STEP_M + np.abs(wrap(path[:, 2] - pose[2])) / STEP_RAD
    ahead, left, turn = relative(pose, path[min(apart.argmin() + 1, len(path) - 1)])
    ahead = max(ahead, 0.0)
    turn += SIDEWAYS_GAIN * left * min(1.0, ahead / STEP_M)
    # One time for both keeps the curve's shape when either limit binds.
    horizon_s = max(ahead / robot.max_speed_m_s, abs(turn) / robot.max_turn_rad_s, LEAST_HORIZON_S)
    return float(ahead / horizon_s), float(turn / horizon_s)
