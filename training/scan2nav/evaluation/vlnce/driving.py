"""Drive a policy through VLN-CE episodes, with that benchmark's agent: a thin cylinder that climbs stairs."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scan2nav.evaluation.vlnce.dataset import Task
from scan2nav.evaluation.vlnce.scenes import by_scene, open_scene
from scan2nav.evaluation.vlnce.scoring import measured
from scan2nav.evaluation.vlnce.surface import Surface
from scan2nav.evaluation.vlnce.trajectories import Step, Trajectory, write_trajectories
from scan_mapping.worlds.caster import Caster
from scan_mapping.worlds.shading import UNLIT
from vln_common.camera import camera_pose
from vln_common.plan import EXECUTED_WAYPOINTS
from vln_common.planar import compose
from vln_common.progress import track
from vln_policy import UnknownPlace

if TYPE_CHECKING:
    from vln_policy.policy import Policy

MAX_STEPS = 500


def run_tasks(policy: "Policy", tasks: list[Task], scenes: Path, output: Path, batch: int) -> list[Trajectory]:
    """The trajectories that can be scored. All are written, after each scene."""
    drives: dict[str, list[Step]] = {}
    trajectories = []
    for path, own in by_scene(scenes, tasks).items():
        caster, surface = open_scene(path, own)
        for first in track(range(0, len(own), batch), path.stem):
            drives |= drive(policy, caster, surface, own[first : first + batch])
        write_trajectories(output, drives)
        trajectories += measured([Trajectory.of(task, drives[task.id]) for task in own], surface)
    return trajectories


def drive(policy: "Policy", caster: Caster, surface: Surface, tasks: list[Task]) -> dict[str, list[Step]]:
    """All at once. There is no odometry. R2R's agent slides along what it meets, and RxR's does not."""
    robot = policy.config.robot
    camera = robot.camera.resized(min(robot.camera.width, policy.model.backbone.frame_width_px))
    starts, yaws = np.array([task.start for task in tasks]), np.array([task.yaw_rad for task in tasks])
    positions, slides = surface.nearest(starts), np.array([not task.language for task in tasks])
    lifts = (starts - positions) * (0, 0, 1)  # Habitat's positions float a little above the floor.
    steps = [[Step(task.start, task.yaw_rad, False, False)] for task in tasks]
    states = {}
    for i, task in enumerate(tasks):
        with suppress(UnknownPlace):
            states[i] = policy.begin(task.instruction)
    while which := list(states):
        eyes = camera_pose(positions[which] + (0, 0, robot.camera_height_m), yaws[which], robot.camera_pitch_down_rad)
        plans = policy.step_many(list(states.values()), caster.render(camera, eyes, UNLIT).rgb, None)
        poses = np.column_stack([positions[which, :2], yaws[which]])
        aims = compose(poses[:, None], np.stack([plan.waypoints[:EXECUTED_WAYPOINTS] for plan in plans]))
        touched = np.zeros(len(which), bool)
        for offsets in np.diff(aims[..., :2], axis=1, prepend=poses[:, None, :2]).swapaxes(0, 1):
            positions[which], met = surface.move(positions[which], offsets, slides[which])
            touched |= met
        yaws[which] = aims[:, -1, 2]
        for i, plan, contact in zip(which, plans, touched, strict=True):
            steps[i].append(Step(positions[i] + lifts[i], yaws[i], bool(plan.stop), bool(contact)))
            if plan.stop or len(steps[i]) > MAX_STEPS:
                del states[i]
    return {task.id: own for task, own in zip(tasks, steps, strict=True)}
