"""The Go2 bridge node: `cmd_vel` in; odometry, TF, battery and diagnostics out."""

import math
import time
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from nav_msgs.msg import Odometry
from pydantic import Field
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.task import Future
from sensor_msgs.msg import BatteryState
from std_msgs.msg import Bool, Header
from std_srvs.srv import Trigger

from go2_bridge.bridge import Bridge
from go2_bridge.gate import Gate
from vln_common.files import Settings
from vln_common.frames import fill_row
from vln_common.messages import fill_twist, velocity_from_message
from vln_common.nodes.running import read_parameters, run
from vln_common.nodes.topics import VELOCITIES, Listener, StatusPublisher, header_now, latched
from vln_common.nodes.transforms import FramePublisher

RATE_HZ = 50.0
LOW_CHARGE = 0.2
VARIANCE = np.diag([1e-3, 1e-3, 1e-3, 1e-4, 1e-4, 1e-3]).ravel()
"""Nominal: the robot reports none, and filters take a zero to mean certainty."""


class Parameters(Settings):
    interface: str = ""
    domain: int = Field(default=0, ge=0, le=232)
    max_speed_m_s: float = Field(default=0.6, gt=0, le=1.0)
    max_turn_rad_s: float = Field(default=1.0, gt=0, le=4.0)
    publish_tf: bool = True
    odom_frame: str = "odom"
    base_frame: str = "base_link"


class BridgeNode(Node):
    """It drives a real robot, so its time-outs never follow `use_sim_time`."""

    def __init__(self) -> None:
        super().__init__("go2")
        self._set = settings = read_parameters(self, Parameters)
        self._gate = Gate(settings.max_speed_m_s, settings.max_turn_rad_s)
        self._bridge = Bridge(settings.interface, settings.domain, self._gate, time.monotonic())
        self._held = False
        self._odometry = self.create_publisher(Odometry, "odom", 10)
        self._frames = FramePublisher(self) if settings.publish_tf else None
        self._battery = self.create_publisher(BatteryState, "battery_state", 1)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 1)
        self._status = StatusPublisher(self, "base/status")
        Listener(self, "cmd_vel", VELOCITIES, self._on_command)
        Listener(self, "emergency_stop", (Bool,), self._on_button, depth=20)
        self.create_subscription(Bool, "emergency_stop", self._on_button, latched())  # Pressed before we started.
        self.create_service(Trigger, "go2/emergency_stop", self._emergency_stop)
        self.create_service(Trigger, "go2/rearm", self._rearm)
        for kind in ("stand", "lie_down"):
            self.create_service(Trigger, f"go2/{kind}", self._posture(kind), callback_group=ReentrantCallbackGroup())
        steady = partial(self.create_timer, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._timer = steady(1 / RATE_HZ, self._tick)
        steady(1.0, self._diagnose)

    def close(self) -> None:
        self._timer.cancel()
        self._bridge.close()

    def _on_command(self, message: Any) -> None:
        self._gate.on_command(velocity_from_message(message), time.monotonic())

    def _on_button(self, button: Bool) -> None:
        if button.data and not self._held:
            self._emergency_stop(None, Trigger.Response())
        self._held = button.data

    def _emergency_stop(self, _: Any, response: Any) -> Any:
        self._bridge.emergency_stop()
        self._status.publish(self._bridge.fault(time.monotonic()), time.monotonic())
        return _answered(response, None)

    def _rearm(self, _: Any, response: Any) -> Any:
        held = "The topic emergency_stop is still true. Publish false on it first."
        return _answered(response, held if self._held else self._gate.rearm(time.monotonic()))

    def _posture(self, kind: str) -> Any:
        async def serve(_: Any, response: Any) -> Any:
            done = Future(executor=self.executor)
            self._bridge.change_posture(kind, time.monotonic(), lambda problem: done.set_result(problem or ""))
            return _answered(response, await done)

        return serve

    def _tick(self) -> None:
        newest = self._bridge.receive(time.monotonic())
        self._bridge.drive(time.monotonic())
        self._status.publish(self._bridge.fault(time.monotonic()), time.monotonic())
        if newest:
            # The robot's own clock is not synchronised, so a state is stamped with when it reached this machine.
            stamp = (self.get_clock().now() - Duration(seconds=time.monotonic() - newest[0])).to_msg()
            message = Odometry(header=Header(stamp=stamp, frame_id=self._set.odom_frame))
            message.child_frame_id = self._set.base_frame
            fill_row(message.pose.pose.position, message.pose.pose.orientation, newest[1])
            fill_twist(message.twist.twist, self._bridge.track.velocity)
            message.pose.covariance = message.twist.covariance = VARIANCE
            self._odometry.publish(message)
            if self._frames:
                self._frames.publish(stamp, (self._set.odom_frame, self._set.base_frame, newest[1]))

    def _diagnose(self) -> None:
        header, fault = header_now(self), self._bridge.fault(time.monotonic())
        items = [
            ("motion", DiagnosticStatus.ERROR, fault.message) if fault else ("motion", DiagnosticStatus.OK, "Ready")
        ]
        if battery := self._bridge.battery:
            self._bridge.battery, (charge, volts, amperes) = None, battery
            unknown = dict.fromkeys(("temperature", "charge", "capacity", "design_capacity"), math.nan)
            values = {"percentage": charge, "voltage": volts, "current": amperes, **unknown}
            self._battery.publish(BatteryState(header=header, present=True, **values))
            items.append(
                ("battery", DiagnosticStatus.WARN if charge < LOW_CHARGE else DiagnosticStatus.OK, f"{charge:.0%}")
            )
        name = self.get_fully_qualified_name()
        status = [
            DiagnosticStatus(name=f"{name}: {n}", level=level, message=m, hardware_id="go2") for n, level, m in items
        ]
        self._diagnostics.publish(DiagnosticArray(header=header, status=status))


def _answered(response: Any, problem: str | None) -> Any:
    response.success, response.message = not problem, problem or ""
    return response


def main() -> None:
    run(BridgeNode)
