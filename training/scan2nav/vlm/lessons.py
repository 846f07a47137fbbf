"""Cloning examples from recorded drives. An example is an index into a drive's frames, which are read when drawn."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import torch
from PIL import Image, ImageOps

from scan2nav.appearance import vary
from scan2nav.prpt.cloning import Examples
from vln_common.errors import InputError
from vln_policy.history import History, Seen
from vln_policy.models.realnav import RealNav
from vln_policy.models.vlm.config import VlmConfig

FRAMES_AT_ONCE = 64
"""Varying a frame takes many copies of it in floats."""


class Label(NamedTuple):
    instruction: str
    waypoints: np.ndarray
    stop: bool


class Footage(Protocol):
    """One drive."""

    def __len__(self) -> int: ...

    def frames(self, indices: Sequence[int]) -> list[Path]: ...

    def poses(self) -> np.ndarray:
        """(frames, 3), in any fixed frame."""

    def labels(self, index: int, most: int, rng: np.random.Generator) -> list[Label]:
        """What to do at a frame: for the drive's own instruction, and then for other goals, where it knows any."""


def frame_size(model: RealNav) -> tuple[int, int]:
    """The robot's frame, shrunk to the width that the model takes."""
    assert isinstance(model.config.backbone, VlmConfig)
    camera = model.config.robot.camera.resized(model.config.backbone.frame_px[0])
    return camera.width, camera.height


class FootageLessons:
    """Every frame is as likely as any other. Its history is the one that the robot would have had."""

    def __init__(self, model: RealNav, drives: Sequence[Footage], goals_per_view: int, varied: bool) -> None:
        self._model, self._drives, self._goals_per_view, self._varied = model, drives, goals_per_view, varied
        self._ends = np.cumsum([len(drive) for drive in drives])
        self._size = frame_size(model)

    def __call__(self, count: int, rng: np.random.Generator) -> Examples:
        model, views, wanted = self._model, [], count
        while wanted > 0:
            number = int(np.searchsorted(self._ends, drawn := rng.integers(self._ends[-1]), "right"))
            drive = self._drives[number]
            index = int(drawn - self._ends[number] + len(drive))
            labels = drive.labels(index, min(wanted, self._goals_per_view), rng)
            views.append((self._history(drive, index), labels))
            wanted -= len(labels)
        files = [frame.features for history, _ in views for frame in history]
        features = (
            f for i in range(0, len(files), FRAMES_AT_ONCE) for f in self._encoded(files[i : i + FRAMES_AT_ONCE])
        )
        inputs = []
        for history, labels in views:
            frames = [replace(frame, features=next(features)) for frame in history]
            inputs += [model.backbone.prepare(model.prompt(label.instruction, frames), {}) for label in labels]
        _, waypoints, stop = zip(*(label for _, labels in views for label in labels), strict=True)
        return Examples(inputs, np.array(waypoints, float), np.array(stop))

    def _history(self, drive: Footage, index: int) -> list[Seen]:
        """With each frame's file in place of its features."""
        config, poses = self._model.config, drive.poses()
        history = History(config.history_rule, config.history_frames)
        shown = [history.add(i, poses[i], measured=True) for i in range(index + 1)][-1]
        files = drive.frames([frame.features for frame in shown])
        return [replace(frame, features=file) for frame, file in zip(shown, files, strict=True)]

    def _encoded(self, files: list[Path]) -> Sequence[torch.Tensor]:
        with ThreadPoolExecutor(torch.get_num_threads()) as readers:
            rgba = np.stack(list(readers.map(self._read, files)))
        rgb = rgba[..., :3]
        if self._varied:
            shares = torch.from_numpy(rgba).permute(0, 3, 1, 2) / 255
            rgb = (vary(shares[:, :3], shares[:, 3:]) * 255).to(torch.uint8).permute(0, 2, 3, 1).numpy()
        return self._model.backbone.encode(rgb, [{} for _ in files])

    def _read(self, path: Path) -> np.ndarray:
        """Cropped to the shape of the robot's frames. Alpha is 0 where the world had a hole."""
        try:
            with Image.open(path) as image:
                return np.asarray(ImageOps.fit(image.convert("RGBA"), self._size))
        except (OSError, SyntaxError) as error:
            raise InputError(
                f"{path}: cannot be read ({error}). Restore it and run again: training resumes."
            ) from error
