"""Carry a run's episodes into the mesh that was scanned. Distances and contact then come from the mesh alone."""

import re
from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage

from scan2nav.episodes.episode import Episode
from scan2nav.episodes.goals import Goal
from scan_mapping.places import Place
from scan_mapping.worlds.mesh import MeshWorld
from vln_common.planar import compose
from vln_common.robot import Robot

SLACK_M = 0.12
OBJECT_HEIGHTS_M = (0.1, 1.0)
"""An object reaches above the first and below the second: it is neither a rug nor something that hangs."""


def planar_transform(target_from_source: np.ndarray) -> np.ndarray:
    """The x, y and yaw of a 4x4 transform between two frames that both have Z up."""
    return np.append(target_from_source[:2, 3], np.arctan2(target_from_source[1, 0], target_from_source[0, 0]))


def moved_points(offset: np.ndarray, points: np.ndarray) -> np.ndarray:
    return compose(offset, np.insert(points[:, :2], 2, 0.0, 1))[:, :2]


def moved_episodes(offset: np.ndarray, episodes: list[Episode]) -> list[Episode]:
    return [replace(e, start=compose(offset, e.start), route=moved_points(offset, e.route)) for e in episodes]


def mesh_objects(world: MeshWorld) -> list[tuple[str | None, np.ndarray]]:
    """Each object's kind, if the mesh gives one, and its outline. Nodes `x`, `x_part1`, ... make one object."""
    groups: dict[str, list[int]] = {}
    for node, name in enumerate(world.mesh.names):
        groups.setdefault(re.sub(r"_part\d+$", "", name), []).append(node)
    objects = []
    for nodes in groups.values():
        corners = world.mesh.triangles[np.isin(world.mesh.node, nodes)].reshape(-1, 3)
        if corners[:, 2].max() > OBJECT_HEIGHTS_M[0] and corners[:, 2].min() < OBJECT_HEIGHTS_M[1]:
            objects.append((world.mesh.kinds.get(nodes[0]), _hull(corners)))
    return objects


def true_places(world: MeshWorld) -> list[Place]:
    return [Place(name=kind, outline=outline.tolist()) for kind, outline in mesh_objects(world) if kind]


def true_goals(world: MeshWorld, robot: Robot, places: list[Place], offset: np.ndarray) -> dict[str, Goal]:
    """For each name: the mesh's objects that lie mostly within one of its places, or else the obstacles that do."""
    grid = world.grid
    objects = [(outline, np.flatnonzero(grid.fill([outline]))) for _, outline in mesh_objects(world)]
    outlines: dict[str, list[np.ndarray]] = {place.name: [] for place in places}
    for place in places:
        found = grid.fill([moved_points(offset, np.array(place.outline))])
        near = ndimage.distance_transform_edt(~found) * grid.resolution_m <= SLACK_M
        matches = [outline for outline, cells in objects if near.ravel()[cells].mean() > 0.5]
        if not matches and (found & grid.occupied).any():
            matches = [_hull(grid.centres[found & grid.occupied])]
        outlines[place.name] += matches
    return {name: Goal(grid, world.walls, shapes, robot) for name, shapes in outlines.items()}


def _hull(points: np.ndarray) -> np.ndarray:
    return cv2.convexHull(points[:, :2].astype(np.float32))[:, 0].astype(float)
