"""ROS 1, ROS 2 and RealSense SDK bags."""

from scan_mapping.captures.bags.bag import bag_files
from scan_mapping.captures.bags.reader import read
from scan_mapping.captures.storage import Entry

__all__ = ["read", "recognises"]


def recognises(root: Entry) -> bool:
    return bool(bag_files(root))
