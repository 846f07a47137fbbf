"""Fit a splat to a capture: colour, sensor depth, flatness, and agreement of normals with depth."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from scan_mapping.captures import Frame
from scan_mapping.fusion import Surface
from scan_mapping.mapping import Survey
from scan_mapping.splat.gaussians import COLOURS, LOG_SCALES, Gaussians
from scan_mapping.splat.rasterise import best_device, rasterise
from vln_common.camera import Camera, transform
from vln_common.progress import track

WIDTH_PX = 160
MAX_FRAMES = 1500
PASSES, MIN_STEPS = 3, 1000
DEPTH_WEIGHT, FLATNESS_WEIGHT, NORMAL_WEIGHT, COVER_WEIGHT = 0.5, 100.0, 0.015, 0.05
LEARNING_RATES = [5e-4] * 3 + [1.2e-2] * 3 + [5e-2] + [1.5e-2] * 3 + [5e-3] * 4
EXPOSURE_RATE = 0.5


@dataclass
class _View:
    camera: Camera
    pose: np.ndarray
    rgb: Tensor
    depth_m: Tensor
    visible: Tensor
    """The Gaussians that this frame can see. A step touches no others, so its cost does not grow with the building."""
    exposure: float = 1.0


def fit_splat(survey: Survey, effort: float = 1.0) -> Gaussians:
    """Start from the fused surface, and take a step for each frame a few times over."""
    device, spacing_m = best_device(), _spacing_m(survey.surface)
    start = Gaussians.on_surface(survey.surface, spacing_m).table
    frames = survey.capture.frames
    frames = frames[:: -(-len(frames) // MAX_FRAMES)]
    means = start[:3].T.contiguous().numpy()
    views = [_view(frame, means, device) for frame in track(frames, "Loading frames")]
    views = [view for view in views if len(view.visible)]
    optimiser = _SparseAdam(start.to(device))
    steps = max(1, round(effort * max(MIN_STEPS, PASSES * len(views))))
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(len(views)) for _ in range(steps // len(views) + 1)])[:steps]
    for step, index in enumerate(track(order, "Fitting the splat")):
        view = views[index]
        table = optimiser.take(view.visible)
        _loss(Gaussians(table), view).backward()
        with torch.no_grad():
            optimiser.step(table, 0.15 ** (step / steps))
            table[COLOURS].clamp_(0, 1)
            # Large Gaussians can fit the scan's views and still smear those from the robot's height.
            table[LOG_SCALES].clamp_(np.log(1e-4), np.log(1.5 * spacing_m))
            optimiser.put(view.visible)
    return Gaussians(optimiser.state[:, : len(start)].T.contiguous().cpu())


def _spacing_m(surface: Surface) -> float:
    """Finer for a small scan, which can afford it."""
    return float(np.clip(0.04 * np.sqrt(len(surface.points) / 300_000), 0.025, 0.04))


def _view(frame: Frame, means: np.ndarray, device: torch.device) -> _View:
    camera, rgb, depth_m = frame.load(WIDTH_PX)
    points = transform(np.linalg.inv(frame.world_from_camera).astype(np.float32), means)
    ahead = np.flatnonzero(points[:, 2] > 0.1)
    pixels, size = camera.project(points[ahead]), np.array([camera.width, camera.height])
    inside = (np.abs(pixels - size / 2) < 0.55 * size).all(1)
    ahead, (x, y) = ahead[inside], pixels[inside].clip(0, size - 1).astype(int).T
    # A hole in the depth image hides what the nearest measured pixel hides.
    nearest = ndimage.distance_transform_edt(depth_m == 0, return_distances=False, return_indices=True)
    limit_m = ndimage.maximum_filter(depth_m[tuple(nearest)], 7) * 1.05 + 0.12
    visible = ahead[points[ahead, 2] < limit_m[y, x]]
    colour, depth, which = (
        torch.from_numpy(array).to(device) for array in (rgb.transpose(2, 0, 1).copy(), depth_m, visible)
    )
    return _View(camera, frame.world_from_camera, colour, depth, which)


def _loss(gaussians: Gaussians, view: _View) -> Tensor:
    means, covariances, opacities, colours, normals = gaussians.activated()
    pose, rays = means.new_tensor(view.pose), means.new_tensor(view.camera.rays()).permute(2, 0, 1).contiguous()
    # Blending each disc's plane, and meeting it with the ray, gives a depth that is true at grazing angles too.
    offsets = ((means - pose[:3, 3]) * normals).sum(1, keepdim=True)
    planes = torch.cat([normals @ pose[:3, :3], offsets], 1) * offsets.sign()
    image = rasterise(means, covariances, opacities, torch.cat([colours, planes], 1), view.camera, view.pose[None])
    rgb, normal, (offset,), _, (alpha,) = image[0].permute(2, 0, 1).contiguous().split([3, 3, 1, 1, 1])
    depth_m = offset / (normal * rays).sum(0).clamp(min=0.05)
    rgb, real = rgb / alpha.clamp(min=0.05), view.rgb / 255

    drawn = (alpha > 0.3).float()
    measured = drawn * (view.depth_m > 0)
    with torch.no_grad():
        ratio = float(((real * drawn).sum() + 1) / ((rgb * drawn).sum() + 1))
        view.exposure += (ratio - view.exposure) * (1.0 if view.exposure == 1.0 else EXPOSURE_RATE)
    colour = ((rgb * view.exposure - real).abs() * drawn).mean()
    # Sensor noise grows with range, and an error beyond 0.2 m is an edge or a passer-by.
    depth = ((depth_m - view.depth_m).abs().clamp(max=0.2) * measured / view.depth_m.clamp(min=1) ** 2).mean()
    cover = ((1 - alpha) * measured).mean()
    flatness = gaussians.table[LOG_SCALES][2].exp().mean()

    points = rays * depth_m
    across, down = points[:, 1:-1, 2:] - points[:, 1:-1, :-2], points[:, 2:, 1:-1] - points[:, :-2, 1:-1]
    from_depth = _unit(torch.linalg.cross(across, down, dim=0))
    smooth = -functional.max_pool2d(-measured[None], 3, 1)[0] * (across[2].abs() + down[2].abs() < 0.3)
    agreement = ((1 - (from_depth * _unit(normal[:, 1:-1, 1:-1])).sum(0)) * smooth).mean()
    return colour + DEPTH_WEIGHT * depth + COVER_WEIGHT * cover + FLATNESS_WEIGHT * flatness + NORMAL_WEIGHT * agreement


def _unit(vectors: Tensor) -> Tensor:
    return vectors * (vectors.square().sum(0) + 1e-12).rsqrt()


class _SparseAdam:
    """Adam on some Gaussians at a time, each with its own step count. torch's SparseAdam shares one count among all."""

    def __init__(self, table: Tensor) -> None:
        self._fields = len(table)
        self._rates = table.new_tensor(LEARNING_RATES)[:, None]
        self.state = functional.pad(table.T, (0, 2 * self._fields + 1)).contiguous()
        self._taken = self.state[:0]

    def take(self, which: Tensor) -> Tensor:
        self._taken = self.state.index_select(0, which).T.contiguous()
        return self._taken[: self._fields].detach().requires_grad_()

    def step(self, table: Tensor, rate_share: float) -> None:
        assert table.grad is not None
        _, mean, square, count = self._taken.split(self._fields)
        count += 1
        mean.lerp_(table.grad, 0.3)
        square.lerp_(table.grad.square(), 0.01)
        scale = rate_share * (1 - 0.99**count).sqrt() / (1 - 0.7**count)
        table -= mean / (square.sqrt() + 1e-9) * scale * self._rates

    def put(self, which: Tensor) -> None:
        self.state.index_copy_(0, which, self._taken.T.contiguous())
