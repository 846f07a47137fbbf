"""The Gaussians under training."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scan_mapping.splat.gaussians import COLOURS, LOG_SCALES, MEANS, SHEEN

LEARNING_RATES = [2e-3] * 3 + [1.2e-2] * 3 + [5e-2] + [1.5e-2] * 3 + [5e-3] * 4 + [1.5e-2] * 6
SHEEN_DECAY = 0.002
LEAST, GROWTH = 0.6, 2.5
"""A disc's widths, as shares of its first. Beyond these it can fit the scan, yet show gaps or smears from near by."""


class SparseAdam:
    """Adam on some Gaussians at a time, each with its own step count. torch's SparseAdam shares one count among all."""

    def __init__(self, table: Tensor) -> None:
        self._fields = len(table)
        self._rates = table.new_tensor(LEARNING_RATES)[:, None]
        self.state = functional.pad(table.T, (0, 2 * self._fields + 2)).contiguous()
        """A row for each Gaussian: values, both moments, the step count, and the greatest log scale."""
        self.state[:, -1] = table[LOG_SCALES].amax(0) + np.log(GROWTH)
        self._taken = self.state[:0]

    @property
    def table(self) -> Tensor:
        return self.state[:, : self._fields].T.contiguous()

    @property
    def strain(self) -> Tensor:
        """How hard the frames have lately pulled each Gaussian about."""
        return (
            self.state[:, 2 * self._fields :][:, MEANS].sum(1) / (1 - 0.99 ** self.state[:, -2].clamp(min=1))
        ).sqrt()

    def add_sheen(self) -> None:
        *parts, rest = self.state.split(self._fields, 1)
        self.state = torch.cat([*(functional.pad(part, (0, SHEEN.stop - self._fields)) for part in parts), rest], 1)
        self._fields = SHEEN.stop
        self.state[:, 2 * self._fields :][:, SHEEN] = self.state[:, 2 * self._fields :][:, COLOURS].repeat(1, 2)

    def take(self, which: Tensor) -> Tensor:
        self._taken = self.state.index_select(0, which).T.contiguous()
        return self._taken[: self._fields].detach().requires_grad_()

    @torch.no_grad()
    def step(self, which: Tensor, table: Tensor, rate_share: float) -> None:
        assert table.grad is not None
        _, mean, square, (count, most) = self._taken.split(self._fields)
        count += 1
        mean.lerp_(table.grad, 0.3)
        square.lerp_(table.grad.square(), 0.01)
        scale = rate_share * (1 - 0.99**count).sqrt() / (1 - 0.7**count)
        table.addcdiv_(mean * scale * self._rates[: self._fields], square.sqrt().add_(1e-9), value=-1)
        table[SHEEN] *= 1 - SHEEN_DECAY * rate_share
        table[COLOURS].clamp_(0, 1)
        table[LOG_SCALES].clamp_(min=np.log(1e-4)).clamp_(max=most)
        table[LOG_SCALES][:2].clamp_(min=most + np.log(LEAST / GROWTH))
        self.state.index_copy_(0, which, self._taken.T.contiguous())
