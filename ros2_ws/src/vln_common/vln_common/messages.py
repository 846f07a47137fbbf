"""Arrays to and from ROS messages. Messages are taken by their fields, so this module needs no ROS."""

import array
import math
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
from rosbags.image import ImageError, image_to_cvimage, message_to_cvimage

from vln_common.lens import Lens
from vln_common.planar import yaw_from_quaternion

_LAYOUT = ("height", "width", "encoding", "is_bigendian")
_POINT_TYPES = {7: "f4", 8: "f8"}


def image_fields(image: np.ndarray) -> dict[str, Any]:
    """The fields of a sensor_msgs/Image for (H, W, 3) uint8 colour or (H, W) uint16 depth."""
    content = image.astype(image.dtype.newbyteorder("<"), copy=False).tobytes()
    return {
        "height": image.shape[0],
        "width": image.shape[1],
        "encoding": {"uint8": "rgb8", "uint16": "16UC1"}[image.dtype.name],
        "is_bigendian": 0,
        "step": len(content) // image.shape[0],
        "data": array.array("B", content),  # rclpy checks any other type byte by byte.
    }


def info_fields(lens: Lens) -> dict[str, Any]:
    """The fields of a sensor_msgs/CameraInfo."""
    camera = lens.camera
    model = "rational_polynomial" if len(lens.distortion) > 5 else "plumb_bob"
    return {
        "width": camera.width,
        "height": camera.height,
        "distortion_model": "equidistant" if lens.fisheye else model,
        "d": list(lens.distortion or (0.0,) * (4 if lens.fisheye else 5)),
        "k": camera.matrix.ravel().tolist(),
        "r": np.eye(3).ravel().tolist(),
        "p": np.pad(camera.matrix, ((0, 0), (0, 1))).ravel().tolist(),
    }


def info_topic(image_topic: str) -> str:
    """image_transport's rule: camera_info lies beside the image, whatever its transport."""
    base = image_topic.removesuffix("/compressed").removesuffix("/compressedDepth")
    return "".join(base.rpartition("/")[:2]) + "camera_info"


def millimetres(depth_m: np.ndarray) -> np.ndarray:
    """As uint16, in which 0 is no depth."""
    return np.rint(np.where((depth_m > 0) & (depth_m < 65), depth_m * 1000, 0)).astype(np.uint16)


def _decoded(message: Any, colours: str | None) -> np.ndarray:
    try:
        if not hasattr(message, "format"):
            # rosbags-image ignores `step`, so padding at the ends of rows is cut off first.
            row_bytes = image_to_cvimage(message)[0].nbytes
            rows = np.frombuffer(message.data, np.uint8).reshape(message.height, message.step)[:, :row_bytes]
            message = SimpleNamespace(data=rows.tobytes(), **{name: getattr(message, name) for name in _LAYOUT})
        return message_to_cvimage(message, colours)
    except (ImageError, TypeError, IndexError, ValueError, AssertionError, cv2.error) as error:
        raise ValueError(f"an image cannot be decoded ({error or 'it is damaged'}).") from error


def rgb_from_message(message: Any) -> np.ndarray:
    """(H, W, 3) uint8 from a sensor_msgs/Image or CompressedImage. Raises ValueError."""
    return _decoded(message, "rgb8")


def depth_from_message(message: Any) -> np.ndarray:
    """(H, W) float32 metres, 0 where there is none, from an Image or a compressedDepth PNG. Raises ValueError."""
    if hasattr(message, "format"):
        # compressed_depth_image_transport puts an enum and two floats before the PNG.
        content = bytes(message.data)
        start = 12 if "compressedDepth" in message.format else 0
        depth = cv2.imdecode(np.frombuffer(content[start:] or b"0", np.uint8), cv2.IMREAD_UNCHANGED)
        if depth is None:
            raise ValueError(f"depth in the format {message.format!r} cannot be decoded. Use PNG, not RVL.")
        if message.format.startswith("32FC1"):
            a, b = np.frombuffer(content, "<f4", 2, 4)
            depth = np.divide(a, depth - b, out=np.zeros(depth.shape, np.float32), where=depth > 0)
    else:
        depth = _decoded(message, None)
    if depth.ndim != 2 or depth.dtype not in (np.uint16, np.float32):
        raise ValueError("its images are not depth, which is 16UC1 or mono16 in millimetres, or 32FC1 in metres.")
    depth_m = depth * np.float32(0.001) if depth.dtype == np.uint16 else depth
    return np.where((depth_m > 0) & (depth_m < 65), depth_m, np.float32(0))


def beams_from_message(message: Any) -> tuple[np.ndarray, np.ndarray]:
    """Where the beams of a LaserScan or PointCloud2 end (N, 3), and which of them hit something. Raises ValueError."""
    if hasattr(message, "ranges"):
        ranges = np.asarray(message.ranges, float)
        angles = message.angle_min + message.angle_increment * np.arange(len(ranges))
        hit = (ranges >= max(message.range_min, 1e-3)) & (ranges < message.range_max)
        valid = hit | (ranges == np.inf)  # REP 117: nothing within range.
        lengths = np.where(hit, ranges, min(message.range_max, 100.0))
        return (np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1) * lengths[:, None])[valid], hit[valid]
    fields = {field.name: field for field in message.fields}
    try:
        order = ">" if message.is_bigendian else "<"
        shape, strides = (message.height, message.width), (message.row_step, message.point_step)
        axes = [
            np.ndarray(shape, order + _POINT_TYPES[fields[axis].datatype], message.data, fields[axis].offset, strides)
            for axis in ("xyz" if message.height * message.width else "")
        ]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError("its points have no x, y and z as floats, or are cut short.") from error
    points = np.stack(axes, -1).reshape(-1, 3).astype(float) if axes else np.zeros((0, 3))
    points = points[np.isfinite(points).all(1) & points.any(1)]
    return points, np.ones(len(points), bool)


def stamp_s(header: Any) -> float:
    return float(header.stamp.sec + 1e-9 * header.stamp.nanosec)


def state_from_message(pose: Any) -> np.ndarray:
    """x, y, yaw, roll and pitch of a geometry_msgs/Pose."""
    x, y, z, w = (getattr(pose.orientation, name) for name in "xyzw")
    up = 2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z
    roll, pitch = math.atan2(up[1], up[2]), math.atan2(-up[0], math.hypot(up[1], up[2]))
    return np.array([pose.position.x, pose.position.y, yaw_from_quaternion(x, y, z, w), roll, pitch])


def fill_pose(pose: Any, planar: np.ndarray) -> None:
    # rclpy sends garbage for anything but a Python float in a float64 field.
    pose.position.x, pose.position.y, yaw = map(float, planar)
    pose.orientation.z, pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)


def velocity_from_message(message: Any) -> np.ndarray:
    """Forward, left and turning speed of a Twist or TwistStamped. Anything but finite numbers means stop."""
    twist = getattr(message, "twist", message)
    velocity = np.array([twist.linear.x, twist.linear.y, twist.angular.z])
    return velocity if np.isfinite(velocity).all() else np.zeros(3)


def fill_twist(twist: Any, velocity: np.ndarray) -> None:
    twist.linear.x, twist.linear.y, twist.angular.z = map(float, velocity)


def fill_grid(message: Any, free: np.ndarray, occupied: np.ndarray, origin: np.ndarray, resolution_m: float) -> None:
    """A nav_msgs/OccupancyGrid, from masks whose rows rise with y."""
    message.info.height, message.info.width = free.shape
    message.info.resolution = float(resolution_m)
    fill_pose(message.info.origin, np.append(origin, 0.0))
    message.data = array.array("b", np.select([occupied, free], [100, 0], -1).astype(np.int8).tobytes())
