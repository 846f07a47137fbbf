"""Decode a frame's files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
from PIL import Image

from scan_mapping.captures.capture import Unreadable
from scan_mapping.captures.storage import Entry, read_bytes
from vln_common.camera import Camera, transform
from vln_common.errors import InputError
from vln_common.lens import Lens

NO_DEPTH = 65535


@contextmanager
def decoding(source: object, *faults: type[Exception]) -> Iterator[None]:
    caught: tuple[type[Exception], ...] = (OSError, ValueError, EOFError, *faults)
    try:
        yield
    except caught as error:
        raise Unreadable(f"{source}: cannot be decoded ({error}). Copy it again, or delete it to skip it.") from error


def read_image(entry: Entry, mode: str | None = None) -> np.ndarray:
    with decoding(entry, SyntaxError, Image.DecompressionBombError), Image.open(io.BytesIO(read_bytes(entry))) as image:
        return np.array(image.convert(mode) if mode else image)


def read_rgb(entry: Entry, camera: Camera | None = None) -> np.ndarray:
    rgb = read_image(entry, "RGB")
    if camera and rgb.shape[:2] != (camera.height, camera.width):
        raise InputError(
            f"{entry}: is {rgb.shape[1]}x{rgb.shape[0]}, but the intrinsics are for {camera.width}x{camera.height}. "
            "Give the intrinsics of these images."
        )
    return rgb


def read_depth(entry: Entry, units_per_m: float = 1000.0, confidence: Entry | None = None) -> np.ndarray:
    """From a 16-bit image or a .npy file."""
    if entry.name.endswith(".npy"):
        with decoding(entry, MemoryError):
            raw = np.load(io.BytesIO(read_bytes(entry)), allow_pickle=False)
    else:
        raw = read_image(entry)
    if raw.ndim != 2 or raw.dtype.itemsize < 2:
        raise InputError(f"{entry}: depth must be a 16-bit image of one channel. Export raw depth, not a preview.")
    depth_m = np.where(raw == NO_DEPTH, 0, raw).astype(np.float32) / np.float32(units_per_m)
    return depth_m if confidence is None else confident(depth_m, read_image(confidence, "L"), entry)


def confident(depth_m: np.ndarray, confidence: np.ndarray, source: object) -> np.ndarray:
    """ARKit invents depth at edges and on glass, and gives it the lowest of its three levels."""
    with decoding(source):
        return np.where(confidence.reshape(depth_m.shape) > 0, depth_m, np.float32(0))


def aligned(depth_m: np.ndarray, lens: Lens, colour_from_depth: np.ndarray, colour: Lens) -> np.ndarray:
    """Depth as the colour camera would have measured it, a little coarser so that no pixel is skipped."""
    own = lens.camera.resized(*depth_m.shape[::-1])
    depth_m = Lens(own, lens.distortion, lens.fisheye).undistort(depth_m, cv2.INTER_NEAREST)
    view = colour.camera.resized(max(8, round(0.9 * colour.camera.width * own.fx / colour.camera.fx)))
    points = transform(colour_from_depth.astype(np.float32), (own.rays() * depth_m[..., None])[depth_m > 0])
    x, y = np.rint(view.project(points)).astype(int).T
    inside = (points[:, 2] > 0) & (x >= 0) & (x < view.width) & (y >= 0) & (y < view.height)
    nearest_m = np.full(view.height * view.width, np.inf, np.float32)
    np.minimum.at(nearest_m, (y * view.width + x)[inside], points[inside, 2])
    result = np.nan_to_num(nearest_m, posinf=0.0).reshape(view.height, view.width)
    # A frame undistorts its depth along with its colour.
    return Lens(view, colour.distortion, colour.fisheye).distort(result, cv2.INTER_NEAREST)
