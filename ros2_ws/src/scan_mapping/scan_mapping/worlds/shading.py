"""Lamps with soft shadows, baked into a volume, and the colour of what each pixel sees."""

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
    """(6, X, Y, Z, 3): the light on a surface that faces -x, +x, -y, +y, -z or +z."""
    sky: np.ndarray
    """The colour where a ray meets nothing."""


UNLIT = Light(np.ones((6, 2, 2, 2, 3), np.float32), np.zeros(3))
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
    return Light(light.swapaxes(0, 1).reshape(6, *shape, 3).copy(), 400 * lighting.ambient)


def facets(triangles: np.ndarray) -> np.ndarray:
    """(T, 4, 3): a triangle's first corner, its normal, and the gradients of the other two corners' weights."""
    first, (u, v) = triangles[:, 0], (triangles[:, 1:] - triangles[:, :1]).astype(float).swapaxes(0, 1)
    normal = np.cross(u, v)
    area = np.linalg.norm(normal, axis=1, keepdims=True).clip(1e-20)
    normal /= area
    return np.stack([first, normal, np.cross(v, normal) / area, np.cross(normal, u) / area], 1).astype(np.float32)


@njit(cache=True, parallel=True, fastmath=True)
def shade(
    rays: np.ndarray,
    poses: np.ndarray,
    depth: np.ndarray,
    triangle: np.ndarray,
    facet: np.ndarray,
    colours: np.ndarray,
    uvs: np.ndarray,
    textures: np.ndarray,
    texels: np.ndarray,
    light: np.ndarray,
    low: np.ndarray,
    sky: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`, (B, H, W, 3) uint8. `depth` is 0 for a miss, and `textures` has a row for each triangle."""
    for line in prange(depth.shape[0] * depth.shape[1]):
        view, row = np.int64(line) // depth.shape[1], np.int64(line) % depth.shape[1]
        p = poses[view]
        for column in range(depth.shape[2]):
            z, t = depth[view, row, column], np.uint32(triangle[view, row, column])
            if z == 0:
                for c in range(3):
                    out[view, row, column, c] = min(255.0, sky[c])
                continue
            right, down = rays[row, column, 0], rays[row, column, 1]
            dx = p[0, 0] * right + p[0, 1] * down + p[0, 2]
            dy = p[1, 0] * right + p[1, 1] * down + p[1, 2]
            dz = p[2, 0] * right + p[2, 1] * down + p[2, 2]
            x, y, z = p[0, 3] + z * dx, p[1, 3] + z * dy, p[2, 3] + z * dz
            nx, ny, nz = facet[t, 1, 0], facet[t, 1, 1], facet[t, 1, 2]
            if nx * dx + ny * dy + nz * dz > 0:
                nx, ny, nz = -nx, -ny, -nz
            red, green, blue = _lit(light, x - low[0], y - low[1], z - low[2], nx, ny, nz)
            x, y, z = x - facet[t, 0, 0], y - facet[t, 0, 1], z - facet[t, 0, 2]
            b1 = x * facet[t, 2, 0] + y * facet[t, 2, 1] + z * facet[t, 2, 2]
            b2 = x * facet[t, 3, 0] + y * facet[t, 3, 1] + z * facet[t, 3, 2]
            b0 = 1 - b1 - b2
            first, width, height = textures[t, 0], textures[t, 1], textures[t, 2]
            u = b0 * uvs[t, 0, 0] + b1 * uvs[t, 1, 0] + b2 * uvs[t, 2, 0]
            v = -(b0 * uvs[t, 0, 1] + b1 * uvs[t, 1, 1] + b2 * uvs[t, 2, 1])
            across = max(0, min(int((u - np.floor(u)) * width), width - 1))
            texel = np.uint64(first + max(0, min(int((v - np.floor(v)) * height), height - 1)) * width + across)
            for c in range(3):
                tint = b0 * colours[t, 0, c] + b1 * colours[t, 1, c] + b2 * colours[t, 2, c]
                level = red if c == 0 else green if c == 1 else blue
                out[view, row, column, c] = min(255.0, max(0.0, texels[texel, c] * tint * level + 0.5))


@njit(fastmath=True, forceinline=True)
def _lit(light: np.ndarray, x: float, y: float, z: float, nx: float, ny: float, nz: float) -> tuple:
    """Light is read one voxel off the surface, where the surface's own inside does not darken it."""
    x = min(max(x / VOXEL_M + nx, 0.0), light.shape[1] - 1.001)
    y = min(max(y / VOXEL_M + ny, 0.0), light.shape[2] - 1.001)
    z = min(max(z / VOXEL_M + nz, 0.0), light.shape[3] - 1.001)
    i, j, k = np.uint32(x), np.uint32(y), np.uint32(z)
    u, v, w = np.float32(x - i), np.float32(y - j), np.float32(z - k)
    red = green = blue = np.float32(0)
    for axis in range(3):
        n = nx if axis == 0 else ny if axis == 1 else nz
        if n * n > 1e-4:
            face = np.uint32(2 * axis + (n > 0))
            red += n * n * _between(light, face, i, j, k, 0, u, v, w)
            green += n * n * _between(light, face, i, j, k, 1, u, v, w)
            blue += n * n * _between(light, face, i, j, k, 2, u, v, w)
    return red, green, blue


@njit(fastmath=True, forceinline=True)
def _between(light: np.ndarray, face: int, i: int, j: int, k: int, c: int, u: float, v: float, w: float) -> float:
    def along(a: int, b: int) -> float:
        below = light[face, i + a, j + b, k, c]
        return below + w * (light[face, i + a, j + b, k + 1, c] - below)

    near, far = along(0, 0) + v * (along(0, 1) - along(0, 0)), along(1, 0) + v * (along(1, 1) - along(1, 0))
    return near + u * (far - near)
