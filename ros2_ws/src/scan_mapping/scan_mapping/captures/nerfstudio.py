"""nerfstudio's transforms.json: OpenGL camera axes, pixel centres at halves, depth in millimetres."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pydantic import BaseModel, FiniteFloat

from scan_mapping.captures.capture import MISSING, NO_POSE, NOT_RIGID, OPENGL_AXES, Capture, Choices, Frame, is_rigid
from scan_mapping.captures.images import read_depth, read_rgb
from scan_mapping.captures.storage import Entry, exists, within
from vln_common.camera import Camera, Focal, Pixels
from vln_common.errors import InputError
from vln_common.files import read_data, write_data
from vln_common.lens import Lens
from vln_common.messages import millimetres

_COEFFICIENTS = {False: ("k1", "k2", "p1", "p2", "k3"), True: ("k1", "k2", "k3", "k4")}
"""In OpenCV's order, by whether the lens is a fisheye."""
Row = tuple[float, float, float, float]


class _Lens(BaseModel):
    """Given once for the file, or for each frame."""

    camera_model: str = "OPENCV"
    w: Pixels | None = None
    h: Pixels | None = None
    fl_x: Focal | None = None
    fl_y: Focal | None = None
    cx: FiniteFloat | None = None
    cy: FiniteFloat | None = None
    k1: FiniteFloat = 0.0
    k2: FiniteFloat = 0.0
    k3: FiniteFloat = 0.0
    k4: FiniteFloat = 0.0
    p1: FiniteFloat = 0.0
    p2: FiniteFloat = 0.0


class _Entry(_Lens):
    file_path: str
    depth_file_path: str | None = None
    transform_matrix: tuple[Row, Row, Row, Row] | tuple[Row, Row, Row] | None = None
    timestamp: FiniteFloat | None = None


class _Transforms(_Lens):
    frames: list[_Entry]
    odometry: bool = False
    """Ours: the poses are odometry, and have had no loop closed."""


def recognises(root: Entry) -> bool:
    return exists(root / "transforms.json")


def read(root: Entry, choices: Choices) -> Capture:
    index = root / "transforms.json"
    transforms = read_data(index, _Transforms)
    shared = transforms.model_dump(exclude={"frames", "odometry"})
    posed = any(entry.transform_matrix for entry in transforms.frames)
    frames: list[Frame] = []
    files: list[Entry] = []
    capture = Capture(
        root, "nerfstudio", frames, files, poses=("odometry" if transforms.odometry else "given") if posed else "none"
    )
    for number, entry in enumerate(transforms.frames):
        lens = shared | entry.model_dump(exclude_unset=True)
        if missing := [key for key in shared if lens[key] is None]:
            raise InputError(f"{index}: no {', '.join(missing)} for {entry.file_path}. Add the camera's intrinsics.")
        fisheye = lens["camera_model"] == "OPENCV_FISHEYE"
        if lens["camera_model"] not in ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE") and not fisheye:
            raise InputError(f"{index}: cannot use camera_model {lens['camera_model']}. Undistort to OPENCV first.")
        pose = np.vstack([entry.transform_matrix[:3], (0, 0, 0, 1)]) if entry.transform_matrix else NO_POSE
        colour, depth = (within(root, name or "") for name in (entry.file_path, entry.depth_file_path))
        if entry.depth_file_path is None:
            capture.skipped["no depth_file_path"] += 1
        elif not (exists(colour) and exists(depth)):
            capture.skipped[MISSING] += 1
        elif posed and not is_rigid(pose):
            capture.skipped[NOT_RIGID] += 1
        else:
            cx, cy = lens["cx"] - 0.5, lens["cy"] - 0.5
            camera = Camera(width=lens["w"], height=lens["h"], fx=lens["fl_x"], fy=lens["fl_y"], cx=cx, cy=cy)
            distortion = tuple(lens[key] for key in _COEFFICIENTS[fisheye])
            readers = partial(read_rgb, colour, camera), partial(read_depth, depth)
            stamp_s = float(number) if entry.timestamp is None else entry.timestamp
            frames.append(Frame(camera, pose @ OPENGL_AXES, *readers, distortion, stamp_s, fisheye))
            files += [colour, depth]
    return capture


class Writer:
    """Pictures go to disk as they come. The index comes last, so half a capture is never read."""

    def __init__(self, path: Path, lens: Lens) -> None:
        self.path, self._lens = path, lens
        self.stamps: list[float] = []
        for folder in ("images", "depth"):
            (path / folder).mkdir(parents=True, exist_ok=True)

    def add(self, rgb: np.ndarray, depth_m: np.ndarray, stamp_s: float) -> None:
        names = _names(len(self.stamps))
        Image.fromarray(rgb).save(self.path / names["file_path"], quality=92)
        Image.fromarray(millimetres(depth_m)).save(self.path / names["depth_file_path"], compress_level=1)
        self.stamps.append(stamp_s)

    def finish(self, poses: Iterable[np.ndarray], odometry: bool = False) -> None:
        """It may be called again, after more frames."""
        camera, fisheye = self._lens.camera, self._lens.fisheye
        entries = [
            _names(number) | {"timestamp": self.stamps[number], "transform_matrix": (pose @ OPENGL_AXES).tolist()}
            for number, pose in enumerate(poses)
        ]
        lens = {"w": camera.width, "h": camera.height, "fl_x": camera.fx, "fl_y": camera.fy}
        lens |= {"cx": camera.cx + 0.5, "cy": camera.cy + 0.5}
        lens |= dict(zip(_COEFFICIENTS[fisheye], self._lens.distortion, strict=False))
        model = "OPENCV_FISHEYE" if fisheye else "OPENCV"
        write_data(
            self.path / "transforms.json", {"camera_model": model, **lens, "odometry": odometry, "frames": entries}
        )


def _names(number: int) -> dict[str, Any]:
    return {"file_path": f"images/{number:05}.jpg", "depth_file_path": f"depth/{number:05}.png"}
