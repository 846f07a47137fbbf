"""The simulator node: `cmd_vel` in; camera, depth, odometry and contact out."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Bool, Header

from scan_mapping.worlds.simulation import Simulation
from vln_common.errors import InputError
from vln_common.messages import fill_pose, image_fields

ODOMETRY_HZ = 30.0
OPTICAL_FRAME = "camera_color_optical_frame"


class SimulatorNode(Node):
    def __init__(self) -> None:
        super().__init__("simulator")
        defaults = {"world": "", "robot": "", "start": "auto", "image_width": 320, "camera_hz": 10.0}
        world, robot, start, width, camera_hz = (self.declare_parameter(*item).value for item in defaults.items())
        if not world or width < 1 or camera_hz <= 0:
            raise InputError("Set `world` to a run's folder or a GLB file, and `image_width` and `camera_hz` above 0.")
        self._simulation = Simulation.open(Path(world).expanduser(), robot, start)
        self._camera = self._simulation.robot.camera.resized(width)
        self._rgb = self.create_publisher(Image, "camera/camera/color/image_raw", 1)
        self._info = self.create_publisher(CameraInfo, "camera/camera/color/camera_info", 1)
        self._depth = self.create_publisher(Image, "camera/camera/aligned_depth_to_color/image_raw", 1)
        self._odometry = self.create_publisher(Odometry, "odom", 10)
        self._contact = self.create_publisher(Bool, "contact", 10)
        self._publish_camera()  # The first render compiles the kernels.
        self.create_subscription(Twist, "cmd_vel", self._on_command, 1)
        self.create_timer(1 / ODOMETRY_HZ, self._publish_odometry)
        self.create_timer(1 / camera_hz, self._publish_camera)
        self.get_logger().info(f"Simulating {world} from {self._simulation.pose.round(2).tolist()}")

    def _on_command(self, twist: Twist) -> None:
        self._simulation.command((twist.linear.x, twist.linear.y, twist.angular.z), time.monotonic())

    def _publish_odometry(self) -> Header:
        self._simulation.advance(time.monotonic())
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id="odom")
        message = Odometry(header=header, child_frame_id="base_link")
        fill_pose(message.pose.pose, self._simulation.pose)
        twist = message.twist.twist
        twist.linear.x, twist.linear.y, twist.angular.z = map(float, self._simulation.velocity)
        self._odometry.publish(message)
        self._contact.publish(Bool(data=self._simulation.touching))
        return header

    def _publish_camera(self) -> None:
        header = Header(stamp=self._publish_odometry().stamp, frame_id=OPTICAL_FRAME)
        simulation, camera = self._simulation, self._camera
        (rgb,), (depth_m,) = simulation.world.render(camera, simulation.robot.camera_poses(simulation.pose[None]))
        self._rgb.publish(Image(header=header, **image_fields(rgb)))
        depth_mm = np.rint(np.where(depth_m < 65, depth_m * 1000, 0)).astype(np.uint16)
        self._depth.publish(Image(header=header, **image_fields(depth_mm)))
        info = CameraInfo(header=header, width=camera.width, height=camera.height, distortion_model="plumb_bob")
        info.d, info.k, info.r = [0.0] * 5, camera.matrix.ravel().tolist(), np.eye(3).ravel().tolist()
        info.p = np.pad(camera.matrix, ((0, 0), (0, 1))).ravel().tolist()
        self._info.publish(info)


def main() -> None:
    rclpy.init()
    try:
        with suppress(KeyboardInterrupt, ExternalShutdownException):
            rclpy.spin(SimulatorNode())
    except InputError as error:
        print(f"simulator: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # `ros2 launch` may repeat the terminal's.
        rclpy.try_shutdown()
