"""The recent past of a robot's odometry: where it was when a frame was taken, and how fast it is moving."""

import bisect
from collections import deque

import numpy as np

from vln_common.freshness import Feed, Times
from vln_common.planar import relative, wrap

JUMP_M, JUMP_RAD = 0.5, 1.0
VELOCITY_WINDOW_S = 0.15


class Track:
    """A state is x, y, yaw, roll and pitch. A positive pitch is nose down (REP 103)."""

    def __init__(self) -> None:
        self.feed = Feed("the odometry", "NO_ODOMETRY")
        self.jumps = 0
        """Counts resets, across which nothing that was anchored to odometry holds."""
        self._stamps: deque[float] = deque(maxlen=500)
        self._states: deque[np.ndarray] = deque(maxlen=500)

    def add(self, state: np.ndarray, times: Times) -> None:
        self.feed.offer(times, lambda: self._append(state, times.stamp_s))

    def _append(self, state: np.ndarray, stamp_s: float) -> None:
        if not np.isfinite(state).all():
            raise ValueError("its pose is not finite.")
        if self._stamps:
            step = relative(self.pose, state)
            jumped = np.hypot(*step[:2]) > JUMP_M or abs(step[2]) > JUMP_RAD
            self.jumps += bool(jumped)
            if jumped or stamp_s < self._stamps[-1]:
                self._stamps.clear()
                self._states.clear()
        self._stamps.append(stamp_s)
        self._states.append(state)

    def __bool__(self) -> bool:
        return bool(self._stamps)

    @property
    def pose(self) -> np.ndarray:
        return self._states[-1][:3]

    @property
    def velocity(self) -> np.ndarray:
        """Forward, left and turning speed. It comes from the poses, since drivers differ on a twist's frame."""
        span_s = min(VELOCITY_WINDOW_S, self._stamps[-1] - self._stamps[0])
        return relative(self.at(self._stamps[-1] - span_s), self.pose) / max(span_s, 1e-3)

    def at(self, stamp_s: float) -> np.ndarray:
        """The state at a stamp; beyond either end, that end's."""
        after = bisect.bisect(self._stamps, stamp_s)
        if after in (0, len(self._stamps)):
            return self._states[max(after - 1, 0)]
        step = self._states[after] - self._states[after - 1]
        step[2:] = wrap(step[2:])
        share = (stamp_s - self._stamps[after - 1]) / (self._stamps[after] - self._stamps[after - 1])
        return self._states[after - 1] + share * step
