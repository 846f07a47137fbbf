"""Textured boxes, cylinders and ellipsoids, and their assembly into a glTF scene."""

from dataclasses import dataclass

import numpy as np
import trimesh
from PIL import Image
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from scan2nav.houses.textures import TILE_M
from scan_mapping.worlds.glb import WORLD_FROM_GLTF
from vln_common.camera import transform

Span = tuple[float, float]


@dataclass(frozen=True)
class Part:
    triangles: np.ndarray
    uvs: np.ndarray
    texture: np.ndarray

    def placed(self, x: float, y: float, yaw: float) -> "Part":
        pose = trimesh.transformations.compose_matrix(angles=(0, 0, yaw), translate=(x, y, 0))
        return Part(transform(pose, self.triangles), self.uvs, self.texture)


def _fit(shape: trimesh.Trimesh, x: Span, y: Span, z: Span, texture: np.ndarray, stretch: bool = False) -> Part:
    """Scale a shape to fill the spans, and lay the texture on each face along its nearest axis."""
    low, high = np.sort([x, y, z], 1).T
    unit = (shape.triangles - shape.bounds[0]) / shape.extents
    triangles = low + unit * (high - low)
    across = np.array([[1, 2], [0, 2], [0, 1]])[np.abs(shape.face_normals).argmax(1)]
    return Part(triangles, np.take_along_axis(unit if stretch else triangles / TILE_M, across[:, None], 2), texture)


def box(x: Span, y: Span, z: Span, texture: np.ndarray, stretch: bool = False) -> Part:
    return _fit(trimesh.creation.box(), x, y, z, texture, stretch)


def cylinder(x: Span, y: Span, z: Span, texture: np.ndarray) -> Part:
    return _fit(trimesh.creation.cylinder(1, 1, sections=20), x, y, z, texture)


def blob(x: Span, y: Span, z: Span, texture: np.ndarray, squareness: float = 0.0) -> Part:
    """An ellipsoid, or with `squareness` near 1 a cushion."""
    shape = trimesh.creation.icosphere(3 if squareness else 1)
    shape.vertices = np.sign(shape.vertices) * np.abs(shape.vertices) ** (1 - squareness)
    return _fit(shape, x, y, z, texture)


def add_to_scene(scene: trimesh.Scene, name: str, parts: list[Part], kind: str | None = None) -> None:
    """Add one node for each texture among the parts, named `name`, `name_part1` and so on."""
    groups: dict[int, list[Part]] = {}
    for part in parts:
        groups.setdefault(id(part.texture), []).append(part)
    for number, group in enumerate(groups.values()):
        corners = transform(WORLD_FROM_GLTF.T, np.concatenate([part.triangles for part in group]).reshape(-1, 3))
        material = PBRMaterial(baseColorTexture=Image.fromarray(group[0].texture), metallicFactor=0.0)
        visual = TextureVisuals(np.concatenate([part.uvs for part in group]).reshape(-1, 2), material)
        faces = np.arange(len(corners)).reshape(-1, 3)
        mesh = trimesh.Trimesh(corners, faces, visual=visual, process=False, metadata={"kind": kind} if kind else None)
        node = f"{name}_part{number}" if number else name
        scene.add_geometry(mesh, node_name=node, geom_name=node)
