"""The planner's drives through a scene, rendered once to a folder, with every frame labelled for every goal."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from safetensors.numpy import load_file, save_file

from scan2nav.episodes.episode import Episode
from scan2nav.episodes.planner import Planner
from scan2nav.gap.walking import Altered, slipped
from scan2nav.prpt.rollout import MAX_DECISIONS
from scan2nav.prpt.scenes import TrainingScene
from scan2nav.vlm.lessons import Label, frame_size
from scan_mapping.worlds.motion import sweep
from vln_common.files import Versioned, atomic, read_data, write_data
from vln_common.plan import EXECUTED_WAYPOINTS
from vln_common.progress import track
from vln_common.robot import Robot
from vln_policy.models.realnav import RealNav

STRAY_SHARE, STRAY = 0.2, (0.08, 0.1, 0.4)
"""So often the robot is pushed by about so much in x, y and yaw, so that it is shown the way back."""
FRAMES_AT_GOAL = 3
LOSSLESS_PX = 160
"""Frames up to this width are cheap to store whole, and would lose the most."""


class _Index(Versioned):
    instructions: list[str]
    lengths: list[int]
    goals: list[list[str]]
    """For each goal, the wordings that ask for it from anywhere."""


@dataclass(frozen=True)
class PlannerDrive:
    folder: Path
    rows: range
    instruction: str
    goals: list[list[str]]
    table: dict[str, np.ndarray]
    """The whole folder's, by frame: poses, and waypoints and stops for the drive's own goal and then for each goal."""

    def __len__(self) -> int:
        return len(self.rows)

    def frames(self, indices: Sequence[int]) -> list[Path]:
        return [_frame_path(self.folder, self.rows[i]) for i in indices]

    def poses(self) -> np.ndarray:
        return self.table["poses"][self.rows.start : self.rows.stop]

    def labels(self, index: int, most: int, rng: np.random.Generator) -> list[Label]:
        others = rng.permutation(len(self.goals))[: most - 1]
        texts = [self.instruction, *(self.goals[goal][rng.integers(len(self.goals[goal]))] for goal in others)]
        waypoints, stop = (self.table[name][self.rows[index], [0, *(others + 1)]] for name in ("waypoints", "stop"))
        return list(map(Label, texts, waypoints, stop))


def is_recorded(folder: Path) -> bool:
    return (folder / "drives.json.gz").is_file()


def read_drives(folder: Path) -> list[PlannerDrive]:
    index, table = read_data(folder / "drives.json.gz", _Index), load_file(folder / "labels.safetensors")
    return [
        PlannerDrive(folder, range(end - length, end), instruction, index.goals, table)
        for instruction, length, end in zip(index.instructions, index.lengths, accumulate(index.lengths), strict=True)
    ]


def record_drives(
    folder: Path, scene: TrainingScene, model: RealNav, count: int, gait: bool, rng: np.random.Generator
) -> None:
    """The index is written last, so a folder that has one is whole."""
    robot, size = model.config.robot, frame_size(model)
    camera = robot.camera.resized(min(robot.camera.width, model.backbone.frame_width_px))
    episodes = [scene.episodes[i % len(scene.episodes)] for i in range(count)]
    paths, own, frames = [], [], 0
    (folder / "frames").mkdir(parents=True, exist_ok=True)
    for episode in track(episodes, "Rendering the planner's drives"):
        planner = scene.planner(episode)
        paths.append(poses := _driven(planner, episode, robot, rng))
        own.append(planner.plan(poses))
        views = Altered(scene.world, rng, appearance=False, gait=gait).render(camera, robot.camera_poses(poses))
        for rgba in np.concatenate([views.rgb, (views.depth_m > 0)[..., None] * np.uint8(255)], 3):
            image = Image.fromarray(cv2.resize(rgba, size, interpolation=cv2.INTER_AREA))
            image.save(_frame_path(folder, frames), lossless=size[0] <= LOSSLESS_PX, quality=92, method=0, exact=True)
            frames += 1
    # A described route holds only from its own start.
    wordings: dict[str, list[Episode]] = {}
    for episode in scene.episodes:
        if episode.kind != "route" and not episode.also:
            wordings.setdefault(episode.place, []).append(episode)
    poses = np.concatenate(paths)
    labels = [
        tuple(map(np.concatenate, zip(*own, strict=True))),
        *(scene.planner(asking[0]).plan(poses) for asking in wordings.values()),
    ]
    waypoints, stop = (np.stack(part, 1) for part in zip(*labels, strict=True))
    with atomic(folder / "labels.safetensors") as scratch:
        save_file({"poses": poses, "waypoints": waypoints.astype(np.float16), "stop": stop}, scratch)
    index = _Index(
        instructions=[episode.instruction for episode in episodes],
        lengths=[len(path) for path in paths],
        goals=[sorted({episode.instruction for episode in asking}) for asking in wordings.values()],
    )
    write_data(folder / "drives.json.gz", index)


def _driven(planner: Planner, episode: Episode, robot: Robot, rng: np.random.Generator) -> np.ndarray:
    """The pose at each decision. It goes on a little past the first stop, as a pupil that missed it would."""
    grid, poses, stops = planner.goal.grid, [episode.start[None]], 0
    while len(poses) < MAX_DECISIONS:
        waypoints, stop = planner.plan(poses[-1])
        if (stops := stops + int(stop[0])) == FRAMES_AT_GOAL:
            break
        pose = slipped(grid, robot, poses[-1], sweep(grid, robot, poses[-1], waypoints[:, :EXECUTED_WAYPOINTS])[0], rng)
        if rng.random() < STRAY_SHARE:
            pushed, touched = sweep(grid, robot, pose, rng.normal(0, STRAY)[None, None])
            pose = pose if touched[0] else pushed
        poses.append(pose)
    return np.concatenate(poses)


def _frame_path(folder: Path, row: int) -> Path:
    return folder / f"frames/{row:07}.webp"
