"""Numba kernels that blend sorted Gaussians, tile by tile, and their gradient.

Every inner loop runs over all 64 pixels of a tile with no branch, so that it compiles to vector instructions.
An image has the features' channels, then depth, then alpha; all are weighted by alpha.
"""

import numpy as np
from numba import njit, prange

from scan_mapping.splat.projection import MAX_ALPHA, MIN_ALPHA, TILE, F, arrange, inline, kernel

PIXELS = TILE * TILE
OPAQUE = F(1e-4)
"""A tile is finished once no pixel lets more light through than this."""

parallel_kernel = njit(cache=True, fastmath=True, error_model="numpy", parallel=True)


@inline
def _alpha(dx: float, dy: float, p: float, q: float, r: float, opacity: float) -> float:
    # exp(-power), as the 16th power of a Taylor series: good to 1e-5, and a call to exp would not vectorise.
    t = min(F(0.5) * (p * dx * dx + r * dy * dy) + q * dx * dy, F(6)) * F(-1 / 16)
    e = F(1) + t * (F(1) + t * (F(1 / 2) + t * (F(1 / 6) + t * (F(1 / 24) + t * (F(1 / 120) + t * F(1 / 720))))))
    e *= e
    e *= e
    e *= e
    alpha = min(opacity * e * e, MAX_ALPHA)
    return alpha if alpha >= MIN_ALPHA else F(0)  # type: ignore[return-value]


@inline
def _corner(tile: int, width: int) -> tuple[int, int]:
    across = (width + TILE - 1) // TILE
    return tile % across * TILE, tile // across * TILE


@inline
def _splat(splats: np.ndarray, m: int, left: int, top: int) -> tuple[float, float, float, float, float, float]:
    """A row of `splats`, with its centre measured from the tile's corner."""
    return splats[m, 0] - F(left), splats[m, 1] - F(top), splats[m, 2], splats[m, 3], splats[m, 4], splats[m, 5]


@inline
def _finished(light: np.ndarray, step: int) -> bool:
    if step % 8 != 7:
        return False
    lit = np.int32(0)
    for k in range(PIXELS):
        lit += np.int32(light[k] > OPAQUE)
    return bool(lit == 0)


@kernel
def _blend_tile(
    tile: int, ids: np.ndarray, splats: np.ndarray, members: np.ndarray, features: np.ndarray, image: np.ndarray
) -> None:
    channels = features.shape[1]
    left, top = _corner(tile, image.shape[1])
    light, weight, total = np.ones(PIXELS, F), np.empty(PIXELS, F), np.zeros((channels + 1, PIXELS), F)
    for step, m in enumerate(members):
        u, v, p, q, r, opacity = _splat(splats, m, left, top)
        for k in range(PIXELS):
            weight[k] = light[k] * _alpha(F(np.int32(k & 7)) - u, F(np.int32(k >> 3)) - v, p, q, r, opacity)
            light[k] -= weight[k]
        for c in range(channels + 1):
            value = features[ids[m], c] if c < channels else splats[m, 6]
            for k in range(PIXELS):
                total[c, k] += weight[k] * value
        if _finished(light, step):
            break
    for y in range(min(TILE, image.shape[0] - top)):
        for x in range(min(TILE, image.shape[1] - left)):
            for c in range(channels + 1):
                image[top + y, left + x, c] = total[c, y * TILE + x]
            image[top + y, left + x, channels + 1] = F(1) - light[y * TILE + x]


@parallel_kernel
def blend(
    ids: np.ndarray,
    splats: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    features: np.ndarray,
    image: np.ndarray,
) -> None:
    """Fill one image from what `arrange` gave, with the threads sharing its tiles."""
    for tile in prange(len(starts) - 1):
        _blend_tile(np.int64(tile), ids, splats, members[starts[tile] : starts[tile + 1]], features, image)


@parallel_kernel
def render_views(
    means: np.ndarray,
    covariances: np.ndarray,
    opacities: np.ndarray,
    features: np.ndarray,
    views: np.ndarray,
    lens: np.ndarray,
    images: np.ndarray,
) -> None:
    """Fill many images, with the threads sharing the views, and keep nothing for a gradient."""
    for b in prange(len(views)):
        ids, splats, starts, members = arrange(means, covariances, opacities, views[b], lens)
        for tile in range(len(starts) - 1):
            _blend_tile(tile, ids, splats, members[starts[tile] : starts[tile + 1]], features, images[b])


@kernel
def _tile_backward(
    tile: int,
    ids: np.ndarray,
    splats: np.ndarray,
    members: np.ndarray,
    features: np.ndarray,
    image: np.ndarray,
    d_image: np.ndarray,
    out: np.ndarray,
) -> None:
    """Front to back again: `behind` is the part of the loss that the Gaussians not yet met account for."""
    channels = features.shape[1]
    left, top = _corner(tile, image.shape[1])
    light, behind, pull = np.ones(PIXELS, F), np.zeros(PIXELS, F), np.zeros((channels + 2, PIXELS), F)
    alpha, own = np.empty(PIXELS, F), np.empty(PIXELS, F)
    for y in range(min(TILE, image.shape[0] - top)):
        for x in range(min(TILE, image.shape[1] - left)):
            for c in range(channels + 2):
                pull[c, y * TILE + x] = d_image[top + y, left + x, c]
                behind[y * TILE + x] += d_image[top + y, left + x, c] * image[top + y, left + x, c]
    for step, m in enumerate(members):
        u, v, p, q, r, opacity = _splat(splats, m, left, top)
        for k in range(PIXELS):
            alpha[k] = _alpha(F(np.int32(k & 7)) - u, F(np.int32(k >> 3)) - v, p, q, r, opacity)
            own[k] = pull[channels + 1, k]
        for c in range(channels + 1):
            value, d_value = features[ids[m], c] if c < channels else splats[m, 6], F(0)
            for k in range(PIXELS):
                own[k] += pull[c, k] * value
                d_value += pull[c, k] * alpha[k] * light[k]
            out[step, 7 + c if c < channels else 6] = d_value
        s = sx = sy = sxx = sxy = syy = F(0)
        for k in range(PIXELS):
            weight = alpha[k] * light[k]
            behind[k] -= weight * own[k]
            light[k] -= weight
            d_log_alpha = weight * own[k] - behind[k] * alpha[k] / (F(1) - alpha[k])
            d_log_alpha = d_log_alpha if alpha[k] < MAX_ALPHA else F(0)
            dx, dy = F(np.int32(k & 7)) - u, F(np.int32(k >> 3)) - v
            s += d_log_alpha
            sx += d_log_alpha * dx
            sy += d_log_alpha * dy
            sxx += d_log_alpha * dx * dx
            sxy += d_log_alpha * dx * dy
            syy += d_log_alpha * dy * dy
        for c, value in enumerate((p * sx + q * sy, q * sx + r * sy, F(-0.5) * sxx, -sxy, F(-0.5) * syy, s / opacity)):
            out[step, c] = value
        if _finished(light, step):
            break


@parallel_kernel
def blend_backward(
    ids: np.ndarray,
    splats: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    features: np.ndarray,
    image: np.ndarray,
    d_image: np.ndarray,
) -> np.ndarray:
    """(M, 7 + channels): the gradient of each row of `splats`, then of its features."""
    # A row for each Gaussian in each tile keeps the threads apart, and the sum in a fixed order.
    shares = np.zeros((len(members), 7 + features.shape[1]), F)
    for tile in prange(len(starts) - 1):
        a, b = starts[tile], starts[tile + 1]
        _tile_backward(np.int64(tile), ids, splats, members[a:b], features, image, d_image, shares[a:b])
    total = np.zeros((len(splats), shares.shape[1]), F)
    for row in range(len(members)):
        for c in range(shares.shape[1]):
            total[members[row], c] += shares[row, c]
    return total
