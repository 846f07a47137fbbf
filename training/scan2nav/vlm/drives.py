"""The planner's drives through a scene, rendered once to a folder, with every frame labelled for every goal."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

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
from vln_common.planar import relative
from vln_common.progress import track
from vln_common.robot import Robot
from vln_policy.models.navigator import Navigator
from vln_policy.models.spaact.actions import nearest_actions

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
class RecordedDrive:
    folder: Path
    rows: range
    instruction: str
    goals: list[list[str]]
    table: dict[str, np.ndarray]
    """The whole folder's, by frame: poses, and the teacher's labels for the drive's own goal and then for each goal."""

    @property
    def instructions(self) -> list[str]:
        return [self.instruction]

    @cached_property
    def moves(self) -> bytes:
        return bytes(nearest_actions(relative(self.poses()[:-1], self.poses()[1:])).tolist())

    def __len__(self) -> int:
        return len(self.rows)

    def frames(self, indices: Sequence[int]) -> list[Path]:
        return [_frame_path(self.folder, self.rows[i]) for i in indices]

    def poses(self) -> np.ndarray:
        return self.table["poses"][self.rows.start : self.rows.stop]

    def asked(self, index: int, most: int, rng: np.random.Generator, *names: str) -> list[Any]:
        """Instructions, the drive's own first, and then their labels of each name."""
        others = rng.permutation(len(self.goals))[: most - 1]
        texts = [self.instruction, *(self.goals[goal][rng.integers(len(self.goals[goal]))] for goal in others)]
        return [texts, *(self.table[name][self.rows[index], [0, *(others + 1)]] for name in names)]


class PlannerDrive(RecordedDrive):
    def labels(self, index: int, most: int, rng: np.random.Generator) -> list[Label]:
        return list(map(Label, *self.asked(index, most, rng, "waypoints", "stop")))


Drive = TypeVar("Drive", bound=RecordedDrive)
Teacher = Callable[[Sequence[Planner], np.ndarray], dict[str, np.ndarray]]
"""For planners and poses, labels (poses, planners, ...) by name."""


def is_recorded(folder: Path) -> bool:
    return (folder / "drives.json.gz").is_file()


def read_drives(folder: Path, kind: type[Drive]) -> list[Drive]:
    index, table = read_data(folder / "drives.json.gz", _Index), load_file(folder / "labels.safetensors")
    return [
        kind(folder, range(end - length, end), instruction, index.goals, table)
        for instruction, length, end in zip(index.instructions, index.lengths, accumulate(index.lengths), strict=True)
    ]


def planner_drives(
    folder: Path,
    make_scene: Callable[[], TrainingScene],
    model: Navigator,
    gait: bool,
    rng: np.random.Generator,
    count: int | None = None,
) -> list[PlannerDrive]:
    """So many, or one for each episode, unless the folder has them."""
    if not is_recorded(folder):
        scene, robot = make_scene(), model.config.robot
        episodes = [scene.episodes[i % len(scene.episodes)] for i in range(count or len(scene.episodes))]
        planned = ((episode, scene.planner(episode)) for episode in episodes)
        driven = ((episode, planner, _driven(planner, episode, robot, rng)) for episode, planner in planned)
        record(folder, scene, model, driven, len(episodes), _plans, gait, rng)
    return read_drives(folder, PlannerDrive)


def record(
    folder: Path,
    scene: TrainingScene,
    model: Navigator,
    drives: Iterable[tuple[Episode, Planner, np.ndarray]],
    count: int,
    teacher: Teacher,
    gait: bool,
    rng: np.random.Generator,
) -> None:
    """Render and label each drive's poses. The index is written last, so a folder that has one is whole."""
    robot, size = model.config.robot, frame_size(model)
    camera = robot.camera.resized(min(robot.camera.width, model.backbone.frame_width_px))
    # A described route holds only from its own start.
    wordings: dict[str, list[Episode]] = {}
    for episode in scene.episodes:
        if episode.kind != "route" and not episode.also:
            wordings.setdefault(episode.place, []).append(episode)
    others = [scene.planner(asking[0]) for asking in wordings.values()]
    instructions, tables, frames = [], [], 0
    (folder / "frames").mkdir(parents=True, exist_ok=True)
    for episode, planner, poses in track(drives, "Rendering drives", count):
        instructions.append(episode.instruction)
        tables.append({"poses": poses} | teacher([planner, *others], poses))
        views = Altered(scene.world, rng, appearance=False, gait=gait).render(camera, robot.camera_poses(poses))
        for rgba in np.concatenate([views.rgb, (views.depth_m > 0)[..., None] * np.uint8(255)], 3):
            image = Image.fromarray(cv2.resize(rgba, size, interpolation=cv2.INTER_AREA))
            image.save(_frame_path(folder, frames), lossless=size[0] <= LOSSLESS_PX, quality=92, method=0, exact=True)
            frames += 1
    with atomic(folder / "labels.safetensors") as scratch:
        save_file({name: np.concatenate([table[name] for table in tables]) for name in tables[0]}, scratch)
    index = _Index(
        instructions=instructions,
        lengths=[len(table["poses"]) for table in tables],
        goals=[sorted({episode.instruction for episode in asking}) for asking in wordings.values()],
    )
    write_data(folder / "drives.json.gz", index)


def _plans(planners: Sequence[Planner], poses: np.ndarray) -> dict[str, np.ndarray]:
    waypoints, stop = (np.stack(part, 1) for part in zip(*(planner.plan(poses) for planner in planners), strict=True))
    return {"waypoints": waypoints.astype(np.float16), "stop": stop}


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
