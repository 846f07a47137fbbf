"""The Go2, as one object: velocities and postures in, its state out. Times are `time.monotonic`'s."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from go2_bridge.gate import Gate
from go2_bridge.sdk.process import SdkProcess
from vln_common.frames import is_pose
from vln_common.freshness import PAUSE_S, Reason, Times
from vln_common.odometry import Track
from vln_common.planar import yaw_from_quaternion

MOVE_PERIOD_S = 0.035
START_S = 4.0
PROBE_S, PROBES = 0.5, 4
UNANSWERED = (3102, 3104)
POSTURES = {"stand": [("StandUp", 1.5), ("BalanceStand", 0.5)], "lie_down": [("StandDown", 1.5)]}
"""Calls, and how long each takes. StandUp alone leaves the joints locked, and Move ignored."""
Answer = Callable[[str | None], None]
"""Takes what went wrong, or None."""


class Bridge:
    def __init__(self, interface: str, domain: int, gate: Gate, now_s: float) -> None:
        self.gate, self.track = gate, Track()
        self.battery: tuple[float, float, float] | None = None
        """Charge from 0 to 1, volts and amperes."""
        self._interface, self._domain, self._started_s = interface, domain, now_s
        self._link, self._watchdog = (SdkProcess(name, interface, domain) for name in ("link", "watchdog"))
        self._watched, self._moving, self._moved_s = False, False, -math.inf
        self._unanswered, self._probed_s = PROBES, -math.inf
        self._calls: list[tuple[str, float]] = []
        self._next_call_s, self._standing = 0.0, False
        self._answer: Answer | None = None

    def receive(self, now_s: float) -> tuple[float, np.ndarray] | None:
        """The newest pose, if one has come: when, and x, y, z, qx, qy, qz, qw."""
        newest = None
        self._watched |= bool(list(self._watchdog.received()))
        for kind, *details in self._link.received():
            if kind == "state":
                if now_s - details[0] < PAUSE_S and is_pose(row := np.array(details[1])):
                    pose, newest = np.append(row[:2], yaw_from_quaternion(*row[3:])), (details[0], row)
                    self.track.add(np.append(pose, (0, 0)), Times(details[0], 0.0, now_s))
                    self.gate.on_state(pose, *details[2:])
            elif kind == "remote":
                self.gate.on_remote(now_s)
            elif kind == "battery":
                self.battery = details[0], details[1], details[2]
            elif kind == "GetServerApiVersion":
                self._unanswered = self._unanswered + 1 if details[0] in UNANSWERED else 0
            elif kind == "StopMove":
                if details[0] and not self._moving:
                    self._watchdog.send("stop")
            elif details[0] not in (0, *UNANSWERED):  # A posture may take longer than a call waits.
                self._reply(f"The robot answered {kind} with code {details[0]}.")
        return newest

    def drive(self, now_s: float) -> None:
        trouble = self._trouble(now_s)
        velocity = self.gate.step(now_s, healthy=not (trouble or self._answer))
        if velocity.any():
            if now_s - self._moved_s >= MOVE_PERIOD_S:
                self._watchdog.send("moving")
                self._link.send("Move", now_s, *map(float, velocity))
                self._moving, self._moved_s = True, now_s
        elif self._moving:  # Move(0, 0, 0) leaves the robot creeping.
            self._stop(doubly=bool(trouble))
        elif self._answer:
            self._pose(now_s, self._refusal(now_s))
        elif now_s - self._probed_s > PROBE_S:  # Move has no reply, so only this shows that anything is listening.
            self._probed_s = now_s
            self._link.send("GetServerApiVersion", now_s)

    def emergency_stop(self) -> None:
        self.gate.emergency_stop()
        self._stop(doubly=True)

    def change_posture(self, kind: str, now_s: float, answer: Answer) -> None:
        """`kind` is stand or lie_down."""
        refusal = self._refusal(now_s)
        if refusal or self._moving or self._answer:
            answer(refusal.message if refusal else "The robot is moving. Stop it first.")
        else:
            self._answer, self._standing = answer, kind == "stand"
            self._calls, self._next_call_s = list(POSTURES[kind]), now_s

    def fault(self, now_s: float) -> Reason | None:
        return self._refusal(now_s) or self.gate.fault(now_s)

    def close(self) -> None:
        if self._moving:
            self._stop(doubly=True)
        self._link.close()
        self._watchdog.close()

    def _stop(self, doubly: bool) -> None:
        self._link.send("StopMove", 0.0)
        self._watchdog.send("stop" if doubly else "stopped")
        self._moving = False

    def _pose(self, now_s: float, fault: Reason | None) -> None:
        if fault:
            self._reply(fault.message)
        elif now_s >= self._next_call_s and self._calls:
            call, seconds = self._calls.pop(0)
            self._link.send(call, now_s)
            self._next_call_s = now_s + seconds
        elif now_s >= self._next_call_s:
            self._reply(f"The robot is still {self.gate.posture}." if self._standing and self.gate.posture else None)

    def _reply(self, problem: str | None) -> None:
        answer, self._answer = self._answer, None
        if answer:
            answer(problem)

    def _refusal(self, now_s: float) -> Reason | None:
        """What forbids even a change of posture."""
        return self.gate.fault(now_s) if self.gate.latch else self._trouble(now_s)

    def _trouble(self, now_s: float) -> Reason | None:
        if not (self._link.alive and self._watchdog.alive):
            return Reason("BASE_FAULT", "An SDK process of the bridge has ended. See its log, and start it again.")
        served = self._unanswered < PROBES
        silent = self.track.feed.fault(now_s)
        if (silent or not served or not self._watched) and now_s - self._started_s < START_S:
            return Reason("NO_ODOMETRY", "The bridge is connecting to the robot.")
        if silent:
            wireless = Path("/sys/class/net", self._interface, "wireless").exists()
            cause = (
                "That is Wi-Fi, and the Go2 speaks DDS on its Ethernet port alone."
                if wireless
                else "Check the cable, that the interface has an address on the robot's subnet, and that it is an EDU."
            )
            domain = " The robot uses domain 0." if self._domain else ""
            where = f"{self._interface}, DDS domain {self._domain}"
            return Reason("NO_ODOMETRY", f"No state from the robot on {where}. {cause}{domain}")
        if not served:
            return Reason("BASE_FAULT", "The robot's sport service does not answer. Turn it on in Unitree's app.")
        return None if self._watched else Reason("NO_ODOMETRY", "The bridge is waiting for its watchdog.")
