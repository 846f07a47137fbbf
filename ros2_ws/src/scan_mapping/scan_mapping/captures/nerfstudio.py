"""nerfstudio's transforms.json: OpenGL camera axes, pixel centres at halves, depth in millimetres."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel, FiniteFloat

from scan_mapping.captures.capture import NO_DEPTH, Capture, Frame, read_depth_png, read_rgb
from vln_common.camera import Camera, Focal, Pixels
from vln_common.errors import InputError
from vln_common.files import read_data, write_data

DEPTH_UNITS_PER_M = 1000.0
FLIP_Y_Z = np.diag([1.0, -1.0, -1.0, 1.0])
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
    p1: FiniteFloat = 0.0
    p2: FiniteFloat = 0.0


class _Entry(_Lens):
    file_path: str
    depth_file_path: str | None = None
    transform_matrix: tuple[Row, Row, Row, Row] | tuple[Row, Row, Row]


class _Transforms(_Lens):
    frames: list[_Entry]


def recognises(path: Path) -> bool:
    return (path / "transforms.json").is_file()


def read(path: Path) -> Capture:
    index = path / "transforms.json"
    transforms = read_data(index, _Transforms)
    shared = transforms.model_dump(exclude={"frames"})
    frames, files = [], []
    skipped = {"no depth_file_path": 0, "a missing file": 0, "a pose that is not a rigid motion": 0}
    for entry in transforms.frames:
        lens = shared | entry.model_dump(exclude_unset=True)
        if missing := [key for key in shared if lens[key] is None]:
            raise InputError(f"{index}: no {', '.join(missing)} for {entry.file_path}. Add the camera's intrinsics.")
        if lens["camera_model"] not in ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE"):
            raise InputError(f"{index}: cannot use camera_model {lens['camera_model']}. Undistort to OPENCV first.")
        pose = np.vstack([entry.transform_matrix[:3], (0, 0, 0, 1)])
        rgb_path, depth_path = (path / (n or "").replace("\\", "/") for n in (entry.file_path, entry.depth_file_path))
        if entry.depth_file_path is None:
            skipped["no depth_file_path"] += 1
        elif not (rgb_path.is_file() and depth_path.is_file()):
            skipped["a missing file"] += 1
        elif not _is_rigid(pose):
            skipped["a pose that is not a rigid motion"] += 1
        else:
            cx, cy = lens["cx"] - 0.5, lens["cy"] - 0.5
            camera = Camera(width=lens["w"], height=lens["h"], fx=lens["fl_x"], fy=lens["fl_y"], cx=cx, cy=cy)
            distortion = tuple(lens[key] for key in ("k1", "k2", "p1", "p2", "k3"))
            read_depth = partial(read_depth_png, depth_path, DEPTH_UNITS_PER_M)
            frames.append(Frame(camera, pose @ FLIP_Y_Z, partial(read_rgb, rgb_path, camera), read_depth, distortion))
            files += [rgb_path, depth_path]
    return Capture(path, "nerfstudio", frames, files, skipped)


def _is_rigid(pose: np.ndarray) -> bool:
    rotation = pose[:3, :3]
    if not np.isfinite(pose).all():
        return False
    return bool(np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) and np.linalg.det(rotation) > 0)


def write(path: Path, camera: Camera, frames: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> int:
    """Save (world_from_camera, rgb, depth_m) frames. The index comes last, so half a capture is never read."""
    for folder in ("images", "depth"):
        (path / folder).mkdir(parents=True, exist_ok=True)
    entries = []
    for number, (pose, rgb, depth_m) in enumerate(frames):
        names = {"file_path": f"images/{number:05}.jpg", "depth_file_path": f"depth/{number:05}.png"}
        Image.fromarray(rgb).save(path / names["file_path"], quality=92)
        depth = np.clip(np.rint(depth_m * DEPTH_UNITS_PER_M), 0, NO_DEPTH).astype(np.uint16)
        Image.fromarray(depth).save(path / names["depth_file_path"], compress_level=1)
        entries.append(names | {"transform_matrix": (pose @ FLIP_Y_Z).tolist()})
    lens = {"w": camera.width, "h": camera.height, "fl_x": camera.fx, "fl_y": camera.fy}
    centre = {"cx": camera.cx + 0.5, "cy": camera.cy + 0.5}
    write_data(path / "transforms.json", {"camera_model": "OPENCV", **lens, **centre, "frames": entries})
    return len(entries)
