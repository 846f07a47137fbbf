"""Which velocities may reach the robot."""

import math

import numpy as np

from vln_common.freshness import PAUSE_S, Reason
from vln_common.planar import limited, relative

HANDS_OFF_S = 0.5
STILL = np.array([0.05, 0.05, 0.08])
IGNORED = np.array([0.4, 0.4, 0.7])
"""So much was commanded, in metres and radians, while the robot kept still."""
REPORT_S = 2.0
MODES = {5: "lying down", 6: "standing with locked joints", 7: "damping", 10: "sitting"}
STATES = {1001: "damping", 1002: "standing with locked joints"}
"""Newer firmware gives the state in `error_code`."""


class Gate:
    """After any fault, it takes no velocity until it has had a zero, or silence. So nothing resumes by itself."""

    def __init__(self, speed_m_s: float, turn_rad_s: float) -> None:
        self._limits = speed_m_s, turn_rad_s
        self.latch: str | None = None
        self.posture: str | None = None
        self._wanted, self._wanted_s = np.zeros(3), -math.inf
        self._touched_s = self._ignored_s = self._shut_s = -math.inf
        self._stepped_s: float | None = None
        self._neutral = False
        self._rest, self._owed = np.zeros(3), np.zeros(3)

    def on_command(self, velocity: np.ndarray, now_s: float) -> None:
        self._wanted, self._wanted_s = limited(velocity, *self._limits), now_s

    def on_state(self, pose: np.ndarray, mode: int, state: int) -> None:
        self.posture = MODES.get(mode) or STATES.get(state)
        if (np.abs(relative(self._rest, pose)) > STILL).any():
            self._rest, self._owed = pose, np.zeros(3)

    def on_remote(self, now_s: float) -> None:
        self.latch, self._touched_s = self.latch or "The hand-held remote was touched.", now_s

    def emergency_stop(self) -> None:
        self.latch = "The emergency stop was called."

    def rearm(self, now_s: float) -> str | None:
        """Gives why not, if not."""
        if now_s - self._touched_s < HANDS_OFF_S:
            return "The hand-held remote is in use. Let go of it first."
        if self.latch:
            self.latch, self._neutral, self._shut_s = None, False, now_s
        return None

    def fault(self, now_s: float) -> Reason | None:
        if self.latch:
            return Reason("EMERGENCY_STOP", f"{self.latch} Call the service go2/rearm to drive again.")
        if self.posture:
            return Reason("BASE_FAULT", f"The robot is {self.posture}, and ignores Move. Call the service go2/stand.")
        if now_s - self._ignored_s < REPORT_S:
            advice = "Check that it is in its normal walking mode, and that the app is not controlling it."
            return Reason("BASE_FAULT", f"The robot did not move as commanded. {advice}")
        return None

    def step(self, now_s: float, healthy: bool) -> np.ndarray:
        """The velocity to send now. `healthy` says that nothing else forbids moving."""
        elapsed_s = math.inf if self._stepped_s is None else now_s - self._stepped_s
        self._stepped_s = now_s
        if not healthy or self.fault(now_s) or elapsed_s > PAUSE_S:
            self._neutral, self._owed, self._shut_s = False, np.zeros(3), now_s
            return np.zeros(3)
        # Silence counts from the fault's end: it may have been this process that was not listening.
        silent = now_s - max(self._wanted_s, self._shut_s) > PAUSE_S
        self._neutral |= silent or (self._wanted_s > self._shut_s and not self._wanted.any())
        if silent:
            self._wanted = np.zeros(3)
        velocity = self._wanted * self._neutral
        self._owed = self._owed + velocity * elapsed_s
        if (np.abs(self._owed) > IGNORED).any():
            self._ignored_s = now_s
        return velocity
