"""What a splat is fitted by: colour, sensor depth, cover, flatness, and agreement of normals with depth."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scan_mapping.splat.gaussians import LOG_SCALES, Gaussians
from scan_mapping.splat.rasterise import rasterise
from vln_common.camera import Camera

DEPTH_WEIGHT, FLATNESS_WEIGHT, NORMAL_WEIGHT, COVER_WEIGHT = 0.5, 100.0, 0.015, 0.05
NOISE = 0.1
"""Colour errors below this are squared, so that they average out. Larger ones are a passer-by, or a wrong pose."""


class Drawn(NamedTuple):
    rgb: Tensor
    normal: Tensor
    """(3, H, W) in the camera's frame, away from it, and not quite of unit length."""
    depth_m: Tensor
    alpha: Tensor
    rays: Tensor
    means: Tensor
    """As the rasteriser had them. Their gradient is that of moving each Gaussian's picture."""


def draw(gaussians: Gaussians, camera: Camera, world_from_camera: np.ndarray) -> Drawn:
    means, covariances, opacities, colours, normals = gaussians.activated()
    if gaussians.has_sheen:
        colours = colours + gaussians.sheen(world_from_camera[:3, 3])
    pose, rays = means.new_tensor(world_from_camera), means.new_tensor(camera.rays()).permute(2, 0, 1).contiguous()
    # Blending each disc's plane, and meeting it with the ray, gives a depth that is true at grazing angles too.
    offsets = ((means - pose[:3, 3]) * normals).sum(1, keepdim=True)
    planes = torch.cat([normals @ pose[:3, :3], offsets], 1) * offsets.sign()
    placed = means.view_as(means)
    image = rasterise(placed, covariances, opacities, torch.cat([colours, planes], 1), camera, world_from_camera[None])
    rgb, normal, (offset,), _, (alpha,) = image[0].permute(2, 0, 1).contiguous().split([3, 3, 1, 1, 1])
    return Drawn(
        rgb / alpha.clamp(min=0.05), normal, offset / (normal * rays).sum(0).clamp(min=0.05), alpha, rays, placed
    )


def single_view_loss(gaussians: Gaussians, drawn: Drawn, real: Tensor, depth_m: Tensor, exposure: Tensor) -> Tensor:
    covered = (drawn.alpha > 0.3).float()
    measured = covered * (depth_m > 0)
    colour = (
        functional.smooth_l1_loss(drawn.rgb * exposure[:, None, None], real, reduction="none", beta=NOISE) * covered
    ).mean()
    # Sensor noise grows with range, and an error beyond 0.2 m is an edge or a passer-by.
    depth = ((drawn.depth_m - depth_m).abs().clamp(max=0.2) * measured / depth_m.clamp(min=1) ** 2).mean()
    cover = ((1 - drawn.alpha) * measured).mean()
    flatness = gaussians.table[LOG_SCALES][2].exp().mean()

    points = drawn.rays * drawn.depth_m
    across, down = points[:, 1:-1, 2:] - points[:, 1:-1, :-2], points[:, 2:, 1:-1] - points[:, :-2, 1:-1]
    from_depth = unit(torch.linalg.cross(across, down, dim=0))
    smooth = -functional.max_pool2d(-measured[None], 3, 1)[0] * (across[2].abs() + down[2].abs() < 0.3)
    agreement = ((1 - (from_depth * unit(drawn.normal[:, 1:-1, 1:-1])).sum(0)) * smooth).mean()
    return colour + DEPTH_WEIGHT * depth + COVER_WEIGHT * cover + FLATNESS_WEIGHT * flatness + NORMAL_WEIGHT * agreement


def unit(vectors: Tensor) -> Tensor:
    return vectors * (vectors.square().sum(0) + 1e-12).rsqrt()
