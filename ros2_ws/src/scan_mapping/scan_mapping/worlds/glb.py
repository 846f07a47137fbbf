"""A GLB file as flat arrays of triangles, with Z up."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh

from vln_common.camera import transform
from vln_common.errors import InputError

WORLD_FROM_GLTF = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
MAX_EXTENT_M = 100.0


@dataclass(frozen=True)
class Mesh:
    triangles: np.ndarray
    """(T, 3 corners, 3)."""
    colours: np.ndarray
    """(T, 3 corners, 3): what the texture is multiplied by."""
    uvs: np.ndarray
    """(T, 3 corners, 2), with v = 0 at the texture's bottom."""
    node: np.ndarray
    """(T,): an index into `names` and `textures`."""
    names: list[str]
    kinds: dict[int, str]
    """What some nodes are ("sofa"), from `kind` in their mesh's extras. For judging only."""
    textures: np.ndarray
    """(nodes, 3): each texture's first texel, width and height."""
    texels: np.ndarray
    """(N, 3) uint8: every texture, row by row."""


def load_glb(path: Path, world_from_file: np.ndarray = WORLD_FROM_GLTF, max_extent_m: float = MAX_EXTENT_M) -> Mesh:
    try:
        scene = trimesh.load_scene(path, file_type="glb", process=False)
    except Exception as error:  # trimesh passes on whatever its parsers raise.
        raise InputError(f"{path}: not a readable GLB file ({error}). Export it again as binary glTF.") from error
    triangles, colours, uvs, nodes, textures = [], [], [], [], []
    names: list[str] = []
    kinds = {}
    texels, known = [np.full((1, 3), 255, np.uint8)], {id(None): (0, 1, 1)}
    for name in sorted(scene.graph.nodes_geometry):
        gltf_from_node, key = scene.graph[name]
        part = scene.geometry[key]
        if not isinstance(part, trimesh.Trimesh):
            continue
        material = getattr(part.visual, "material", None)
        image, uv = getattr(material, "baseColorTexture", None), getattr(part.visual, "uv", None)
        if id(image) not in known:
            pixels = np.asarray(image.convert("RGB"))  # type: ignore[union-attr]
            known[id(image)] = (sum(map(len, texels)), pixels.shape[1], pixels.shape[0])
            texels.append(pixels.reshape(-1, 3))
        factor = part.visual.vertex_colors if material is None else material.baseColorFactor
        linear = np.broadcast_to(255 if factor is None else factor, (len(part.vertices), 4))[:, :3] / 255
        colours.append((linear ** (1 / 2.2))[part.faces])  # glTF's factors are linear, and its textures sRGB.
        uvs.append((np.zeros((len(part.vertices), 2)) if uv is None else uv)[part.faces])
        triangles.append(transform(world_from_file @ gltf_from_node, part.triangles))
        nodes.append(np.full(len(part.faces), len(names)))
        textures.append(known[id(image)])
        if "kind" in part.metadata:
            kinds[len(names)] = str(part.metadata["kind"])
        names.append(name)
    if not names:
        raise InputError(f"{path}: holds no triangles. Export the building's meshes into it.")
    corners, tints, coordinates = (np.concatenate(a).astype(np.float32) for a in (triangles, colours, uvs))
    if not np.ptp(corners, axis=(0, 1)).max() <= max_extent_m:
        raise InputError(f"{path}: spans more than {max_extent_m:.0f} m. Export it in metres.")
    node = np.concatenate(nodes)
    return Mesh(corners, tints, coordinates, node, names, kinds, np.array(textures), np.concatenate(texels))
