"""Schedules over training progress, which runs from 0 to 1."""

import math

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

WARM_UP = 0.03


def cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def warm_cosine(optimiser: Optimizer, steps: int) -> LambdaLR:
    return LambdaLR(optimiser, lambda step: min(1.0, (step + 1) / (WARM_UP * steps)) * cosine(1, 0, step / steps))
