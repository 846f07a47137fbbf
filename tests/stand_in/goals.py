"""A run's episodes, carried into the mesh that was scanned."""

from scan2nav.episodes.stage import episodes_of, site_of
from scan2nav.evaluation.reality import mesh_from_map, moved_episodes, true_goals
from scan2nav.run import Run


def episodes_in(world, folder, split="test"):
    """The episodes, and the goals by label."""
    run = Run(folder)
    site, offset = site_of(run), mesh_from_map(run, world)
    return moved_episodes(offset, episodes_of(run, split, site)), true_goals(world, site.robot, site, offset)
