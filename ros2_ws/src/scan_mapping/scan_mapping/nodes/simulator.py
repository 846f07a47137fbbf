"""The simulator node: `cmd_vel` in; camera, depth, odometry and contact out."""

from pathlib import Path
from typing import Any

from nav_msgs.msg import Odometry
from pydantic import Field
from rclpy.node import Node
from std_msgs.msg import Bool, Header

from scan_mapping.worlds.simulation import DEPTH_CAMERA, Simulation
from vln_common.files import Settings
from vln_common.lens import Lens
from vln_common.messages import fill_pose, fill_twist, millimetres, velocity_from_message
from vln_common.nodes.running import now_s, read_parameters, run
from vln_common.nodes.topics import ALIGNED_DEPTH, COLOUR, DEPTH, VELOCITIES, CameraPublisher, Listener, header_now

ODOMETRY_HZ = 30.0


class Parameters(Settings):
    world: str = Field(default="", min_length=1)
    robot: str = ""
    start: str = "auto"
    image_width: int = Field(default=320, ge=16, le=4096)
    camera_hz: float = Field(default=10.0, gt=0)


class SimulatorNode(Node):
    def __init__(self) -> None:
        super().__init__("simulator")
        given = read_parameters(self, Parameters)
        self._simulation = Simulation.open(Path(given.world).expanduser(), given.robot, given.start)
        self._camera = self._simulation.robot.camera.resized(given.image_width)
        self._rgb = CameraPublisher(self, COLOUR, "camera_color_optical_frame")
        self._aligned = CameraPublisher(self, ALIGNED_DEPTH, self._rgb.frame)
        self._depth = CameraPublisher(self, DEPTH, "camera_depth_optical_frame")
        self._odometry = self.create_publisher(Odometry, "odom", 10)
        self._contact = self.create_publisher(Bool, "contact", 10)
        self._publish_camera()  # The first render compiles the kernels.
        Listener(self, "cmd_vel", VELOCITIES, self._on_command)
        self.create_timer(1 / ODOMETRY_HZ, self._publish_odometry)
        self.create_timer(1 / given.camera_hz, self._publish_camera)
        self.get_logger().info(f"Simulating {given.world} from {self._simulation.pose.round(2).tolist()}")

    def _on_command(self, message: Any) -> None:
        self._simulation.command(velocity_from_message(message), now_s(self))

    def _publish_odometry(self) -> Header:
        self._simulation.advance(now_s(self))
        header = header_now(self, "odom")
        message = Odometry(header=header, child_frame_id="base_link")
        fill_pose(message.pose.pose, self._simulation.pose)
        fill_twist(message.twist.twist, self._simulation.velocity)
        self._odometry.publish(message)
        self._contact.publish(Bool(data=self._simulation.touching))
        return header

    def _publish_camera(self) -> None:
        stamp, simulation = self._publish_odometry().stamp, self._simulation
        pose = simulation.robot.camera_poses(simulation.pose[None])
        (rgb,), (depth_m,) = simulation.world.render(self._camera, pose)
        self._rgb.publish(rgb, Lens(self._camera), stamp)
        if self._aligned.wanted:
            self._aligned.publish(millimetres(depth_m), Lens(self._camera), stamp)
        self._depth.publish(millimetres(simulation.range_depth_m()), Lens(DEPTH_CAMERA), stamp)


def main() -> None:
    run(SimulatorNode)
