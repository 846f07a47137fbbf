"""Numba kernels that take Gaussians to the image plane and sort them into tiles, and their gradient.

A `view` is the top three rows of camera_from_world; a `lens` is width, height, fx, fy, cx, cy. All floats are 32-bit.
"""

import math

import numpy as np
from numba import njit

F = np.float32
TILE = 8
NEAR_M = F(0.05)
BLUR_PX2 = F(0.3)
MIN_ALPHA = F(1 / 255)
MAX_ALPHA = F(0.999)
FRUSTUM_MARGIN = F(0.15)
"""Of the image's size. Beyond it, a Gaussian's shape is taken as at the margin, where the linearisation still holds."""

kernel = njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
inline = njit(inline="always", fastmath=True, error_model="numpy")
Vector = tuple[float, float, float]


@inline
def _row(matrix: np.ndarray, row: int) -> Vector:
    return matrix[row, 0], matrix[row, 1], matrix[row, 2]


@inline
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _mix(s: float, a: Vector, t: float, b: Vector) -> Vector:
    return s * a[0] + t * b[0], s * a[1] + t * b[1], s * a[2] + t * b[2]


@inline
def _in_camera(view: np.ndarray, point: Vector) -> Vector:
    x, y, z = _dot(_row(view, 0), point), _dot(_row(view, 1), point), _dot(_row(view, 2), point)
    return x + view[0, 3], y + view[1, 3], z + view[2, 3]


@inline
def _pixel_gradient(view: np.ndarray, lens: np.ndarray, axis: int, slope: float, z: float) -> tuple[Vector, float]:
    """How one pixel coordinate changes with world position, and the clamped x/z or y/z at which that is taken."""
    size, focal, centre = lens[axis], lens[2 + axis], lens[4 + axis] + F(0.5)
    low, high = (-FRUSTUM_MARGIN * size - centre) / focal, ((F(1) + FRUSTUM_MARGIN) * size - centre) / focal
    slope = min(max(slope, low), high)
    return _mix(focal / z, _row(view, axis), -focal * slope / z, _row(view, 2)), slope


@inline
def _times(covariances: np.ndarray, i: int, v: Vector) -> Vector:
    xx, xy, xz = covariances[i, 0], covariances[i, 1], covariances[i, 2]
    yy, yz, zz = covariances[i, 3], covariances[i, 4], covariances[i, 5]
    return _dot((xx, xy, xz), v), _dot((xy, yy, yz), v), _dot((xz, yz, zz), v)


@kernel
def arrange(
    means: np.ndarray, covariances: np.ndarray, opacities: np.ndarray, view: np.ndarray, lens: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Project (N, 3) means and (N, 6) upper triangles of covariances.

    Gives the M Gaussians in view: their indices, and rows (M, 7) of u, v, inverse 2D covariance (3), opacity and depth.
    Then `starts` and `members`: tile t blends the rows `members[starts[t] : starts[t + 1]]`, nearest first.
    """
    width, height, fx, fy, cx, cy = lens[0], lens[1], lens[2], lens[3], lens[4], lens[5]
    across, down = (int(width) + TILE - 1) // TILE, (int(height) + TILE - 1) // TILE
    ids, splats = np.empty(len(means), np.int32), np.empty((len(means), 7), F)
    boxes, starts = np.empty((len(means), 4), np.int16), np.zeros(across * down + 1, np.int64)
    slope_x = (max(abs(cx), abs(width - cx)) + F(3)) / fx
    slope_y = (max(abs(cy), abs(height - cy)) + F(3)) / fy
    widest = F(11.1) * (F(1.3) + F(1.3) * max(slope_x, slope_y)) ** 2
    count = 0
    for i in range(len(means)):
        x, y, z = _in_camera(view, _row(means, i))
        outside = max(abs(x) - slope_x * z, abs(y) - slope_y * z, F(0))
        trace = covariances[i, 0] + covariances[i, 3] + covariances[i, 5]
        if (z < NEAR_M) | (outside * outside > widest * trace) | (opacities[i] < MIN_ALPHA):
            continue
        du, _ = _pixel_gradient(view, lens, 0, x / z, z)
        dv, _ = _pixel_gradient(view, lens, 1, y / z, z)
        spread_u = _times(covariances, i, du)
        a, b, c = _dot(du, spread_u) + BLUR_PX2, _dot(dv, spread_u), _dot(dv, _times(covariances, i, dv)) + BLUR_PX2
        u, v, determinant = fx * x / z + cx, fy * y / z + cy, a * c - b * b
        reach2 = F(2) * math.log(opacities[i] / MIN_ALPHA)
        reach_u, reach_v = math.sqrt(reach2 * a), math.sqrt(reach2 * c)
        left, right = np.ceil(max(u - reach_u, F(0))), np.floor(min(u + reach_u, width - F(1)))
        top, bottom = np.ceil(max(v - reach_v, F(0))), np.floor(min(v + reach_v, height - F(1)))
        if not (left <= right and top <= bottom and determinant > 0):
            continue
        box = int(left) // TILE, int(right) // TILE + 1, int(top) // TILE, int(bottom) // TILE + 1
        for k, value in enumerate((u, v, c / determinant, -b / determinant, a / determinant, opacities[i], z)):
            splats[count, k] = value
        for k in range(4):
            boxes[count, k] = box[k]
        for row in range(box[2], box[3]):
            for column in range(box[0], box[1]):
                starts[row * across + column + 1] += 1
        ids[count] = i
        count += 1

    starts = np.cumsum(starts)
    members, filled = np.empty(starts[-1], np.int32), starts.copy()
    for m in _radix_order(splats[:count, 6].copy().view(np.uint32)):
        for row in range(boxes[m, 2], boxes[m, 3]):
            for tile in range(row * across + boxes[m, 0], row * across + boxes[m, 1]):
                members[filled[tile]] = m
                filled[tile] += 1
    return ids[:count], splats[:count], starts, members


@kernel
def _radix_order(keys: np.ndarray) -> np.ndarray:
    """A stable argsort. Positive floats sort as their bits do, and this is several times faster than numba's own."""
    order, spare = np.arange(len(keys), dtype=np.int32), np.empty(len(keys), np.int32)
    for shift in (0, 11, 22):
        slots = np.zeros(2049, np.int64)
        for key in keys:
            slots[(key >> shift & 2047) + 1] += 1
        slots = np.cumsum(slots)
        for i in order:
            digit = keys[i] >> shift & 2047
            spare[slots[digit]] = i
            slots[digit] += 1
        order, spare = spare, order
    return order


@kernel
def arrange_backward(
    means: np.ndarray,
    covariances: np.ndarray,
    view: np.ndarray,
    lens: np.ndarray,
    ids: np.ndarray,
    splats: np.ndarray,
    d_splats: np.ndarray,
    d_means: np.ndarray,
    d_covariances: np.ndarray,
    d_opacities: np.ndarray,
) -> None:
    """Add to the last three arrays the gradient that `d_splats` implies."""
    forward = _row(view, 2)
    for m, i in enumerate(ids):
        x, y, z = _in_camera(view, _row(means, i))
        du, slope_x = _pixel_gradient(view, lens, 0, x / z, z)
        dv, slope_y = _pixel_gradient(view, lens, 1, y / z, z)
        # From the inverse covariance Q to the covariance: -Q dQ Q.
        p, q, r = splats[m, 2], splats[m, 3], splats[m, 4]
        dp, dq, dr = d_splats[m, 2], d_splats[m, 3], d_splats[m, 4]
        da, dc = -(p * p * dp + p * q * dq + q * q * dr), -(q * q * dp + q * r * dq + r * r * dr)
        half_db = -(p * q * dp + F(0.5) * (p * r + q * q) * dq + q * r * dr)
        pull_u, pull_v = _mix(da, du, half_db, dv), _mix(half_db, du, dc, dv)
        k = 0
        for row in range(3):
            for column in range(row, 3):
                d_covariances[i, k] += F(1 + (row != column)) * (du[row] * pull_u[column] + dv[row] * pull_v[column])
                k += 1
        half_d_du, half_d_dv = _times(covariances, i, pull_u), _times(covariances, i, pull_v)
        d_x = lens[2] * (d_splats[m, 0] - F(2 * (abs(slope_x - x / z) < 1e-5)) * _dot(half_d_du, forward) / z) / z
        d_y = lens[3] * (d_splats[m, 1] - F(2 * (abs(slope_y - y / z) < 1e-5)) * _dot(half_d_dv, forward) / z) / z
        d_z = d_splats[m, 6] - (d_x * x + d_y * y + F(2) * (_dot(half_d_du, du) + _dot(half_d_dv, dv))) / z
        for k in range(3):
            d_means[i, k] += d_x * view[0, k] + d_y * view[1, k] + d_z * view[2, k]
        d_opacities[i] += d_splats[m, 5]
