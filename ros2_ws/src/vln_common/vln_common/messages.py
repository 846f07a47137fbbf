"""Arrays to and from ROS messages. Messages are taken by their fields, so this module needs no ROS."""

import array
import math
from types import SimpleNamespace
from typing import Any

import numpy as np
from rosbags.image import ImageError, image_to_cvimage

from vln_common.planar import yaw_from_quaternion

_LAYOUT = ("height", "width", "encoding", "is_bigendian")


def image_fields(image: np.ndarray) -> dict[str, Any]:
    """The fields of a sensor_msgs/Image for (H, W, 3) uint8 colour or (H, W) uint16 depth."""
    content = image.astype(image.dtype.newbyteorder("<")).tobytes()
    return {
        "height": image.shape[0],
        "width": image.shape[1],
        "encoding": {"uint8": "rgb8", "uint16": "16UC1"}[image.dtype.name],
        "is_bigendian": 0,
        "step": len(content) // image.shape[0],
        "data": array.array("B", content),  # rclpy checks any other type byte by byte.
    }


def rgb_from_message(message: Any) -> np.ndarray:
    """(H, W, 3) uint8 from a sensor_msgs/Image. Raises ValueError."""
    try:
        # rosbags-image ignores `step`, so padding at the ends of rows is cut off first.
        row_bytes = image_to_cvimage(message)[0].nbytes
        rows = np.frombuffer(message.data, np.uint8).reshape(message.height, message.step)[:, :row_bytes]
        packed: Any = SimpleNamespace(data=rows.tobytes(), **{name: getattr(message, name) for name in _LAYOUT})
        return image_to_cvimage(packed, "rgb8")
    except (ImageError, TypeError, IndexError, ValueError) as error:
        raise ValueError(f"Cannot read a {message.encoding} image as colour: {error}") from error


def stamp_s(header: Any) -> float:
    return float(header.stamp.sec + 1e-9 * header.stamp.nanosec)


def pose_from_message(pose: Any) -> np.ndarray:
    """x, y and yaw of a geometry_msgs/Pose."""
    q = pose.orientation
    return np.array([pose.position.x, pose.position.y, yaw_from_quaternion(q.x, q.y, q.z, q.w)])


def fill_pose(pose: Any, planar: np.ndarray) -> None:
    # rclpy sends garbage for anything but a Python float in a float64 field.
    pose.position.x, pose.position.y, yaw = map(float, planar)
    pose.orientation.z, pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)
