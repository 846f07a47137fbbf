"""One goal, from its instruction to the reason that it ended. Nothing here waits: the caller ticks it."""

import numpy as np

from vln_common.freshness import PAUSE_S, Reason
from vln_policy.control.headway import STALL_S, Headway
from vln_policy.control.pilot import Pilot
from vln_policy.control.senses import Senses

DROPOUT_S = 0.7
"""How long a fault may pause the robot before it ends the goal."""
RECOVERY = 0.25
"""Each second of health forgives so much of a second's fault, so an input that keeps dropping out ends the goal too."""
START_S = 5.0
AT_ONCE = {"EMERGENCY_STOP", "BASE_FAULT"}


class Mission:
    def __init__(self, pilot: Pilot, senses: Senses, drives: bool, time_limit_s: float, now_s: float) -> None:
        self.pilot = pilot
        self.ending: Reason | None = None
        self.velocity: np.ndarray | None = None
        """What to publish; None when this node has nothing to say."""
        self.distance_m = 0.0
        self._senses, self._drives, self._limit_s = senses, drives, time_limit_s
        self._began_s = self._ticked_s = now_s
        self._jumps, self._headway = senses.track.jumps, Headway()
        self._faulty_s = 0.0
        self._mark: np.ndarray | None = None
        self._blocked: tuple[float, Reason | None] = -np.inf, None

    @property
    def driving(self) -> bool:
        return self._drives and self.pilot.under_way and not self.ending

    def end(self, reason: Reason) -> None:
        self.ending, self.velocity = self.ending or reason, None
        self.pilot.halt()

    def tick(self, now_s: float) -> None:
        if not self.ending and (reason := self._advance(now_s)):
            self.end(reason)

    def _advance(self, now_s: float) -> Reason | None:
        elapsed_s, self._ticked_s = now_s - self._ticked_s, now_s
        if self._mark is not None and not 0 <= elapsed_s <= PAUSE_S + DROPOUT_S:
            return Reason("POLICY_FAILED", f"The policy node was held up, or its clock jumped, for {elapsed_s:.1f} s.")
        fault = self._senses.fault(now_s, self.pilot.needs_camera, self._drives)
        if fault and fault.code == "BLOCKED":
            self._blocked, fault = (now_s, fault), None
        if fault:
            self._faulty_s += elapsed_s
            if fault.code in AT_ONCE or self._faulty_s > (START_S if self._mark is None else DROPOUT_S):
                return fault
            self.pilot.halt()
            self.velocity = None
        else:
            self._faulty_s = 0.0 if self._mark is None else max(0.0, self._faulty_s - RECOVERY * elapsed_s)
        if now_s - self._began_s > self._limit_s:
            return Reason("TIMEOUT", f"Not there after {self._limit_s:g} s.")
        if self._senses.track.jumps != self._jumps:
            return Reason("NO_ODOMETRY", "The odometry jumped. It must be continuous, as REP 105's odom frame is.")
        return self.pilot.think(self._senses, now_s, paused=bool(fault)) or (None if fault else self._drive(now_s))

    def _drive(self, now_s: float) -> Reason | None:
        steering = self.pilot.steer(self._senses, now_s)
        if isinstance(steering, Reason):
            return steering
        self.velocity = steering if self.driving else None
        if not self.pilot.decisions:
            return None
        pose = self._senses.track.pose
        step_m = np.inf if self._mark is None else float(np.linalg.norm(pose[:2] - self._mark))
        if step_m > 0.1:  # Shorter steps would count a gait's sway.
            self.distance_m += 0.0 if self._mark is None else step_m
            self._mark = pose[:2]
        stuck = self._headway.check(pose, now_s) if self._drives else None
        blocked_s, blocked = self._blocked
        return blocked if stuck and stuck.code != "SPINNING" and now_s - blocked_s < STALL_S / 2 else stuck
