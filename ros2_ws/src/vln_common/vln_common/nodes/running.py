"""A node's parameters, its clocks, and its life from start to Ctrl-C."""

import signal
import sys
import time
from collections.abc import Callable
from typing import Any

import rclpy
from pydantic import ValidationError
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from vln_common.errors import InputError
from vln_common.files import Model, faults_of
from vln_common.freshness import Times
from vln_common.messages import stamp_s

LINGER_S = 0.3


def read_parameters(node: Node, model: type[Model]) -> Model:
    """Declare a model's fields. They are read once, so they are read-only: `ros2 param set` must not seem to work."""
    fixed = ParameterDescriptor(read_only=True, dynamic_typing=True)
    values = {name: node.declare_parameter(name, f.default, fixed).value for name, f in model.model_fields.items()}
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(f"The parameter {faults_of(error)}.") from error


def now_s(node: Node) -> float:
    """The clock that time-outs run on: the simulator's under `use_sim_time`, or else one that nothing can set."""
    clock = node.get_clock()
    return clock.now().nanoseconds * 1e-9 if clock.ros_time_is_active else time.monotonic()


def times(node: Node, message: Any) -> Times:
    stamp = stamp_s(message.header)
    return Times(stamp, node.get_clock().now().nanoseconds * 1e-9 - stamp, now_s(node))


def run(make: Callable[[], Node]) -> None:
    """Spin a node on one thread. Its `close`, if it has one, runs on any way out, while it can still publish."""
    # rclpy's own handlers would shut the context down before a last zero velocity could be sent.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    signals = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: signals.append(number))
    try:
        node = make()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        try:
            while not signals:
                executor.spin_once(timeout_sec=0.05)
        finally:
            getattr(node, "close", lambda: None)()
        deadline_s = time.monotonic() + LINGER_S
        while time.monotonic() < deadline_s:
            executor.spin_once(timeout_sec=0.05)
    except InputError as error:
        print(f"{sys.argv[0].rpartition('/')[2]}: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # `ros2 launch` may repeat the terminal's.
        rclpy.try_shutdown()
