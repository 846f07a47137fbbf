"""TUM RGB-D: three lists on three clocks."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from scan_mapping.captures.capture import Capture, Frame, read_depth_png, read_rgb
from vln_common.camera import Camera
from vln_common.errors import InputError
from vln_common.files import read_data

DEPTH_UNITS_PER_M = 5000.0
MAX_PAIR_GAP_S = 0.02
MAX_POSE_GAP_S = 0.25
INTRINSICS = {
    "freiburg1": (517.3, 516.5, 318.6, 255.3),
    "freiburg2": (520.9, 521.0, 325.1, 249.7),
    "freiburg3": (535.4, 539.2, 320.1, 247.6),
}


def recognises(path: Path) -> bool:
    return (path / "rgb.txt").is_file()


def read(path: Path) -> Capture:
    camera = _camera(path)
    rgb_s, rgb_names = _table(path / "rgb.txt", 1, str)
    depth_s, depth_names = _table(path / "depth.txt", 1, str)
    pose_s, poses = _table(path / "groundtruth.txt", 7, float)
    tracked = np.isfinite(poses).all(1) & (np.linalg.norm(poses[:, 3:], axis=1) > 0.5)
    pose_s, poses = pose_s[tracked], poses[tracked]
    if len(poses) < 2:
        raise InputError(f"{path / 'groundtruth.txt'}: fewer than two valid poses. Export the camera's trajectory.")
    rotation_at = Slerp(pose_s, Rotation.from_quat(poses[:, 3:]))

    frames, files = [], []
    skipped = {"no colour frame near in time": 0, "no pose near in time": 0, "a missing file": 0}
    for time_s, (depth_name,) in zip(depth_s, depth_names, strict=True):
        rgb, _ = _neighbours(rgb_s, time_s)
        near, far = _neighbours(pose_s, time_s)
        bracketed = near != far and abs(pose_s[near] - pose_s[far]) <= MAX_POSE_GAP_S
        rgb_path, depth_path = path / rgb_names[rgb, 0], path / depth_name
        if abs(rgb_s[rgb] - time_s) > MAX_PAIR_GAP_S:
            skipped["no colour frame near in time"] += 1
        elif not bracketed and abs(pose_s[near] - time_s) > MAX_PAIR_GAP_S:
            skipped["no pose near in time"] += 1
        elif not (rgb_path.is_file() and depth_path.is_file()):
            skipped["a missing file"] += 1
        else:
            share = (time_s - pose_s[near]) / (pose_s[far] - pose_s[near]) if bracketed else 0.0
            pose = np.eye(4)
            pose[:3, :3] = rotation_at(time_s if bracketed else pose_s[near]).as_matrix()
            pose[:3, 3] = poses[near, :3] + share * (poses[far, :3] - poses[near, :3])
            read_depth = partial(read_depth_png, depth_path, DEPTH_UNITS_PER_M)
            frames.append(Frame(camera, pose, partial(read_rgb, rgb_path, camera), read_depth))
            files += [rgb_path, depth_path]
    return Capture(path, "tum", frames, files, skipped)


def _neighbours(times_s: np.ndarray, time_s: float) -> tuple[int, int]:
    """The entries on either side of a time, the nearer first; the same one twice beyond either end."""
    after = int(np.searchsorted(times_s, time_s))
    a, b = max(after - 1, 0), min(after, len(times_s) - 1)
    return (a, b) if abs(times_s[a] - time_s) <= abs(times_s[b] - time_s) else (b, a)


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: cannot be read ({error}). A TUM capture needs this list, as UTF-8 text.") from error


def _table(path: Path, columns: int, kind: type) -> tuple[np.ndarray, np.ndarray]:
    """Times in rising order, and the other columns of their rows."""
    rows = {}
    for number, line in enumerate(_lines(path), 1):
        words = line.split("#")[0].replace(",", " ").strip().split(maxsplit=columns)
        if not words:
            continue
        try:
            if len(words) != columns + 1 or not np.isfinite(float(words[0])):
                raise ValueError
            rows[float(words[0])] = [kind(word) for word in words[1:]]
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected a time and {columns} more fields between spaces, "
                f"found {line[:80]!r}. Correct the line, or start it with #."
            ) from None
    if not rows:
        raise InputError(f"{path}: has no entries. Export the capture again.")
    times_s = sorted(rows)
    return np.array(times_s), np.array([rows[t] for t in times_s])


def _camera(path: Path) -> Camera:
    if (path / "camera.yaml").is_file():
        return read_data(path / "camera.yaml", Camera)
    header = " ".join(line for line in _lines(path / "rgb.txt") if "#" in line)
    for name, (fx, fy, cx, cy) in INTRINSICS.items():
        if name in header:
            return Camera(width=640, height=480, fx=fx, fy=fy, cx=cx, cy=cy)
    raise InputError(
        f"{path / 'rgb.txt'}: its header names no known camera. "
        f"Write width, height, fx, fy, cx and cy to {path / 'camera.yaml'}."
    )
