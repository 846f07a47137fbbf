"""The policy node: camera and odometry in, `cmd_vel` out, behind the FollowInstruction action."""

import signal
import sys
import threading
import time
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from sensor_msgs.msg import Image
from vln_interfaces.action import FollowInstruction

import vln_policy
from vln_common.errors import InputError
from vln_common.messages import pose_from_message, stamp_s
from vln_policy.control.driver import Driver
from vln_policy.control.mission import Ending, pursue

CONTROL_HZ = 20.0


class PolicyNode(Node):
    """Callbacks share one thread, and never wait. Inference runs on a thread of the goal's own."""

    def __init__(self) -> None:
        super().__init__("policy")
        path = self.declare_parameter("policy", "").value
        self._time_limit_s = self.declare_parameter("time_limit_s", 300).value
        if not path:
            raise InputError("Set the parameter `policy` to a run's folder.")
        self._policy = vln_policy.load(path)
        self._warm_up()
        self._driver = Driver(self._policy.config.robot)
        self._newest: Any = None
        self._thinking = threading.Lock()
        self._driving = False
        self.closing = threading.Event()
        self._velocity = self.create_publisher(Twist, "cmd_vel", 1)
        self.create_subscription(Image, "camera/camera/color/image_raw", self._on_frame, 1)
        self.create_subscription(Odometry, "odom", self._on_odometry, qos_profile_sensor_data)
        self.create_timer(1 / CONTROL_HZ, self._control)
        self._server = ActionServer(
            self,
            FollowInstruction,
            "follow_instruction",
            self._execute,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=ReentrantCallbackGroup(),
        )
        self.get_logger().info(f"Ready. Places: {', '.join(self._policy.config.places)}")

    def _warm_up(self) -> None:
        """The first step compiles kernels, which would outlast a goal's time-outs."""
        config = self._policy.config
        self._policy.reset(next(iter(config.places), "stop"))
        self._policy.step(np.zeros((config.robot.camera.height, config.robot.camera.width, 3), np.uint8))

    def _on_frame(self, image: Image) -> None:
        self._driver.on_frame(stamp_s(image.header), image, time.monotonic())

    def _on_odometry(self, odometry: Odometry) -> None:
        self._driver.on_odometry(stamp_s(odometry.header), pose_from_message(odometry.pose.pose), time.monotonic())

    def _control(self) -> None:
        velocity = None if self.closing.is_set() else self._driver.velocity(time.monotonic())
        if velocity is not None or self._driving:  # One zero follows the last command; after it, others may drive.
            twist = Twist()
            twist.linear.x, twist.angular.z = velocity or (0.0, 0.0)
            self._velocity.publish(twist)
        self._driving = velocity is not None

    async def _execute(self, goal: Any) -> Any:
        self._newest = goal
        ended = Future(executor=self.executor)
        threading.Thread(target=self._pursue, args=(goal, ended), daemon=True).start()
        ending = await ended
        self._control()
        if ending.code == "NONE":
            goal.succeed()
        elif goal.is_cancel_requested:
            goal.canceled()
        else:
            goal.abort()
        self.get_logger().info(f"{goal.request.instruction[:100]!r}: {ending.message or 'arrived'}")
        code = getattr(FollowInstruction.Result, ending.code)
        return FollowInstruction.Result(error_code=code, error_msg=ending.message)

    def _pursue(self, goal: Any, ended: Future) -> None:
        def interruption() -> Ending | None:
            if goal.is_cancel_requested or self.closing.is_set():
                return Ending("CANCELED", "Canceled.")
            return None if goal is self._newest else Ending("PREEMPTED", "A newer goal took over.")

        def report(decisions: int, distance_m: float) -> None:
            goal.publish_feedback(FollowInstruction.Feedback(decisions=decisions, distance_traveled_m=distance_m))

        ending = Ending("POLICY_FAILED", "The policy crashed; see the node's log.")
        try:
            with self._thinking:
                text = goal.request.instruction
                ending = pursue(self._policy, self._driver, text, self._time_limit_s, interruption, report)
        finally:
            ended.set_result(ending)


def main() -> None:
    # rclpy's own handlers would shut the context down before the last zero velocity could be sent.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = PolicyNode()
    except InputError as error:
        print(f"policy: {error}", file=sys.stderr)
        sys.exit(2)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: node.closing.set())
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not node.closing.is_set():
        executor.spin_once(timeout_sec=0.05)
    deadline_s = time.monotonic() + 0.5
    while time.monotonic() < deadline_s:
        executor.spin_once(timeout_sec=0.05)
    rclpy.shutdown()
