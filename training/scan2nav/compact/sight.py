"""Train the image encoder to find an altered view among the twin's panoramas, and fill its memory."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional

from scan2nav.appearance import vary
from scan2nav.compact.panoramas import MARGIN_ROWS
from scan2nav.prpt.cloning import descend
from scan2nav.schedule import warm_cosine
from vln_common.progress import track
from vln_policy.models.compact.optics import COLUMN_PX, DIRECTIONS, PANORAMA_PX, PIXEL_RAD, ROWS
from vln_policy.models.compact.sight import Sight

ANCHORS, VIEWS_EACH = 10, 5
TARGET_M, TARGET_COLUMNS = 0.14, 0.7
PITCH_ROWS, ROLL_ROWS, ZOOM = 1.2, 1.0, 0.015
"""Standard deviations of how a training view's camera differs from the profile's."""


def train_sight(sight: Sight, points: np.ndarray, panoramas: Tensor, width_px: int, steps: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    neighbours = KDTree(points).query(points, np.arange(1, min(40, len(points)) + 1))[1]
    positions = torch.from_numpy(points).float()
    level = panoramas[:, :, MARGIN_ROWS:-MARGIN_ROWS]
    sight.requires_grad_(True)
    groups: list[dict] = [{"params": sight.layers.parameters()}, {"params": [sight.log_sharpness], "lr": 1e-2}]
    optimiser = torch.optim.AdamW(groups, 4e-3, (0.9, 0.98), weight_decay=0.0, fused=True)
    schedule = warm_cosine(optimiser, steps)
    for _ in track(range(steps), "Training the image encoder"):
        anchors = rng.integers(len(points), size=ANCHORS)
        # Each view must choose between a viewpoint next to its own, one a little further off, and the other views'.
        ranks = np.stack([rng.integers(0, 5, ANCHORS), rng.integers(5, 40, ANCHORS)], 1) % neighbours.shape[1]
        keys = neighbours[anchors[:, None], ranks].ravel()
        views, first_column = _views(panoramas[anchors] / 255, width_px)
        memory = sight.describe_panoramas(level[keys] / 255)
        scores = sight.scores(sight.describe(views), sight.spectrum(memory))

        apart_m = torch.cdist(positions[anchors].repeat_interleave(VIEWS_EACH, 0), positions[keys])
        turn = (torch.arange(DIRECTIONS) - first_column[:, None] + DIRECTIONS / 2) % DIRECTIONS - DIRECTIONS / 2
        target = -((apart_m[..., None] / TARGET_M) ** 2 + (turn[:, None] / TARGET_COLUMNS) ** 2) / 2
        loss = functional.cross_entropy(scores.flatten(1), target.flatten(1).clamp(min=-50).softmax(1))
        descend(optimiser, loss, max_norm=2.0)
        schedule.step()
    sight.requires_grad_(False)
    sight.remember(positions, torch.cat([sight.describe_panoramas(some / 255) for some in level.split(32)]))


def _views(panoramas: Tensor, width_px: int) -> tuple[Tensor, Tensor]:
    """Altered views (A * VIEWS_EACH, 3, ROWS, width_px) in random directions, and the column at which each starts."""
    shape = (len(panoramas), VIEWS_EACH, 1, 1)
    start_px = torch.rand(shape) * PANORAMA_PX
    across = (torch.arange(width_px) - (width_px - 1) / 2) * (1 + ZOOM * torch.randn(shape))
    down = (torch.arange(ROWS)[:, None] - (ROWS - 1) / 2) * (1 + ZOOM * torch.randn(shape))
    tilt = PITCH_ROWS * torch.randn(shape) * (across * PIXEL_RAD).cos()
    tilt += ROLL_ROWS * torch.randn(shape) * (across * PIXEL_RAD).sin()
    x = (start_px + width_px / 2 + across) % PANORAMA_PX / PANORAMA_PX * 2 - 1
    grid = torch.stack(torch.broadcast_tensors(x, (down + tilt) * 2 / panoramas.shape[2]), -1).flatten(1, 2)
    views = functional.grid_sample(panoramas, grid, padding_mode="border", align_corners=False)
    views = views.unflatten(2, (VIEWS_EACH, ROWS)).transpose(1, 2).flatten(0, 1)
    return vary(views[:, :3], views[:, 3:]), start_px.flatten() / COLUMN_PX
