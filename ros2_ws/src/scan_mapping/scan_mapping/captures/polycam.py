"""Polycam's raw export: key frames, each with a JSON camera whose pose has OpenGL's axes."""

from functools import partial

import numpy as np
from pydantic import ConfigDict

from scan_mapping.captures.capture import MISSING, NOT_RIGID, OPENGL_AXES, Capture, Choices, Frame, is_rigid
from scan_mapping.captures.images import read_depth, read_rgb
from scan_mapping.captures.storage import Entry, numbered
from vln_common.camera import Camera
from vln_common.errors import InputError
from vln_common.files import read_data


class _View(Camera):
    model_config = ConfigDict(extra="allow")


def recognises(root: Entry) -> bool:
    return (root / "keyframes/").exists()


def read(root: Entry, choices: Choices) -> Capture:
    folder = root / "keyframes/"
    # The corrected cameras are for the corrected images, so it is both or neither.
    corrected = all(numbered(folder / f"corrected_{kind}/", "json", "jpg") for kind in ("cameras", "images"))
    prefix = "corrected_" * corrected
    colours = numbered(folder / f"{prefix}images/", "jpg", "jpeg", "png")
    depths, confidences = (numbered(folder / f"{kind}/", "png") for kind in ("depth", "confidence"))
    frames: list[Frame] = []
    files: list[Entry] = []
    capture = Capture(root, "polycam", frames, files)
    for number, entry in numbered(folder / f"{prefix}cameras/", "json").items():
        try:
            fields = read_data(entry, _View).model_dump()
            pose = np.array([*([fields[f"t_{r}{c}"] for c in range(4)] for r in range(3)), (0, 0, 0, 1)], float)
        except (InputError, KeyError, TypeError, ValueError):
            capture.skipped["a camera file that cannot be read"] += 1
            continue
        if number not in colours or number not in depths:
            capture.skipped[MISSING] += 1
        elif not is_rigid(pose):
            capture.skipped[NOT_RIGID] += 1
        else:
            camera = Camera(**{name: fields[name] for name in Camera.model_fields})
            depth = partial(read_depth, depths[number], 1000.0, confidences.get(number))
            rgb = partial(read_rgb, colours[number], camera)
            frames.append(Frame(camera, pose @ OPENGL_AXES, rgb, depth, stamp_s=number * 1e-6))  # Microseconds.
            files += [colours[number], depths[number]]
    return capture
