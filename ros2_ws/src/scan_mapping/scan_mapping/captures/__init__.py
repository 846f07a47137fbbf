"""One reader per capture format. A new format is one new module with `recognises` and `read`."""

from pathlib import Path

from scan_mapping.captures import nerfstudio, tum
from scan_mapping.captures.capture import Capture, Frame
from vln_common.errors import InputError

__all__ = ["Capture", "Frame", "open_capture"]


def open_capture(path: Path) -> Capture:
    if not path.exists():
        raise InputError(f"{path}: no such folder. Check the path.")
    for reader in (nerfstudio, tum):
        if reader.recognises(path):
            capture = reader.read(path)
            if not capture.frames:
                why = "; ".join(capture.problems) or "it lists none"
                raise InputError(f"{path}: no frame has colour, depth and a pose ({why}). Export all three.")
            return capture
    raise InputError(
        f"{path}: not a capture that scan2nav reads. Give a folder that holds transforms.json (nerfstudio), "
        "or rgb.txt, depth.txt and groundtruth.txt (TUM RGB-D)."
    )
