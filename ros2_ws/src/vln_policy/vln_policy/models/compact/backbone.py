"""The small transformer that turns an instruction and what the frames show into the navigation tokens' states."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vln_common.robot import Robot
from vln_policy.history import Seen
from vln_policy.models.backbone import QUERIES, Backbone, Prompt
from vln_policy.models.compact.belief import believe
from vln_policy.models.compact.config import CompactConfig
from vln_policy.models.compact.optics import Optics
from vln_policy.models.compact.sight import Sight
from vln_policy.models.compact.text import TextEncoder

SURE_NATS = 5.0
CLEAR_READING = 0.33
"""A text must be read three times nearer to what it means than to anything else."""
CELLS_M = (0.2, 0.7)


class Situation(NamedTuple):
    text: str
    belief: np.ndarray
    """x, y, yaw, and the evidence for them."""


class Compact(Backbone):
    def __init__(self, config: CompactConfig, robot: Robot, text: TextEncoder) -> None:
        super().__init__()
        self.width, self._ahead_m = config.width, robot.camera_ahead_m
        self.optics = Optics(robot)
        self.sight = Sight(config.viewpoints, config.view_channels).requires_grad_(False)
        self.text = text
        self.words = nn.Sequential(nn.Dropout(0.15), nn.Linear(text.width, self.width))
        self.navigation_tokens = nn.Parameter(0.3 * torch.randn(QUERIES, self.width))
        self.reader = nn.ModuleList(_Block(self.width) for _ in range(2))
        self.places = _PlaceEmbedding(config.bounds_m, config.place_channels)
        self.gate = nn.Sequential(
            nn.LayerNorm(QUERIES * self.width), nn.Linear(QUERIES * self.width, self.places.width)
        )
        self.place_token = nn.Linear(self.places.width + 3, self.width)
        self.blocks = nn.ModuleList(_Block(self.width) for _ in range(config.layers))
        self.norm = nn.LayerNorm(self.width)

    def encode(self, rgb: np.ndarray, caches: list[dict[str, Any]]) -> Sequence[Any]:
        strips = torch.from_numpy(np.stack([self.optics.unroll(frame) for frame in rgb]))
        return list(self.sight.locate(strips.permute(0, 3, 1, 2) / 255))

    def prepare(self, prompt: Prompt, cache: dict[str, Any]) -> Situation:
        text = " ".join(part for part in prompt if isinstance(part, str))
        return Situation(text, believe([part for part in prompt if isinstance(part, Seen)], self._ahead_m))

    @torch.no_grad()
    def misreads(self, text: str, meant: str, others: list[str]) -> bool:
        readings = self.gate(self._read([text, meant, *others]).flatten(1))
        apart = (readings[1:] - readings[0]).norm(dim=1)
        return bool((apart[0] > CLEAR_READING * apart[1:]).any())

    def is_lost(self, prepared: Situation) -> bool:
        return bool(prepared.belief[3] < SURE_NATS)

    def forward(self, prepared: Sequence[Situation]) -> Tensor:
        numbers: dict[str, int] = {}
        which = torch.tensor([numbers.setdefault(situation.text, len(numbers)) for situation in prepared])
        belief = torch.from_numpy(np.array([situation.belief for situation in prepared], np.float32))
        # The navigation tokens read each distinct text once, and then pick what matters to it from the place.
        asked = self._read(list(numbers))
        place = self.places(belief[:, :3]) * self.gate(asked.flatten(1)).index_select(0, which)
        lost = (4 * (SURE_NATS - belief[:, 3:])).sigmoid()
        token = self.place_token(torch.cat([place, belief[:, 2:3].cos(), belief[:, 2:3].sin(), 4 * lost], 1))
        tokens = torch.cat([0.2 * asked.index_select(0, which) + token[:, None], token[:, None]], 1)
        for block in self.blocks:
            tokens = block(tokens)
        return self.norm(tokens[:, :QUERIES])

    def _read(self, texts: list[str]) -> Tensor:
        states, real = self.text(texts)
        tokens = torch.cat([self.navigation_tokens.expand(len(texts), -1, -1), self.words(states)], 1)
        visible = functional.pad(real, (QUERIES, 0), value=True)[:, None, None]
        for block in self.reader:
            tokens = block(tokens, visible)
        return tokens[:, :QUERIES]


class _Block(nn.Module):
    HEADS = 2

    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor, visible: Tensor | None = None) -> Tensor:
        q, k, v = self.qkv(tokens).unflatten(2, (3, self.HEADS, -1)).permute(2, 0, 3, 1, 4)
        tokens = tokens + self.out(functional.scaled_dot_product_attention(q, k, v, visible).transpose(1, 2).flatten(2))
        return tokens + self.mlp(tokens)


class _PlaceEmbedding(nn.Module):
    """Learned grids over the building. Two thirds of the channels are arrows, which are turned to the robot's frame."""

    def __init__(self, bounds_m: tuple[float, float, float, float], channels: int) -> None:
        super().__init__()
        self.width, self._low = channels, torch.tensor(bounds_m[:2])
        self._shapes = [((torch.tensor(bounds_m[2:]) - self._low) / cell_m).long() + 2 for cell_m in CELLS_M]
        self.grids = nn.ParameterList(0.05 * torch.randn(int(shape.prod()), channels) for shape in self._shapes)

    def forward(self, poses: Tensor) -> Tensor:
        corners = torch.tensor([[0, 0], [0, 1], [1, 0], [1, 1]])
        levels = []
        for grid, shape, cell_m in zip(self.grids, self._shapes, CELLS_M, strict=True):
            at = ((poses[:, None, :2] - self._low) / cell_m).clamp(torch.zeros(2), shape - 1.001)
            cells = at.long() + corners
            weights = (1 - (at - cells).abs()).prod(2)
            rows = grid.index_select(0, (cells[..., 0] * shape[1] + cells[..., 1]).flatten()).view(len(poses), 4, -1)
            levels.append((rows * weights[..., None]).sum(1))
        x, y, plain = torch.stack(levels).sum(0).chunk(3, 1)
        cos, sin = poses[:, 2:].cos(), poses[:, 2:].sin()
        return torch.cat([cos * x + sin * y, cos * y - sin * x, plain], 1)
