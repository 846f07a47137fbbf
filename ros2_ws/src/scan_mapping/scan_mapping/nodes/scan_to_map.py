"""The scan-to-map node: camera and TF in; a live `OccupancyGrid` and a saved capture out."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from nav_msgs.msg import OccupancyGrid
from pydantic import Field
from rclpy.node import Node
from std_srvs.srv import Trigger

from scan_mapping.live import LiveScan
from vln_common.files import Settings
from vln_common.messages import fill_grid
from vln_common.nodes.running import read_parameters, run
from vln_common.nodes.topics import COLOUR, DEPTH, header_now, latched, listen_to_camera
from vln_common.nodes.transforms import listen_to_frames
from vln_common.robot import load_robot


class Parameters(Settings):
    output: str = Field(default="", min_length=1)
    robot: str = "go2"
    image_topic: str = COLOUR
    depth_topic: str = DEPTH
    odom_frame: str = "odom"
    floor_height_m: float = 0.0


class ScanToMapNode(Node):
    def __init__(self) -> None:
        super().__init__("scan_to_map")
        given = read_parameters(self, Parameters)
        self._folder = Path(given.output).expanduser().resolve()
        frames = listen_to_frames(self)
        self._scan = LiveScan(self._folder, load_robot(given.robot), frames, given.odom_frame, given.floor_height_m)
        self._mapper, self._mapped, self._next_s = ThreadPoolExecutor(1), 0, 0.0
        self._mapping: Future[None] | None = None
        self._map = self.create_publisher(OccupancyGrid, "scan_to_map/map", latched())
        listen_to_camera(self, given.image_topic, lambda image, info, _: self._scan.on_colour(image, info))
        listen_to_camera(self, given.depth_topic, self._on_depth)
        self.create_service(Trigger, "scan_to_map/save", self._save)
        self.create_timer(1.0, self._refresh)

    def close(self) -> None:
        if len(self._scan):
            self.get_logger().info(self._save(None, Trigger.Response()).message)

    def _on_depth(self, image: Any, info: Any, _: Any) -> None:
        try:
            self._scan.on_depth(image, info)
        except (ValueError, OSError) as error:
            self.get_logger().warning(f"Frames are being skipped: {error}", throttle_duration_sec=5.0)

    def _save(self, _: Any, response: Any) -> Any:
        try:
            self._scan.save()
            response.success = len(self._scan) > 0
            response.message = f"Saved {len(self._scan)} frames to {self._folder}."
        except OSError as error:
            response.message = f"Cannot save to {self._folder}: {error}."
        return response

    def _refresh(self) -> None:
        if self._mapping and not self._mapping.done():
            return
        if self._mapping:
            self._mapping.result()
        if len(self._scan) > self._mapped and time.monotonic() > self._next_s:
            self._save(None, Trigger.Response())  # So that a crash loses only the last moments.
            self._mapped, self._mapping = len(self._scan), self._mapper.submit(self._publish)

    def _publish(self) -> None:
        began_s, (grid, frame) = time.monotonic(), self._scan.grid()
        message = OccupancyGrid(header=header_now(self, frame))
        fill_grid(message, grid.free, grid.occupied, grid.origin, grid.resolution_m)
        self._map.publish(message)
        # A larger map is made less often, so it never takes more than half of a core.
        self._next_s = 2 * time.monotonic() - began_s


def main() -> None:
    run(ScanToMapNode)
