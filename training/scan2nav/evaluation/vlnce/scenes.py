"""A Matterport scene as Habitat is given it: a GLB file with Z up, whose textures hold their own light."""

from pathlib import Path

import numpy as np

from scan2nav.evaluation.vlnce.dataset import Task
from scan2nav.evaluation.vlnce.surface import Surface
from scan_mapping.worlds.caster import Caster
from scan_mapping.worlds.glb import load_glb
from vln_common.errors import InputError

MARGIN_M, MAX_EXTENT_M, START_SLACK_M = 20.0, 500.0, 0.5


def by_scene(folder: Path, tasks: list[Task]) -> dict[Path, list[Task]]:
    scenes: dict[Path, list[Task]] = {}
    for task in tasks:
        scenes.setdefault(folder / task.scene, []).append(task)
    for path in scenes:
        if not path.is_file():
            raise InputError(f"{path}: no such scene. Give the folder that the episodes' scene_id starts from.")
    return scenes


def open_scene(path: Path, tasks: list[Task]) -> tuple[Caster, Surface]:
    caster = Caster(load_glb(path, np.eye(4), MAX_EXTENT_M))
    points, starts = np.concatenate([task.reference for task in tasks]), np.array([task.start for task in tasks])
    surface = Surface(caster, points.min(0) - MARGIN_M, points.max(0) + MARGIN_M)
    if not len(surface.spots) or np.median(np.linalg.norm(surface.nearest(starts) - starts, axis=1)) > START_SLACK_M:
        raise InputError(
            f"{path}: the episodes do not start on its floor. It must have Z up, as Matterport's files do."
        )
    return caster, surface
