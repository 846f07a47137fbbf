"""TF in and out, through tf2_msgs alone."""

from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from vln_common.frames import FrameTree, fill_row
from vln_common.nodes.topics import latched

KEEP_S = 5.0


def listen_to_frames(node: Node) -> FrameTree:
    tree = FrameTree(KEEP_S)
    node.create_subscription(TFMessage, "/tf", lambda message: tree.add_message(message, False), 100)
    node.create_subscription(TFMessage, "/tf_static", lambda message: tree.add_message(message, True), latched(100))
    return tree


class FramePublisher:
    def __init__(self, node: Node, static: bool = False) -> None:
        self._publisher = node.create_publisher(TFMessage, *(("/tf_static", latched()) if static else ("/tf", 100)))

    def publish(self, stamp: Any, *edges: tuple[str, str, np.ndarray]) -> None:
        """Each edge is a parent, a child, and x, y, z, qx, qy, qz, qw."""
        message = TFMessage()
        for parent, child, row in edges:
            edge = TransformStamped(header=Header(stamp=stamp, frame_id=parent), child_frame_id=child)
            fill_row(edge.transform.translation, edge.transform.rotation, row)
            message.transforms.append(edge)
        self._publisher.publish(message)
