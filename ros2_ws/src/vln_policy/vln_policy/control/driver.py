"""The robot's side of a goal: the latest frame, odometry and plan, and when each has grown too old to drive on.

`now_s` is always the receiver's own clock. Stamps are the senders', and serve only to pair a frame with odometry.
"""

import math
import threading
from collections import deque
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from vln_common.plan import Plan
from vln_common.planar import compose
from vln_common.robot import Robot
from vln_policy.control.follower import follow

PAUSE_S, ABORT_S = 0.5, 2.0
"""An input that is older than the first stops the robot, and one older than the second ends the goal."""
PLAN_LIFE_S = 1.0


@dataclass(frozen=True)
class Observation:
    image: Any
    pose: np.ndarray
    """By odometry, when the frame was taken."""
    received_s: float


class Driver:
    """Its methods may be called from any thread."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._lock = robot, threading.Lock()
        self._poses: deque[tuple[float, np.ndarray]] = deque(maxlen=1000)
        self._frame: Any = None
        self._frame_stamp_s = math.nan
        self._frame_s = self._odometry_s = self._plan_s = -math.inf
        self._path: np.ndarray | None = None

    def on_odometry(self, stamp_s: float, pose: np.ndarray, now_s: float) -> None:
        with self._lock:
            if np.isfinite(pose).all():
                self._poses.append((stamp_s, pose))
                self._odometry_s = now_s

    def on_frame(self, stamp_s: float, image: Any, now_s: float) -> None:
        with self._lock:
            if stamp_s != self._frame_stamp_s:  # A frozen camera repeats its last frame.
                self._frame, self._frame_stamp_s, self._frame_s = image, stamp_s, now_s

    def take_observation(self, now_s: float) -> Observation | None:
        """The newest frame, once, if it and the odometry are fresh."""
        with self._lock:
            if self._frame is None or self._age_s(now_s) > PAUSE_S:
                return None
            image, stamp_s, self._frame = self._frame, self._frame_stamp_s, None
            nearest_s, pose = min(self._poses, key=lambda stamped: abs(stamped[0] - stamp_s))
            # Stamps that are far apart come from different clocks, and say nothing.
            return Observation(image, pose if abs(nearest_s - stamp_s) < PAUSE_S else self._poses[-1][1], self._frame_s)

    def follow(self, plan: Plan, observation: Observation) -> None:
        if not np.isfinite(plan.waypoints).all():
            raise ValueError("The policy gave waypoints that are not finite.")
        with self._lock:
            self._path = np.vstack([observation.pose, compose(observation.pose, plan.waypoints)])
            self._plan_s = observation.received_s

    def halt(self) -> None:
        with self._lock:
            self._path = None

    def velocity(self, now_s: float) -> tuple[float, float] | None:
        """Forward and turning speed, or None when there is no plan, so that others may drive."""
        with self._lock:
            if self._path is None:
                return None
            if self._age_s(now_s) > PAUSE_S or now_s - self._plan_s > PLAN_LIFE_S:
                return 0.0, 0.0
            return follow(self._path, self._poses[-1][1], self._robot)

    def lost_input(self, now_s: float, since_s: float) -> Literal["camera", "odometry"] | None:
        """Which input, if any, has been missing for too long during a goal that began at `since_s`."""
        if now_s - max(self._frame_s, since_s) > ABORT_S:
            return "camera"
        return "odometry" if now_s - max(self._odometry_s, since_s) > ABORT_S else None

    def _age_s(self, now_s: float) -> float:
        return now_s - min(self._frame_s, self._odometry_s)
