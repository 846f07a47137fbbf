"""Track a plan that has been anchored to odometry."""

from typing import Protocol

import numpy as np

from vln_common.freshness import Reason
from vln_common.plan import STEP_M, STEP_RAD
from vln_common.planar import relative, wrap
from vln_common.robot import Robot

LEAST_HORIZON_S = 0.35
SIDEWAYS_GAIN = 2.0
"""Radians of steering for each metre that the path lies to one side."""
SLOWEST = np.array([0.1, 0.15])
"""In m/s and rad/s. A legged robot ignores less, and would never finish a step."""
ARRIVED_M, ARRIVED_RAD = 0.01, 0.012
COAST_S = 0.15
ACCELERATION = np.array([0.8, 0.8, 2.0])


class Tracker(Protocol):
    """Whatever moves the robot along paths: the follower, or Nav2's controller."""

    def follow(self, path: np.ndarray) -> None: ...

    def halt(self) -> None: ...

    def steer(self, pose: np.ndarray, moving: np.ndarray, now_s: float) -> np.ndarray | Reason | None:
        """A velocity, or a failure, or None if it sends its own velocities."""


def remaining(path: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """How far ahead and round the robot has yet to go, to the pose one waypoint beyond the nearest on `path` (N, 3)."""
    along, unwrapped = np.linspace(0, len(path) - 1, 8 * len(path) - 7), np.unwrap(path[:, 2])
    fine = np.stack([np.interp(along, np.arange(len(path)), axis) for axis in (*path[:, :2].T, unwrapped)], 1)
    apart = np.hypot(np.linalg.norm(fine[:, :2] - pose[:2], axis=1) / STEP_M, wrap(fine[:, 2] - pose[2]) / STEP_RAD)
    ahead, left, turn = relative(pose, fine[min(apart.argmin() + 8, len(fine) - 1)])
    ahead = max(ahead, 0.0)
    return np.array([ahead, turn + SIDEWAYS_GAIN * left * min(1.0, ahead / STEP_M)])


def has_ended(path: np.ndarray, pose: np.ndarray, moving: np.ndarray) -> bool:
    """Whether the robot would coast to the end of a step or a turn, or beyond."""
    ahead, _, turn = relative(pose, path[-1]) - COAST_S * moving
    step_m, _, step_rad = relative(path[0], path[-1])
    return bool(ahead <= ARRIVED_M if step_m > ARRIVED_M else turn * np.sign(step_rad) <= ARRIVED_RAD)


class Follower:
    """It never reverses or strafes, and changes speed smoothly, except to halt."""

    def __init__(self, robot: Robot) -> None:
        self._limits = np.array([robot.max_speed_m_s, robot.max_turn_rad_s])
        self._path: np.ndarray | None = None
        self._velocity, self._steered_s = np.zeros(3), -np.inf

    def follow(self, path: np.ndarray) -> None:
        self._path = path

    def halt(self) -> None:
        self._path, self._velocity = None, np.zeros(3)

    def steer(self, pose: np.ndarray, moving: np.ndarray, now_s: float) -> np.ndarray:
        wanted = np.zeros(3)
        if self._path is not None:
            rest = remaining(self._path, pose)
            rest *= np.abs(rest) > (ARRIVED_M, ARRIVED_RAD * (rest[0] <= ARRIVED_M))
            if rest.any():
                # One time for both keeps the curve's shape, whichever limit binds.
                horizon_s = min(LEAST_HORIZON_S, (np.abs(rest) / SLOWEST).max())
                wanted[[0, 2]] = rest / max(horizon_s, *np.abs(rest) / self._limits)
        most = ACCELERATION * np.clip(now_s - self._steered_s, 0, 0.1)
        self._velocity, self._steered_s = self._velocity + (wanted - self._velocity).clip(-most, most), now_s
        return self._velocity
