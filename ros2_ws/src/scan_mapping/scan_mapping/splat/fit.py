"""Fit a splat to a capture, along with each frame's exposure and pose, and the colour camera's intrinsics."""

from collections import Counter
from functools import partial

import numpy as np
import torch
from scipy.spatial import KDTree

from scan_mapping.fusion import Surface
from scan_mapping.mapping import Survey
from scan_mapping.scene import ColourLens
from scan_mapping.sightings import loaded
from scan_mapping.splat.density import fill_gaps, split_and_prune
from scan_mapping.splat.gaussians import COLOURS, MEANS, Gaussians
from scan_mapping.splat.losses import draw, single_view_loss
from scan_mapping.splat.multiview import GEOMETRY_WEIGHT, PHOTO_WEIGHT, Side, multi_view_terms
from scan_mapping.splat.optimiser import SparseAdam
from scan_mapping.splat.rasterise import best_device
from scan_mapping.splat.views import LENS_DECAY, LENS_RATE, Correction, View, lens_of, look
from vln_common.camera import transform
from vln_common.progress import track

COARSE_PX, MIDDLE_PX, FINE_PX = 160, 224, 320
MAX_FRAMES = 1500
PASSES, MIN_STEPS = 2.5, 1000
SMALL_FRAMES, SMALL_PASSES = 120, 24
THOROUGH_PASSES = 8
"""A scan small enough for so many gets a last phase: sharper, with sheen, and at the frames' own exposures."""
FINISH, LAST_RATE = 0.4, 0.1
SPLITS = (0.41, 0.6)
EXPOSURE_RATE = 0.5


def fit_splat(survey: Survey, effort: float = 1.0, multi_view: bool = False) -> tuple[Gaussians, ColourLens]:
    """Start from the fused surface, and take a step for each frame a few times over."""
    frames = survey.capture.frames[:: -(-len(survey.capture.frames) // MAX_FRAMES)]
    passes = SMALL_PASSES if len(frames) <= SMALL_FRAMES else PASSES
    steps = max(1, round(effort * max(MIN_STEPS, passes * len(frames))))
    thorough = steps >= THOROUGH_PASSES * len(frames)
    finest_px = FINE_PX if thorough else MIDDLE_PX
    load = partial(View.of, width_px=finest_px)
    views = [view for _, view in track(loaded(frames, load, Counter()), "Loading frames", len(frames))]
    spacing_m = _spacing_m(survey.surface)
    sample = survey.surface.thinned(spacing_m)
    colours = np.nan_to_num(look(views, sample.points.astype(np.float32)), nan=0.5)
    start = Gaussians.discs(sample.points, sample.normals, spacing_m, colours).table.to(best_device())
    fit = _Fit(fill_gaps(start, views, survey.sightings), views, multi_view)
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(len(views)) for _ in range(steps // len(views) + 1)])[:steps]
    for step, index in enumerate(track(order, "Fitting the splat")):
        if step in [round(share * steps) for share in SPLITS] and step >= len(views):
            split_and_prune(fit.optimiser, views, spacing_m / 4)
        if thorough and step == round(FINISH * steps):
            fit.finish()
        fit.step(index, finest_px if step >= FINISH * steps else COARSE_PX, LAST_RATE ** (step / steps))
    if not thorough:
        fit.bake_exposure()
    return Gaussians(fit.optimiser.table.cpu()), lens_of(fit.lens)


def _spacing_m(surface: Surface) -> float:
    """Finer for a small scan, which can afford it."""
    return float(np.clip(0.04 * np.sqrt(len(surface.points) / 300_000), 0.025, 0.04))


class _Fit:
    def __init__(self, table: torch.Tensor, views: list[View], multi_view: bool) -> None:
        self.optimiser, self.lens = SparseAdam(table), Correction(3, LENS_RATE)
        self._views, self._device = views, table.device
        self._neighbours = _neighbours(views) if multi_view else None

    def bake_exposure(self) -> None:
        """Give each Gaussian the mean exposure of the frames that see it. A robot's camera adapts to the dark too."""
        views = [view for view in self._views if view.exposure is not None]
        exposures, totals = np.array([view.exposure for view in views]), np.zeros((len(self.optimiser.state), 4))
        for view, exposure in zip(views, exposures, strict=True):
            totals[view.visible] += np.append(exposure, 1)
        usual = exposures.mean(0)
        local = (totals[:, :3] + usual) / (totals[:, 3:] + 1) - usual
        # Where exposure has little to do with what is in view, its local mean is only noise.
        share = min(1.0, 2 * local.var() / (exposures.var(0).mean() + 1e-9))
        colours = self.optimiser.state[:, COLOURS]
        colours.mul_(colours.new_tensor(usual + share * local)).clamp_(0, 1)

    def finish(self) -> None:
        self.bake_exposure()
        self.optimiser.add_sheen()

    def step(self, index: int, width_px: int, rate_share: float) -> None:
        view = self._views[index]
        if not len(view.visible):
            return
        which = torch.from_numpy(view.visible).to(self._device, torch.long)
        table = self.optimiser.take(which)
        gaussians = Gaussians(table)
        side, real, depth_m = self._draw(gaussians, view, width_px)
        side.drawn.means.retain_grad()
        with torch.no_grad():
            covered = side.drawn.alpha > 0.3
            ratio = (((real * covered).sum((1, 2)) + 1) / ((side.drawn.rgb * covered).sum((1, 2)) + 1)).cpu().numpy()
            view.exposure = ratio if view.exposure is None else view.exposure + EXPOSURE_RATE * (ratio - view.exposure)
        loss = single_view_loss(
            gaussians, side.drawn, real, depth_m, real.new_tensor(np.ones(3) if gaussians.has_sheen else view.exposure)
        )
        if self._neighbours is not None:
            other = self._draw(gaussians, self._views[self._neighbours[index]], width_px)[0]
            geometry, photo = multi_view_terms(side, other)
            loss = loss + GEOMETRY_WEIGHT * geometry + PHOTO_WEIGHT * photo
        loss.backward()
        self._correct_camera(view, table, side, rate_share)
        self.optimiser.step(which, table, rate_share)

    def _draw(self, gaussians: Gaussians, view: View, width_px: int) -> tuple[Side, torch.Tensor, torch.Tensor]:
        camera, rgb, depth_m = view.seen(width_px, lens_of(self.lens))
        real, pose = torch.from_numpy(rgb.transpose(2, 0, 1).copy()).to(self._device) / 255, view.pose
        return (
            Side(camera, pose, real.mean(0), draw(gaussians, camera, pose)),
            real,
            torch.from_numpy(depth_m).to(self._device),
        )

    def _correct_camera(self, view: View, table: torch.Tensor, side: Side, rate_share: float) -> None:
        """Changing a camera is moving every Gaussian the other way, so its gradient is a sum over theirs."""
        assert table.grad is not None and side.drawn.means.grad is not None
        camera_from_map = np.linalg.inv(side.pose).astype(np.float32)
        points = transform(camera_from_map, table[MEANS].detach().T.cpu().numpy())
        whole, seen = (
            g.cpu().numpy() @ camera_from_map[:3, :3].T for g in (table.grad[MEANS].T, side.drawn.means.grad)
        )
        moments = points.T @ whole
        view.motion.step(-np.append((moments - moments.T)[[1, 2, 0], [2, 0, 1]], whole.sum(0)), rate_share)
        moments = points.T @ seen
        self.lens.values *= 1 - LENS_DECAY * rate_share**2
        self.lens.step(np.array([moments[0, 0] + moments[1, 1], *moments[2, :2]]), rate_share**2)


def _neighbours(views: list[View]) -> np.ndarray:
    """For each view, another that looks the same way from a little to one side."""
    poses = np.stack([view.pose for view in views])
    looks = np.hstack([poses[:, :3, 3], 2 * poses[:, :3, 2]])
    nearest = KDTree(looks).query(looks, np.arange(1, min(9, len(views)) + 1))[1]
    apart_m = np.linalg.norm(poses[nearest, :3, 3] - poses[:, None, :3, 3], axis=2)
    return nearest[np.arange(len(views)), (apart_m > 0.05).argmax(1)]
