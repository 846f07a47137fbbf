"""Trajectories from any simulator: the two leaderboards' files, or plain lists of positions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import AliasChoices, Field, RootModel, ValidationError, model_validator

from scan2nav.evaluation.vlnce.dataset import Position, Record, Task, y_up, z_up
from vln_common.errors import InputError
from vln_common.files import faults_of, read_data, write_data
from vln_common.planar import wrap

START_SLACK_M = 0.5


class _Step(Record):
    position: Position
    stop: bool | None = None
    collision: bool = False
    distance_to_goal: float | None = Field(default=None, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, step: Any) -> Any:
        return {"position": step} if isinstance(step, list) else step


class _Drive(Record):
    path: list[_Step] = Field(min_length=1, validation_alias=AliasChoices("path", "locations"))
    stop: bool | None = None
    episode_id: str | None = None
    instruction_id: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, drive: Any) -> Any:
        return {"path": drive} if isinstance(drive, list) else drive


class Step(NamedTuple):
    position: np.ndarray
    yaw_rad: float
    stop: bool
    contact: bool


@dataclass(frozen=True)
class Trajectory:
    task: Task
    path: np.ndarray
    """(N, 3), from the start."""
    stopped: bool
    contact: bool
    to_goal_m: np.ndarray | None = None
    """Along the floor from each position, where that is known."""

    @classmethod
    def of(cls, task: Task, steps: list[Step]) -> "Trajectory":
        return cls(task, np.array([s.position for s in steps]), steps[-1].stop, any(s.contact for s in steps))


def read_trajectories(path: Path, tasks: list[Task]) -> list[Trajectory]:
    by_id, by_instruction = {task.id: task for task in tasks}, {task.instruction_id: task for task in tasks}
    found: dict[str, Trajectory] = {}
    for drive in _drives(path):
        key, known = (drive.episode_id, by_id) if drive.episode_id else (drive.instruction_id, by_instruction)
        if key is None or key not in known:
            raise InputError(f"{path}: the episodes have no id {key}. Give the split that these trajectories are of.")
        task = known[key]
        if task.id in found:
            raise InputError(f"{path}: gives {key} twice. Keep one trajectory for each episode.")
        positions, distances_m = z_up([step.position for step in drive.path]), [s.distance_to_goal for s in drive.path]
        if (gap_m := np.linalg.norm(positions[0] - task.start)) > START_SLACK_M:
            raise InputError(
                f"{path}: trajectory {key} begins {gap_m:.1f} m from its episode's start. "
                "Give positions in the episodes' own frame, with Y up, from the start."
            )
        if np.linalg.norm((positions[0] - task.start)[:2]) > 0.01:  # It was logged after each step, not before.
            positions, distances_m = np.vstack([task.start, positions]), [distances_m[0], *distances_m]
        found[task.id] = Trajectory(
            task,
            positions,
            stopped=False not in (drive.stop, drive.path[-1].stop),
            contact=any(step.collision for step in drive.path),
            to_goal_m=None if None in distances_m else np.array(distances_m),
        )
    if not found:
        raise InputError(f"{path}: holds no trajectories. Give the file that the simulator wrote.")
    return list(found.values())


def write_trajectories(path: Path, drives: dict[str, list[Step]]) -> None:
    """In the VLN-CE leaderboard's format, with collisions added."""

    def record(step: Step) -> dict[str, Any]:
        position, heading = y_up(step.position).round(5).tolist(), wrap(np.array(step.yaw_rad - np.pi / 2)).round(5)
        return {"position": position, "heading": float(heading), "stop": step.stop, "collision": step.contact}

    write_data(path, {key: list(map(record, steps)) for key, steps in drives.items()})


def _drives(path: Path) -> list[_Drive]:
    if path.suffix != ".jsonl":
        drives = read_data(path, RootModel[dict[str, _Drive]], is_json=True).root
        return [drive.model_copy(update={"episode_id": key}) for key, drive in drives.items()]
    lines = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").split("\n"), 1):
        try:
            lines += [_Drive.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            raise InputError(f"{path}: line {number}: {faults_of(error)}. Correct the file and run again.") from error
    return lines
