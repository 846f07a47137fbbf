"""PRPT-KS's two reinforcement terms. Log ratios are against the policy that made the rollout."""

import torch
from torch import Tensor
from torch.nn import functional


def clipped_policy_gradient(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    ratio = log_ratio.clamp(max=5).exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


def weighted_preference(chosen_log_ratio: Tensor, rejected_log_ratio: Tensor, weight: Tensor, beta: float) -> Tensor:
    """DPO, averaged over the decisions whose weight is not 0."""
    losses = -weight * functional.logsigmoid(beta * (chosen_log_ratio - rejected_log_ratio))
    return losses.sum() / (weight > 0).sum().clamp(min=1)
