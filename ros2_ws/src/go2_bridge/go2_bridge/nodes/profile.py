"""`profile`: write a robot profile from the live camera."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import rclpy
from rclpy.utilities import remove_ros_args

from go2_bridge.cameras.profile import FRAMES, measured_profile
from vln_common.errors import InputError
from vln_common.files import write_data
from vln_common.nodes.topics import COLOUR, DEPTH, listen_to_camera
from vln_common.robot import load_robot

WAIT_S = 15.0


def main() -> None:
    about = "Stand the robot level, facing 2 m of open floor, and write a profile for `scan2nav adapt --robot`."
    parser = argparse.ArgumentParser(prog="profile", description=about)
    parser.add_argument("--output", "-o", type=Path, default=Path("robot.yaml"))
    parser.add_argument("--robot", default="go2", help="the profile that gives the body's size and speeds")
    parser.add_argument("--ahead", type=float, help="metres from the robot's centre forward to the camera")
    parser.add_argument("--mount", type=float, nargs=2, metavar=("HEIGHT_M", "DEGREES_DOWN"), help="with no depth")
    parser.add_argument("--image-topic", default=COLOUR)
    parser.add_argument("--depth-topic", default=DEPTH)
    arguments = parser.parse_args(remove_ros_args()[1:])
    try:
        if arguments.output.exists() or arguments.output.suffix != ".yaml":
            raise InputError(f"{arguments.output}: give a .yaml file that does not exist yet, with -o.")
        body = load_robot(arguments.robot)
        info, depths = _listen(arguments.image_topic, None if arguments.mount else arguments.depth_topic)
        robot = measured_profile(body, info, depths, arguments.mount, arguments.ahead)
        write_data(arguments.output, robot)
    except (InputError, OSError) as error:
        print(f"profile: {error}", file=sys.stderr)
        sys.exit(2)
    print(
        f"Wrote {arguments.output}: the camera is {robot.camera_height_m} m high and {robot.camera_pitch_down_rad} rad "
        f"down. Check camera_ahead_m ({robot.camera_ahead_m}) and the body's size with a tape."
    )


def _listen(image_topic: str, depth_topic: str | None) -> tuple[Any, list[tuple[Any, Any]]]:
    rclpy.init()
    node, infos, depths = rclpy.create_node("profile"), [], []
    listen_to_camera(node, image_topic, lambda image, info, _: infos.append(info) if info else None)
    if depth_topic:
        listen_to_camera(node, depth_topic, lambda image, info, _: depths.append((image, info)) if info else None)
    deadline_s = time.monotonic() + WAIT_S
    while time.monotonic() < deadline_s and not (infos and (len(depths) >= FRAMES or not depth_topic)):
        rclpy.spin_once(node, timeout_sec=0.1)
    if not infos or (depth_topic and not depths):
        missing = depth_topic if infos else image_topic
        raise InputError(f"No images with camera_info on {missing}. Start the camera; if it has no depth, add --mount.")
    return infos[-1], depths
