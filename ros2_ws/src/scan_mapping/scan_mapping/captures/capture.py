"""A capture: RGB-D frames, read when asked for."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import cv2
import numpy as np

from scan_mapping.captures.storage import Entry, stream
from vln_common.camera import Camera
from vln_common.errors import InputError
from vln_common.files import Settings
from vln_common.lens import Lens

MAX_DEPTH_M = 5.0
"""Consumer depth sensors err by more than an obstacle's least height beyond this."""
NO_POSE = np.full((4, 4), np.nan)
OPENGL_AXES = np.diag([1.0, -1.0, -1.0, 1.0])
MISSING, NOT_RIGID = "a missing file", "a pose that is not a rigid motion"


class Choices(Settings):
    """What a user may have to say about a capture."""

    color_topic: str | None = None
    depth_topic: str | None = None
    pose_topic: str | None = None
    trajectory: str | None = None
    """A TUM or EuRoC text file, whose poses replace the capture's."""


class Unreadable(InputError):
    """One frame's file is damaged. A few of these are skipped."""


@dataclass(frozen=True)
class Frame:
    camera: Camera
    world_from_camera: np.ndarray
    """(4, 4), with OpenCV's camera axes; `NO_POSE` in a capture that has none."""
    read_rgb: Callable[[], np.ndarray] | None
    read_depth_m: Callable[[], np.ndarray]
    """The camera's view, at any size."""
    distortion: tuple[float, ...] = ()
    """OpenCV's k1, k2, p1, p2, k3 and so on."""
    stamp_s: float = 0.0
    """Its number, in a format with no times."""
    fisheye: bool = False

    def load(self, max_width: int) -> tuple[Camera, np.ndarray, np.ndarray]:
        """Undistorted, at one size: the camera, (H, W, 3) uint8 colour and (H, W) depth in metres, 0 for none."""
        camera, rgb = self.colour(max_width)
        return camera, rgb, self._sized(self.read_depth_m(), camera)

    def colour(self, max_width: int) -> tuple[Camera, np.ndarray]:
        assert self.read_rgb, "This capture has no colour."
        camera = self.camera.resized(min(max_width, self.camera.width))
        rgb = cv2.resize(self.read_rgb(), (camera.width, camera.height), interpolation=cv2.INTER_AREA)
        return camera, self._undistorted(rgb, camera, cv2.INTER_LINEAR)

    def depth(self, max_width: int, max_m: float = MAX_DEPTH_M) -> tuple[Camera, np.ndarray]:
        """No larger than it was measured."""
        depth_m = self.read_depth_m()
        camera = self.camera.resized(min(max_width, self.camera.width, depth_m.shape[1]))
        return camera, self._sized(depth_m, camera, max_m)

    def _sized(self, depth_m: np.ndarray, camera: Camera, max_m: float = MAX_DEPTH_M) -> np.ndarray:
        height, width = depth_m.shape
        if abs(width * self.camera.height / self.camera.width - height) > 0.02 * height + 1:
            raise InputError(
                f"A depth image is {width}x{height}, and the intrinsics are for {self.camera.width}x"
                f"{self.camera.height}, which is another shape. Export depth that is aligned to the colour."
            )
        depth_m = cv2.resize(depth_m, (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT)
        depth_m = np.where((depth_m > 0) & (depth_m <= max_m), depth_m, np.float32(0))
        return self._undistorted(depth_m, camera, cv2.INTER_NEAREST)

    def _undistorted(self, image: np.ndarray, camera: Camera, method: int) -> np.ndarray:
        return Lens(camera, self.distortion, self.fisheye).undistort(image, method)


@dataclass(frozen=True)
class Capture:
    path: Entry
    format: str
    frames: Sequence[Frame]
    files: Sequence[Entry]
    """Where the frames' pixels are stored."""
    skipped: Counter[str] = field(default_factory=Counter)
    """How many frames were left out, by cause."""
    poses: Literal["given", "odometry", "none"] = "given"
    anchor: int = 0
    """The frame whose pose is surest, and stays as it is when loops are closed."""
    notes: tuple[str, ...] = ()

    @property
    def problems(self) -> list[str]:
        return [*self.notes, *(f"{count} frames skipped for {why}" for why, count in self.skipped.items() if count)]

    @property
    def has_colour(self) -> bool:
        return all(frame.read_rgb for frame in self.frames)

    @property
    def trajectory(self) -> np.ndarray:
        """(N, 4, 4)."""
        return np.stack([frame.world_from_camera for frame in self.frames])

    def fingerprint(self) -> str:
        """The same for a copy of the capture, and different once any frame has changed."""
        digest = hashlib.sha256()
        for frame in self.frames:
            digest.update(
                f"{frame.camera}{frame.distortion}".encode() + frame.world_from_camera.astype("<f4").tobytes()
            )
        for entry in self.files:
            for block in stream(entry):
                digest.update(block)
        return digest.hexdigest()

    def posed(self, poses: Sequence[np.ndarray | None] | np.ndarray, cause: str = "") -> "Capture":
        """With these poses, one for each frame. A frame given None is left out, and counted under `cause` if any."""
        frames = [replace(f, world_from_camera=p) for f, p in zip(self.frames, poses, strict=True) if p is not None]
        lost = Counter({cause: len(self.frames) - len(frames)} if cause else {})
        return replace(self, frames=frames, skipped=self.skipped + lost, poses="given")

    def moved(self, target_from_world: np.ndarray) -> "Capture":
        return self.posed(target_from_world @ self.trajectory)


def is_rigid(pose: np.ndarray) -> bool:
    rotation = pose[:3, :3]
    if not np.isfinite(pose).all():
        return False
    return bool(np.abs(rotation @ rotation.T - np.eye(3)).max() < 0.01 and np.linalg.det(rotation) > 0)


def checked_camera(source: object, **numbers: float) -> Camera:
    try:
        return Camera.model_validate(numbers)
    except ValueError as error:
        raise InputError(f"{source}: the intrinsics {numbers} are no camera's. Export the capture again.") from error
