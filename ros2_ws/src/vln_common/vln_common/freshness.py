"""When an input is too old to drive on."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

PAUSE_S = 0.3
"""An input that has been silent for longer stops the robot."""
SKEW_S = 0.3


@dataclass(frozen=True)
class Reason:
    """Why the robot may not drive, or why a goal ended."""

    code: str
    """The name of a constant in FollowInstruction's result."""
    message: str = ""


class Times(NamedTuple):
    stamp_s: float
    """The sender's."""
    lag_s: float
    """The receiver's ROS time, less the stamp."""
    now_s: float
    """The receiver's own clock, on which every time-out runs."""


class Feed:
    """One input. A message counts only if its stamp is new, and agrees with the receiver's clock."""

    def __init__(self, name: str, code: str) -> None:
        self._name, self._code = name, code
        self._heard_s = -math.inf
        self._stamp_s = math.nan
        self._refusal: Reason | None = None
        self._refused_s = -math.inf

    def offer(self, times: Times, use: Callable[[], None] = lambda: None) -> None:
        """Call `use` if the message counts. If that raises ValueError, it does not count after all."""
        repeated, self._stamp_s = times.stamp_s == self._stamp_s, times.stamp_s
        if repeated and times.stamp_s:
            return
        if abs(times.lag_s) > SKEW_S:
            side = "behind" if times.lag_s > 0 else "ahead of"
            message = (
                f"The stamps of {self._name} are {abs(times.lag_s):.1f} s {side} this node's clock. "
                "Synchronise the machines with chrony, and check use_sim_time and the network's delay."
            )
            self._refusal, self._refused_s = Reason("CLOCK_SKEW", message), times.now_s
            return
        try:
            use()
            self._heard_s = times.now_s
        except ValueError as error:
            self._refusal, self._refused_s = Reason(self._code, f"Cannot use {self._name}: {error}"), times.now_s

    def fault(self, now_s: float) -> Reason | None:
        if 0 <= now_s - self._heard_s <= PAUSE_S:
            return None
        if self._refused_s > self._heard_s and now_s - self._refused_s <= 1.0:
            return self._refusal
        return Reason(self._code, f"Nothing new from {self._name}. Check that it is running, and its topic.")
