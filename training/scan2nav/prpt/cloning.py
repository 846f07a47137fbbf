"""Behaviour cloning on the planner's actions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from scan2nav.episodes.planner import LOOK_ROUND
from scan2nav.schedule import warm_cosine
from vln_common.progress import track
from vln_policy.models.head import Action
from vln_policy.models.realnav import RealNav

BATCH = 384


class Examples(NamedTuple):
    inputs: list[Any]
    """What the backbone's `prepare` gives."""
    waypoints: np.ndarray
    stop: np.ndarray


def taught_action(model: RealNav, examples: Examples) -> Action:
    """The planner's action, unless the model is lost: copying a confident teacher then would be driving blind."""
    lost = np.array([model.backbone.is_lost(prepared) for prepared in examples.inputs])
    return model.head.action(np.where(lost[:, None, None], LOOK_ROUND, examples.waypoints), examples.stop & ~lost)


def cloning_loss(model: RealNav, examples: Examples) -> torch.Tensor:
    return model(examples.inputs).cloning_loss(taught_action(model, examples))


def make_optimiser(model: RealNav, rate: float) -> torch.optim.Optimizer:
    """Each cell of a grid is touched by few examples, so grids learn faster than weights."""
    trained = [(name, p) for name, p in model.named_parameters() if p.requires_grad]
    grids, weights = ([p for name, p in trained if (".grids." in name) == is_grid] for is_grid in (True, False))
    groups: list[dict] = [{"params": weights}, {"params": grids, "lr": 8 * rate}]
    return torch.optim.AdamW(groups, rate, (0.9, 0.98), weight_decay=0.01, fused=True)


def descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor, max_norm: float = 1.0) -> None:
    optimiser.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_([p for group in optimiser.param_groups for p in group["params"]], max_norm)
    optimiser.step()


def clone(model: RealNav, lessons: Callable[[int], Examples], steps: int, rate: float = 3e-3) -> None:
    optimiser = make_optimiser(model, rate)
    schedule = warm_cosine(optimiser, steps)
    model.train()
    for _ in track(range(steps), "Cloning the planner"):
        descend(optimiser, cloning_loss(model, lessons(BATCH)))
        schedule.step()
    model.eval()
