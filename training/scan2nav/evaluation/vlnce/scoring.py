"""VLN-CE's rule: a stop within 3 m of the goal, along the floor. Contact is counted, and forgiven."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scan2nav.evaluation.metrics import Score, length_m, ndtw, spl
from scan2nav.evaluation.rates import breakdown
from scan2nav.evaluation.vlnce.dataset import Task
from scan2nav.evaluation.vlnce.scenes import by_scene, open_scene
from scan2nav.evaluation.vlnce.surface import Surface
from scan2nav.evaluation.vlnce.trajectories import Trajectory
from vln_common.progress import say, track


def score(trajectory: Trajectory) -> Score:
    task, path, to_goal_m = trajectory.task, trajectory.path, trajectory.to_goal_m
    if to_goal_m is None:
        to_goal_m = np.linalg.norm(path - task.goal, axis=1)
    success = trajectory.stopped and bool(to_goal_m[-1] < task.radius_m)
    return Score(
        sr=success,
        os=bool(to_goal_m.min() < task.radius_m),
        spl=spl(success, task.shortest_m or to_goal_m[0], length_m(path)),
        ne_m=to_goal_m[-1],
        ndtw=ndtw(path, task.reference),
        contact=trajectory.contact,
        kind=task.kind,
        route_m=length_m(task.reference),
        route=task.reference.tobytes(),
    )


def measured(trajectories: list[Trajectory], surface: Surface) -> list[Trajectory]:
    """With distances along this floor, for each that has a goal and a way to it."""
    by_goal: dict[tuple[float, ...], list[Trajectory]] = {}
    for trajectory in trajectories:
        if trajectory.task.goal is not None:
            by_goal.setdefault(tuple(trajectory.task.goal), []).append(trajectory)
    done = []
    for goal, same in by_goal.items():
        distances_m = surface.distances_m(np.array(goal), np.concatenate([each.path for each in same]))
        for each, own_m in zip(same, np.split(distances_m, np.cumsum([len(each.path) for each in same])), strict=False):
            done.append(replace(each, to_goal_m=own_m) if np.isfinite(own_m[-1]) else each)
    return done


def measured_in(folder: Path, trajectories: list[Trajectory]) -> list[Trajectory]:
    """Distances that a simulator gave are kept, since it knows its own floor best."""
    wanting = {each.task.id: each for each in trajectories if each.to_goal_m is None}
    done = [each for each in trajectories if each.to_goal_m is not None]
    for path, tasks in track(by_scene(folder, [each.task for each in wanting.values()]).items(), "Measuring scenes"):
        done += measured([wanting[task.id] for task in tasks], open_scene(path, tasks)[1])
    return done


def summary(trajectories: list[Trajectory], tasks: list[Task]) -> dict[str, Any]:
    missing, straight = len(tasks) - len(trajectories), sum(each.to_goal_m is None for each in trajectories)
    if missing:
        say(f"{missing} of the {len(tasks)} episodes have no trajectory, and are left out.")
    if straight:
        say(f"{straight} episodes are measured in straight lines, through any wall, which flatters NE, OS, SR and SPL.")
    if not tasks[0].actions:
        say("There is no _gt file, so nDTW is against straight lines along reference_path.")
    found = breakdown(list(map(score, trajectories))).model_dump()
    return found | {"missing": missing, "measured_straight": straight, "simulated": True}
