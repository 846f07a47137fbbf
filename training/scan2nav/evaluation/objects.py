"""A mesh's own objects, and their true names. For judging only."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from pydantic import BaseModel, Field

from scan_mapping.places import Place
from scan_mapping.worlds.glb import Mesh
from vln_common.errors import InputError
from vln_common.files import read_data

OBJECT_HEIGHTS_M = (0.1, 1.0)


@dataclass(frozen=True)
class MeshObject:
    name: str
    nodes: list[int]
    outline: np.ndarray
    low_m: float
    high_m: float

    @property
    def area_m2(self) -> float:
        return float(cv2.contourArea(self.outline.astype(np.float32)))

    @property
    def stands(self) -> bool:
        """It is neither a rug nor something that hangs."""
        return self.high_m > OBJECT_HEIGHTS_M[0] and self.low_m < OBJECT_HEIGHTS_M[1]


class _Kind(BaseModel):
    nodes: list[str]


class _Names(BaseModel):
    objects: dict[Annotated[str, Field(max_length=60, pattern=r"[^\W_]")], _Kind | list[str]]


def hull(points: np.ndarray) -> np.ndarray:
    return cv2.convexHull(points[:, :2].astype(np.float32))[:, 0].astype(float)


def mesh_objects(mesh: Mesh) -> list[MeshObject]:
    """Nodes `x`, `x_part1`, ... make one object."""
    groups: dict[str, list[int]] = {}
    for node, name in enumerate(mesh.names):
        groups.setdefault(re.sub(r"_part\d+$", "", name), []).append(node)
    by_node = np.split(mesh.triangles, np.searchsorted(mesh.node, np.arange(1, len(mesh.names))))
    objects = []
    for name, nodes in groups.items():
        if len(corners := np.concatenate([by_node[node] for node in nodes]).reshape(-1, 3)):
            objects.append(MeshObject(name, nodes, hull(corners), corners[:, 2].min(), corners[:, 2].max()))
    return objects


def named_objects(mesh: Mesh, names: Path | None = None) -> list[Place]:
    """Named by a file that gives each kind's node prefixes, or else by the mesh's own extras."""
    objects = mesh_objects(mesh)
    if names is None:
        kinds = [(mesh.kinds[o.nodes[0]], o) for o in objects if o.stands and mesh.kinds.get(o.nodes[0])]
    else:
        kinds = [
            (kind.replace("_", " "), thing)
            for kind, entry in read_data(names, _Names).objects.items()
            for thing in objects
            if mesh.names[thing.nodes[0]].startswith(tuple(entry.nodes if isinstance(entry, _Kind) else entry))
        ]
        if not kinds:
            raise InputError(f"{names}: no prefix fits a node of the mesh, such as {mesh.names[0]}. Correct them.")
    return [Place(name=kind, outline=thing.outline.tolist()) for kind, thing in kinds]
