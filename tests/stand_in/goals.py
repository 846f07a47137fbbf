"""A run's episodes, carried into the mesh that was scanned."""

import numpy as np

from scan2nav.episodes.episode import read_episodes
from scan2nav.evaluation.reality import moved_episodes, planar_transform, true_goals
from scan2nav.run import Run
from vln_common.robot import Robot


def episodes_in(world, folder, split="test"):
    """The episodes, and the goals by name."""
    run = Run(folder)
    offset = planar_transform(np.linalg.inv(run.scene.info().map_from_capture))
    goals = true_goals(world, Robot(), run.scene.places(), offset)
    return moved_episodes(offset, read_episodes(run.episodes[split])), goals
