"""The camera node: a RealSense or the Go2's front camera, on realsense-ros's topics and frames."""

import threading
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from rclpy.duration import Duration
from rclpy.node import Node

from go2_bridge.cameras.front import FrontCamera
from go2_bridge.cameras.realsense import RealSense
from go2_bridge.cameras.shots import Shot, keep_shooting
from vln_common.camera import camera_pose
from vln_common.errors import InputError
from vln_common.files import Settings
from vln_common.frames import as_row
from vln_common.nodes.running import read_parameters, run
from vln_common.nodes.topics import COLOUR, DEPTH, CameraPublisher
from vln_common.nodes.transforms import FramePublisher

Mode = Annotated[str, Field(pattern=r"^[0-9]{1,4}x[0-9]{1,4}x[0-9]{1,3}$")]


class Parameters(Settings):
    source: Literal["realsense", "go2"] = "realsense"
    serial: str = ""
    bag: str = ""
    color_profile: Mode = "640x360x15"
    depth_profile: Mode = "424x240x15"
    interface: str = ""
    domain: int = Field(default=0, ge=0, le=232)
    calibration: str = ""
    publish_tf: bool = True
    camera_name: str = "camera"


class CameraNode(Node):
    def __init__(self) -> None:
        super().__init__("camera")
        given = read_parameters(self, Parameters)
        bag = given.bag and str(Path(given.bag).expanduser())
        if bag and not Path(bag).is_file():
            raise InputError(f"{bag}: no such file. Give a recording by the RealSense SDK.")
        if given.source == "go2":
            shots = FrontCamera(given.interface, given.domain, given.calibration).shots
        else:
            shots = RealSense(given.serial, bag, given.color_profile, given.depth_profile).shots
        self._outputs = {
            stream: CameraPublisher(self, topic, f"{given.camera_name}_{stream}_optical_frame")
            for stream, topic in (("color", COLOUR), ("depth", DEPTH))
        }
        self._frames = FramePublisher(self, static=True) if given.publish_tf else None
        self._link, self._edges = f"{given.camera_name}_link", dict[str, tuple[str, str, np.ndarray]]()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=keep_shooting, args=(shots, self._publish, self._warn, self._closed))
        self._thread.daemon = True
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(2.0)

    def _warn(self, message: str) -> None:
        self.get_logger().warning(message, throttle_duration_sec=10.0)

    def _publish(self, shot: Shot) -> None:
        stamp, output = (self.get_clock().now() - Duration(seconds=shot.age_s)).to_msg(), self._outputs[shot.stream]
        output.publish(shot.image, shot.lens, stamp)
        if self._frames and shot.stream not in self._edges:
            pose = camera_pose(np.zeros(3), np.zeros(())) @ shot.depth_from_stream
            self._edges[shot.stream] = self._link, output.frame, as_row(pose)
            self._frames.publish(stamp, *self._edges.values())


def main() -> None:
    run(CameraNode)
