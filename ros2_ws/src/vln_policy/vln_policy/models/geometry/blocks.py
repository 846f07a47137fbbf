"""The transformer block that DINOv2 and VGGT share, under the names of their weights."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional

ROTARY_BASE = 100.0


def rotary_angles(positions: Tensor, head_width: int) -> Tensor:
    """Rows and columns (N, 2) -> (N, 2, head_width / 4). Half of a head turns with each."""
    quarter = head_width // 4
    return positions[..., None] * ROTARY_BASE ** -(torch.arange(quarter, device=positions.device) / quarter)


def _turned(heads: Tensor, angles: Tensor) -> Tensor:
    a, b = heads.unflatten(-1, (2, 2, -1)).unbind(-2)
    cos, sin = angles.cos(), angles.sin()
    return torch.stack([a * cos - b * sin, a * sin + b * cos], -2).flatten(-3).to(heads)


class _Scale(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(width))


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int, normed: bool) -> None:
        super().__init__()
        self.heads, self.qkv, self.proj = heads, nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.q_norm, self.k_norm = (nn.LayerNorm(width // heads) if normed else nn.Identity() for _ in range(2))

    def forward(self, tokens: Tensor, angles: Tensor | None, earlier: list[Tensor]) -> tuple[Tensor, Tensor]:
        queries, keys, values = self.qkv(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        queries, keys = self.q_norm(queries), self.k_norm(keys)
        if angles is not None:
            queries, keys = _turned(queries, angles), _turned(keys, angles)
        own = torch.stack([keys.to(values), values])
        mixed = functional.scaled_dot_product_attention(queries.to(values), *torch.cat([*earlier, own], 3))
        return self.proj(mixed.transpose(1, 2).flatten(2)), own


class Block(nn.Module):
    def __init__(self, width: int, heads: int, dino: bool) -> None:
        super().__init__()
        self.norm1, self.norm2 = (nn.LayerNorm(width, 1e-6 if dino else 1e-5) for _ in range(2))
        self.attn, self.ls1, self.ls2 = _Attention(width, heads, normed=not dino), _Scale(width), _Scale(width)
        layers = {"fc1": nn.Linear(width, 4 * width), "act": nn.GELU(), "fc2": nn.Linear(4 * width, width)}
        self.mlp = nn.Sequential(OrderedDict(layers))

    def forward(self, tokens: Tensor, angles: Tensor | None, earlier: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Tokens (B, N, width) attend to each other and to `earlier` keys and values. Gives their own too."""
        mixed, own = self.attn(self.norm1(tokens), angles, earlier)
        tokens = tokens + self.ls1.gamma * mixed
        return tokens + self.ls2.gamma * self.mlp(self.norm2(tokens)), own
