"""Lamps with soft shadows, baked into a volume, and the colour of each ray's hit."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit, prange

VOXEL_M = 0.15
LAMP_REACH_M = 6.0


@dataclass(frozen=True)
class Lighting:
    lamps: np.ndarray
    """(L, 3) positions."""
    powers: np.ndarray
    """(L, 3) red, green and blue."""
    ambient: np.ndarray


class Light(NamedTuple):
    volume: np.ndarray
    """(X, Y, Z, 6, 3): the light on a surface that faces -x, +x, -y, +y, -z or +z."""
    sky: np.ndarray
    """The colour where a ray meets nothing."""


UNLIT = Light(np.ones((2, 2, 2, 6, 3), np.float32), np.zeros(3))
"""For textures that are photographs, and so hold their own light."""


def bake(lighting: Lighting, low: np.ndarray, high: np.ndarray, blocked: Callable[[np.ndarray], np.ndarray]) -> Light:
    """The light from `low` to `high`. `blocked` says which segments (N, 6: start and offset) meet the mesh."""
    shape = np.ceil((high - low) / VOXEL_M).astype(int) + 2
    points = low + np.indices(tuple(shape)).reshape(3, -1).T * VOXEL_M
    faces = np.kron(np.eye(3), [[-1], [1]])
    bounce = np.array([0.85, 0.85, 1.0, 1.0, 1.1, 0.95])
    light = np.tile(bounce[:, None] * lighting.ambient, (len(points), 1, 1)).astype(np.float32)
    for lamp, power in zip(lighting.lamps, lighting.powers, strict=True):
        near = np.flatnonzero(np.linalg.norm(lamp - points, axis=1) < LAMP_REACH_M)
        lit = near[~blocked(np.hstack([points[near], lamp - points[near]]))]
        offset = lamp - points[lit]
        range_m = np.linalg.norm(offset, axis=1, keepdims=True) + 1e-6
        falloff = (1 - range_m / LAMP_REACH_M) / (1 + range_m**2 / 6)
        light[lit] += ((0.2 + 0.8 * (offset / range_m @ faces.T).clip(0)) * falloff)[..., None] * power
    return Light(light.reshape(*shape, 6, 3), 400 * lighting.ambient)


@njit(cache=True, parallel=True, fastmath=True)
def shade(
    rays: np.ndarray,
    depth: np.ndarray,
    triangle: np.ndarray,
    barycentric: np.ndarray,
    normals: np.ndarray,
    colours: np.ndarray,
    uvs: np.ndarray,
    textures: np.ndarray,
    texels: np.ndarray,
    light: np.ndarray,
    low: np.ndarray,
    sky: np.ndarray,
) -> np.ndarray:
    """(N, 3) uint8. `depth` is 0 for a miss, and `textures` has a row for each triangle."""
    out = np.empty((len(rays), 3), np.uint8)
    for i in prange(len(rays)):
        if depth[i] == 0:
            for c in range(3):
                out[i, c] = min(255.0, sky[c])
            continue
        t, b1, b2 = triangle[i], barycentric[i, 0], barycentric[i, 1]
        b0 = 1 - b1 - b2
        nx, ny, nz = normals[i, 0], normals[i, 1], normals[i, 2]
        if nx * rays[i, 3] + ny * rays[i, 4] + nz * rays[i, 5] > 0:
            nx, ny, nz = -nx, -ny, -nz
        # Light is read one voxel off the surface, where the surface's own inside does not darken it.
        x = min(max((rays[i, 0] + depth[i] * rays[i, 3] - low[0]) / VOXEL_M + nx, 0.0), light.shape[0] - 1.001)
        y = min(max((rays[i, 1] + depth[i] * rays[i, 4] - low[1]) / VOXEL_M + ny, 0.0), light.shape[1] - 1.001)
        z = min(max((rays[i, 2] + depth[i] * rays[i, 5] - low[2]) / VOXEL_M + nz, 0.0), light.shape[2] - 1.001)
        red = green = blue = 0.0
        for face, share in ((int(nx > 0), nx * nx), (2 + int(ny > 0), ny * ny), (4 + int(nz > 0), nz * nz)):
            if share > 1e-4:
                for corner in range(8):
                    ix, iy, iz = int(x) + (corner & 1), int(y) + (corner >> 1 & 1), int(z) + (corner >> 2)
                    weight = share * (1 - abs(x - ix)) * (1 - abs(y - iy)) * (1 - abs(z - iz))
                    red += weight * light[ix, iy, iz, face, 0]
                    green += weight * light[ix, iy, iz, face, 1]
                    blue += weight * light[ix, iy, iz, face, 2]
        first, width, height = textures[t, 0], textures[t, 1], textures[t, 2]
        u = b0 * uvs[t, 0, 0] + b1 * uvs[t, 1, 0] + b2 * uvs[t, 2, 0]
        v = -(b0 * uvs[t, 0, 1] + b1 * uvs[t, 1, 1] + b2 * uvs[t, 2, 1])
        column = max(0, min(int((u - math.floor(u)) * width), width - 1))
        row = max(0, min(int((v - math.floor(v)) * height), height - 1))
        for c, level in enumerate((red, green, blue)):
            tint = b0 * colours[t, 0, c] + b1 * colours[t, 1, c] + b2 * colours[t, 2, c]
            out[i, c] = min(255.0, texels[first + row * width + column, c] * tint * level + 0.5)
    return out
