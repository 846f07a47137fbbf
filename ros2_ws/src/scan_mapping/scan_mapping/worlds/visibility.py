"""Which triangle each pixel sees: what casting its ray gives, found several times faster with a depth buffer."""

import heapq
import math
from typing import NamedTuple

import numpy as np
from numba import njit, prange
from scipy.spatial import KDTree

from vln_common.camera import Camera

CLUSTER = 32
NEAR_M, SEAM_PX = 1e-4, 1e-6
TIE = 1e-12
"""Of two triangles in one plane, the later is this much nearer for each index, so that every view shows the same."""


class Clusters(NamedTuple):
    """Runs of neighbouring triangles, which are out of view or hidden together."""

    triangles: np.ndarray
    order: np.ndarray
    """Each triangle's index in the mesh."""
    centres: np.ndarray
    halves: np.ndarray
    """Of each run's box."""

    @classmethod
    def of(cls, triangles: np.ndarray) -> "Clusters":
        boxes = np.hstack([triangles.min(1), triangles.max(1)])
        order = KDTree(boxes).indices
        firsts = np.arange(0, len(order), CLUSTER)
        low, high = np.minimum.reduceat(boxes[order, :3], firsts), np.maximum.reduceat(boxes[order, 3:], firsts)
        return cls(triangles[order], order, (high + low) / 2, (high - low) / 2 + 1e-4)

    def seen(self, camera: Camera, world_from_camera: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(B, H, W) each: the depth, or 0 where nothing is, and the triangle."""
        projections = camera.matrix @ np.linalg.inv(world_from_camera.astype(float))[:, :3]
        shape = len(projections), camera.height, camera.width
        depth_m, triangle = np.empty(shape, np.float32), np.zeros(shape, np.int32)
        _draw_views(*self, projections, depth_m, triangle)
        return depth_m, triangle


@njit(cache=True, parallel=True)
def _draw_views(
    triangles: np.ndarray,
    order: np.ndarray,
    centres: np.ndarray,
    halves: np.ndarray,
    projections: np.ndarray,
    depth_m: np.ndarray,
    triangle: np.ndarray,
) -> None:
    for view in prange(len(projections)):
        _draw_view(triangles, order, centres, halves, projections[view], depth_m[view], triangle[view])


@njit(cache=True, error_model="numpy")
def _draw_view(
    triangles: np.ndarray,
    order: np.ndarray,
    centres: np.ndarray,
    halves: np.ndarray,
    projection: np.ndarray,
    depth_m: np.ndarray,
    triangle: np.ndarray,
) -> None:
    """Clusters are drawn from near to far, unless all of their box on the screen is already nearer."""
    height, width = depth_m.shape
    nearness, boxes, queue = np.zeros((height, width)), np.empty((len(centres), 4), np.int64), [(0.0, 0)][:0]
    for i in range(len(centres)):
        near_m, left, right, top, bottom = _bounds(projection, centres[i], halves[i], width, height)
        if left <= right and top <= bottom:
            boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3] = left, right, top, bottom
            heapq.heappush(queue, (near_m, i))
    while queue:
        near_m, i = heapq.heappop(queue)
        if _shows(nearness, 1 / near_m, boxes[i]):
            for t in range(i * CLUSTER, min((i + 1) * CLUSTER, len(triangles))):
                a, b = _project(projection, triangles[t, 0]), _project(projection, triangles[t, 1])
                _draw(a, b, _project(projection, triangles[t, 2]), order[t], nearness, triangle)
    for row in range(height):
        for column in range(width):
            depth_m[row, column] = 1 / nearness[row, column] if nearness[row, column] > 0 else 0.0


Point = tuple[float, float, float]
"""A pixel's column and row, each times the depth, and the depth."""


@njit(inline="always")
def _project(p: np.ndarray, point: np.ndarray) -> Point:
    x, y, z = point[0], point[1], point[2]
    return (
        p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3],
        p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3],
        p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3],
    )


@njit(error_model="numpy")
def _bounds(p: np.ndarray, centre: np.ndarray, half: np.ndarray, width: int, height: int) -> tuple:
    """A box's least depth, and the columns and rows that it may cover."""
    x, y, z = _project(p, centre)
    reach_z = abs(p[2, 0]) * half[0] + abs(p[2, 1]) * half[1] + abs(p[2, 2]) * half[2]
    near, far = max(z - reach_z, NEAR_M), z + reach_z
    if far < NEAR_M:
        return near, 1, 0, 1, 0
    left, right = _spread(p, 0, x, z, half, near, far, width)
    top, bottom = _spread(p, 1, y, z, half, near, far, height)
    return near, left, right, top, bottom


@njit(error_model="numpy")
def _spread(
    p: np.ndarray, axis: int, at: float, z: float, half: np.ndarray, near: float, far: float, size: int
) -> tuple:
    """Measured from the pixel that is nearest to the box's centre, which keeps the bound tight."""
    middle = min(max(at / max(z, NEAR_M), 0.0), size)
    reach = 0.0
    for k in range(3):
        reach += abs(p[axis, k] - middle * p[2, k]) * half[k]
    low, high = at - middle * z - reach, at - middle * z + reach
    return _pixels(middle + min(low / near, low / far), middle + max(high / near, high / far), size)


@njit(inline="always")
def _pixels(low: float, high: float, size: int) -> tuple[int, int]:
    """The first and last whole numbers of a range that lie in the image."""
    return math.ceil(min(max(low - SEAM_PX, 0.0), size)), math.floor(max(min(high + SEAM_PX, size - 1.0), -1.0))


@njit
def _shows(nearness: np.ndarray, nearest: float, box: np.ndarray) -> bool:
    for row in range(box[2], box[3] + 1):
        for column in range(box[0], box[1] + 1):
            if nearness[row, column] < nearest:
                return True
    return False


@njit(inline="always")
def _edge(a: Point, b: Point) -> Point:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@njit(inline="always", error_model="numpy")
def _draw(a: Point, b: Point, c: Point, index: int, nearness: np.ndarray, triangle: np.ndarray) -> None:
    """In homogeneous coordinates, so that a triangle which reaches behind the camera needs no clipping."""
    height, width = nearness.shape
    left, right, top, bottom = 0, width - 1, 0, height - 1
    if min(a[2], b[2], c[2]) > NEAR_M:
        i, j, k = 1 / a[2], 1 / b[2], 1 / c[2]
        left, right = _pixels(min(a[0] * i, b[0] * j, c[0] * k), max(a[0] * i, b[0] * j, c[0] * k), width)
        top, bottom = _pixels(min(a[1] * i, b[1] * j, c[1] * k), max(a[1] * i, b[1] * j, c[1] * k), height)
    if left <= right and top <= bottom and max(a[2], b[2], c[2]) > NEAR_M:
        e, f, g = _edge(b, c), _edge(c, a), _edge(a, b)
        volume = e[0] * a[0] + e[1] * a[1] + e[2] * a[2]
        scale = (1 + TIE * index) / volume if abs(volume) > 1e-12 else 0.0
        slope = (e[0] + f[0] + g[0]) * scale
        for row in range(top, bottom + 1):
            low, high, base = float(left), float(right), 0.0
            for edge in (e, f, g):
                step, start = edge[0] * scale, (edge[1] * row + edge[2]) * scale
                base += start
                if step > 0:
                    low = max(low, -start / step)
                elif step < 0:
                    high = min(high, -start / step)
                elif start < 0:
                    high = -1.0
            first, last = _pixels(low, high, width)
            for column in range(np.uint64(first), np.uint64(last + 1)):
                if base + slope * column > nearness[row, column]:
                    nearness[row, column], triangle[row, column] = base + slope * column, index
