"""A capture: posed RGB-D frames, read when asked for."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from vln_common.camera import Camera
from vln_common.errors import InputError

NO_DEPTH = 65535
MAX_DEPTH_M = 5.0
"""Consumer depth sensors err by more than an obstacle's least height beyond this."""


@dataclass(frozen=True)
class Frame:
    camera: Camera
    world_from_camera: np.ndarray
    """(4, 4), with OpenCV's camera axes."""
    read_rgb: Callable[[], np.ndarray]
    read_depth_m: Callable[[], np.ndarray]
    distortion: tuple[float, ...] = ()
    """OpenCV's k1, k2, p1, p2, k3."""

    def load(self, max_width: int) -> tuple[Camera, np.ndarray, np.ndarray]:
        """Undistorted, at one size: the camera, (H, W, 3) uint8 colour and (H, W) depth in metres, 0 for none."""
        camera = self.camera.resized(min(max_width, self.camera.width))
        size = (camera.width, camera.height)
        rgb = cv2.resize(self.read_rgb(), size, interpolation=cv2.INTER_AREA)
        depth_m = cv2.resize(self.read_depth_m(), size, interpolation=cv2.INTER_NEAREST_EXACT)
        if any(self.distortion):
            k = camera.matrix
            maps = cv2.initUndistortRectifyMap(k, np.array(self.distortion), None, k, size, cv2.CV_32FC1)
            rgb, depth_m = cv2.remap(rgb, *maps, cv2.INTER_LINEAR), cv2.remap(depth_m, *maps, cv2.INTER_NEAREST)
        return camera, rgb, np.where(depth_m <= MAX_DEPTH_M, depth_m, np.float32(0))


@dataclass(frozen=True)
class Capture:
    path: Path
    format: str
    frames: Sequence[Frame]
    files: Sequence[Path]
    """Where the frames' pixels are stored."""
    skipped: dict[str, int]
    """How many frames were left out, by cause."""

    @property
    def problems(self) -> list[str]:
        return [f"{count} frames skipped for {cause}" for cause, count in self.skipped.items() if count]

    def fingerprint(self) -> str:
        """The same for a copy of the capture, and different once any frame has changed."""
        digest = hashlib.sha256()
        for frame in self.frames:
            digest.update(
                f"{frame.camera}{frame.distortion}".encode() + frame.world_from_camera.astype("<f4").tobytes()
            )
        for path in self.files:
            digest.update(path.read_bytes())
        return digest.hexdigest()

    def moved(self, target_from_world: np.ndarray) -> "Capture":
        frames = [replace(f, world_from_camera=target_from_world @ f.world_from_camera) for f in self.frames]
        return replace(self, frames=frames)


def _read_image(path: Path, mode: str | None) -> np.ndarray:
    try:
        with Image.open(path) as image:
            return np.array(image.convert(mode) if mode else image)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a readable image ({error}). Copy it again, or delete it to skip it.") from error


def read_rgb(path: Path, camera: Camera | None = None) -> np.ndarray:
    rgb = _read_image(path, "RGB")
    if camera and rgb.shape[:2] != (camera.height, camera.width):
        raise InputError(
            f"{path}: is {rgb.shape[1]}x{rgb.shape[0]}, but the intrinsics are for {camera.width}x{camera.height}. "
            "Give the intrinsics of these images."
        )
    return rgb


def read_depth_png(path: Path, units_per_m: float) -> np.ndarray:
    raw = _read_image(path, None)
    if raw.ndim != 2 or raw.dtype.itemsize < 2:
        raise InputError(f"{path}: depth must be a 16-bit image of one channel. Export raw depth, not a preview.")
    return np.where(raw == NO_DEPTH, 0, raw).astype(np.float32) / np.float32(units_per_m)
