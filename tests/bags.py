"""Write a scan as a bag, with rosbags."""

import cv2
import numpy as np
from formats import numbers
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from vln_common.camera import camera_pose
from vln_common.lens import Lens
from vln_common.messages import image_fields, info_fields, millimetres

MOUNT = camera_pose(np.array([0.3, 0, 0.1]), np.zeros(()))
"""base_link_from_optical."""


class Recorder:
    """Messages are dicts, in which what is left out is zero. The bag receives each up to 0.4 s after its stamp."""

    def __init__(self, kind):
        self.kind, self._rows, self._rng = kind, [], np.random.default_rng(0)
        self.store = get_typestore(Stores.ROS1_NOETIC if kind == "bag" else Stores.ROS2_HUMBLE)
        if kind == "bag":
            self.store.register(
                get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
            )

    def make(self, name, fields):
        values = {}
        for key, (node, detail) in self.store.fielddefs[name][1]:
            value = fields.get(key, fields.get(key.lower()))
            if node.name == "NAME":
                value = self.make(detail, value or {})
            elif node.name == "BASE":
                value = value if value is not None else "" if detail[0] == "string" else 0
            elif detail[0][0].name == "NAME":
                value = [self.make(detail[0][1], item) for item in value]
            else:
                value = np.array(np.zeros(detail[1]) if value is None else value, detail[0][1][0])
            values[key] = value
        return self.store.types[name](**values)

    def add(self, topic, name, stamp_s, fields):
        self._rows.append((int((stamp_s + self._rng.uniform(0, 0.4)) * 1e9), topic, name.replace("/", "/msg/"), fields))

    def link(self, parent, child, pose, stamp_s, static=False):
        edge = {
            "header": header(stamp_s, parent),
            "child_frame_id": child,
            "transform": rigid(pose, "translation", "rotation"),
        }
        self.add("/tf_static" if static else "/tf", "tf2_msgs/TFMessage", stamp_s, {"transforms": [edge]})

    def image(self, topic, frame, stamp_s, image, camera, info_topic=None, **changes):
        stamped = {"header": header(stamp_s, frame)}
        self.add(
            info_topic or f"{topic.rpartition('/')[0]}/camera_info",
            "sensor_msgs/CameraInfo",
            stamp_s,
            stamped | info_fields(Lens(camera)),
        )
        if "compressed" in changes:
            form, ending, start = (
                ("jpeg", ".jpg", b"") if image.ndim == 3 else ("16UC1; compressedDepth", ".png", bytes(12))
            )
            data = np.frombuffer(
                start + cv2.imencode(ending, image[..., ::-1] if image.ndim == 3 else image)[1].tobytes(), np.uint8
            )
            self.add(
                f"{topic}/{changes['compressed']}",
                "sensor_msgs/CompressedImage",
                stamp_s,
                stamped | {"format": form, "data": data},
            )
        else:
            self.add(topic, "sensor_msgs/Image", stamp_s, stamped | image_fields(image) | changes)

    def write(self, path):
        one = self.kind == "bag"
        storage = rosbag2.StoragePlugin.MCAP if self.kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
        with rosbag1.Writer(path) if one else rosbag2.Writer(path, version=9, storage_plugin=storage) as writer:
            connections, serialise = {}, self.store.serialize_ros1 if one else self.store.serialize_cdr
            for time_ns, topic, name, fields in sorted(self._rows, key=lambda row: row[0]):
                connections[topic] = connections.get(topic) or writer.add_connection(topic, name, typestore=self.store)
                writer.write(connections[topic], time_ns, serialise(self.make(name, fields), name))
        return path


def header(stamp_s, frame):
    return {"stamp": {"sec": int(stamp_s), "nanosec": round(stamp_s % 1 * 1e9)}, "frame_id": frame}


def rigid(pose, shift="position", turn="orientation"):
    row = numbers(pose)
    return {shift: dict(zip("xyz", row, strict=False)), turn: dict(zip("xyzw", row[3:], strict=True))}


def record(kind, scan, poses="tf", compressed=False, native=None, frames=slice(None)):
    """`native` is a scan by a depth camera 5 cm to the right, to record in place of aligned depth."""
    bag, source = Recorder(kind), native or scan
    bag.link("base_link", "color_optical", MOUNT, scan.stamps[0], static=True)
    if native:
        bag.link("color_optical", "depth_optical", np.linalg.inv(scan.poses[0]) @ native.poses[0], scan.stamps[0], True)
    for stamp_s, pose, rgb, depth_m in list(zip(scan.stamps, scan.poses, scan.rgb, source.depth_m, strict=True))[
        frames
    ]:
        colour, depth = ({"compressed": name} if compressed else {} for name in ("compressed", "compressedDepth"))
        bag.image("/cam/color/image_raw", "color_optical", stamp_s + 0.005, rgb, scan.camera, **colour)
        bag.image(
            "/cam/depth/image_raw",
            "depth_optical" if native else "color_optical",
            stamp_s,
            millimetres(depth_m),
            source.camera,
            **depth,
        )
        # Two poses on either side of the frame's time, so that only interpolation gives the right one.
        for side in (-1, 1):
            body, time_s = pose @ np.linalg.inv(MOUNT), stamp_s + 0.05 * side
            body[:3, 3] += 0.1 * side
            if poses == "tf":
                bag.link("odom", "base_link", body, time_s)
            elif poses == "odometry":
                fields = {
                    "header": header(time_s, "odom"),
                    "child_frame_id": "base_link",
                    "pose": {"pose": rigid(body)},
                }
                bag.add("/odom", "nav_msgs/Odometry", time_s, fields)
            elif poses == "stamped":
                bag.add(
                    "/slam/pose",
                    "geometry_msgs/PoseStamped",
                    time_s,
                    {"header": header(time_s, "map"), "pose": rigid(body)},
                )
    return bag


def realsense(scan, native):
    """The SDK's own layout, with depth in units of 0.25 mm, and no poses."""
    bag, start_s = Recorder("bag"), scan.stamps[0]
    depth, colour = "/device_0/sensor_0/Depth_0", "/device_0/sensor_1/Color_0"
    bag.add("/device_0/sensor_0/option/Depth Units/value", "std_msgs/Float32", start_s, {"data": 0.00025})
    for stream, pose in ((depth, np.eye(4)), (colour, np.linalg.inv(scan.poses[0]) @ native.poses[0])):
        bag.add(f"{stream}/tf/0", "geometry_msgs/Transform", start_s, rigid(pose, "translation", "rotation"))
    for stamp_s, rgb, depth_m in zip(scan.stamps, scan.rgb, native.depth_m, strict=True):
        bag.image(f"{colour}/image/data", "0", stamp_s, rgb, scan.camera, f"{colour}/info/camera_info")
        bag.image(
            f"{depth}/image/data",
            "0",
            stamp_s,
            millimetres(4 * depth_m),
            native.camera,
            f"{depth}/info/camera_info",
            encoding="mono16",
        )
    return bag
