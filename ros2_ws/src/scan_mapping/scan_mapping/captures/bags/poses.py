"""Where a bag's camera was: by TF, or else by a topic of poses."""

import numpy as np

from scan_mapping.captures.bags.bag import Bag
from scan_mapping.captures.bags.streams import choose
from scan_mapping.captures.corrections import world_poses
from vln_common.errors import InputError
from vln_common.frames import FrameTree, pose_row
from vln_common.messages import stamp_s

POSE_TYPES = ("Odometry", "PoseStamped", "PoseWithCovarianceStamped")
NOT_THE_ROBOT = ("goal", "initialpose")
BODY_FRAMES = ("base_link", "base_footprint")


def read_frames(bag: Bag) -> FrameTree:
    tree = FrameTree()
    for topic, _, message in bag.messages(*bag.topics("TFMessage", "tfMessage")):
        tree.add_message(message, topic.endswith("tf_static"))
    return tree


def camera_poses(
    bag: Bag, tree: FrameTree, frame: str, stamps: list[float], topic: str | None
) -> tuple[list[np.ndarray | None], bool, bool] | None:
    """A pose or None for each stamp, whether they are on a map, and whether they drift. None if there are none."""
    if topic or not any(tree.moves(link) for link in tree.ancestors(frame)):
        options = [t for t in bag.topics(*POSE_TYPES) if not any(word in t for word in NOT_THE_ROBOT)]
        if not topic:
            options = [t for t in options if bag.first(t).header.frame_id.endswith("map")] or options
        topic = choose(bag, "pose", options, topic)
        if not topic:
            return None
        _graft(bag, tree, frame, topic)
    return world_poses(tree, frame, stamps)


def _graft(bag: Bag, tree: FrameTree, frame: str, topic: str) -> None:
    """Make the topic's poses the link above the body that they are of."""
    first, chain = bag.first(topic), tree.ancestors(frame)
    body = getattr(first, "child_frame_id", "").lstrip("/")
    if not body:  # A bare pose does not say what it is the pose of.
        robots = [link for link in chain if link.endswith(BODY_FRAMES)]
        body = (
            robots[0] if robots and "camera" not in topic else [f for f in chain if not tree.moves_within(frame, f)][-1]
        )
    if body not in chain:
        raise InputError(
            f"{bag.root}: {topic} gives the pose of {body}, and TF does not join that to the camera's {frame}. "
            "Record /tf_static too, or add --poses estimate."
        )
    tree.detach(body)
    for _, _, message in bag.messages(topic):
        pose = getattr(message.pose, "pose", message.pose)
        parent = message.header.frame_id or "odom"
        tree.add(parent, body, pose_row(pose.position, pose.orientation), stamp_s(message.header))
