"""One reader per capture format. A new format is one new module with `recognises` and `read`."""

import zipfile
from pathlib import Path

from scan_mapping.captures import bags, nerfstudio, polycam, record3d, stray, tum
from scan_mapping.captures.capture import Capture, Choices, Frame
from scan_mapping.captures.storage import MAX_NESTING, Entry, children, exists, open_zip, stream
from scan_mapping.captures.tables import with_trajectory
from vln_common.errors import InputError

__all__ = ["Capture", "Choices", "Frame", "open_capture"]

READERS = (nerfstudio, tum, stray, record3d, polycam, bags)
TRAJECTORIES = ("CameraTrajectory.txt", "KeyFrameTrajectory.txt")
"""ORB-SLAM3's. One is used where it lies with a capture that has no poses, or only odometry."""


def open_capture(path: Path, choices: Choices | None = None) -> Capture:
    if not path.exists():
        raise InputError(f"{path}: no such folder or file. Check the path.")
    choices = choices or Choices()
    root: Entry = open_zip(path) if path.is_file() and next(stream(path), b"").startswith(b"PK") else path
    for _ in range(MAX_NESTING):
        if reader := next((reader for reader in READERS if reader.recognises(root)), None):
            return _with_poses(reader.read(root, choices), path, choices)
        inner = [entry for entry in children(root) if entry.is_dir()]
        if len(inner) != 1:
            break
        root = inner[0]
    raise InputError(
        f"{path}: not a capture that scan2nav reads. Give one scan, as a folder or a ZIP, from Stray Scanner, "
        "Record3D, Polycam (raw data), nerfstudio or TUM RGB-D, or a ROS or RealSense bag."
    )


def _with_poses(capture: Capture, path: Path, choices: Choices) -> Capture:
    folder = path.parent if exists(capture.path) and not isinstance(capture.path, zipfile.Path) else capture.path
    beside = [folder / name for name in TRAJECTORIES if capture.poses != "given" and exists(folder / name)]
    if choices.trajectory or beside:
        capture = with_trajectory(capture, Path(choices.trajectory) if choices.trajectory else beside[0])
    if not capture.frames:
        why = "; ".join(capture.problems) or "it lists none"
        raise InputError(f"{path}: has no usable frame ({why}). Export its colour, depth and poses again.")
    return capture
