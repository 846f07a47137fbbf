"""VGGT's aggregator, run a frame at a time: DINOv2's patches, then attention within and across frames by turns."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vln_policy.models.geometry.blocks import Block, rotary_angles
from vln_policy.models.geometry.config import Shape

PIXEL_MEAN, PIXEL_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
Memory = tuple[list[Tensor], ...]
"""For each frame that is remembered, the keys and values of each cross-frame block."""


class _Dino(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self._side, width = shape.patches_a_side, shape.width
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, width, shape.patch_px, shape.patch_px)})
        self.cls_token, self.register_tokens, self.pos_embed = (
            nn.Parameter(0.02 * torch.randn(1, count, width)) for count in (1, shape.registers, 1 + self._side**2)
        )
        self.blocks = nn.ModuleList(Block(width, shape.heads, dino=True) for _ in range(shape.patch_depth))
        self.norm = nn.LayerNorm(width, 1e-6)

    def forward(self, pixels: Tensor) -> Tensor:
        patches = self.patch_embed["proj"](pixels)
        places = self.pos_embed[:, 1:].float().unflatten(1, (self._side, self._side)).permute(0, 3, 1, 2)
        places = functional.interpolate(places, patches.shape[2:], mode="bicubic", antialias=True)
        extra = torch.cat([self.cls_token + self.pos_embed[:, :1], self.register_tokens], 1)
        tokens = torch.cat([extra.expand(len(pixels), -1, -1), (patches + places).flatten(2).transpose(1, 2)], 1)
        for block in self.blocks:
            tokens, _ = block(tokens, None, [])
        return self.norm(tokens)[:, extra.shape[1] :].unflatten(1, patches.shape[2:])


class Vggt(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, self.patch_embed = shape, _Dino(shape)
        # The first frame, which is the reference, has tokens of its own.
        self.camera_token, self.register_token = (
            nn.Parameter(0.02 * torch.randn(1, 2, count, shape.width)) for count in (1, shape.registers)
        )
        self.frame_blocks, self.global_blocks = (
            nn.ModuleList(Block(shape.width, shape.heads, dino=False) for _ in range(shape.depth)) for _ in range(2)
        )

    def patches(self, rgb: Tensor) -> Tensor:
        """Frames (B, H, W, 3) from 0 to 1 -> (B, rows, columns, width). This part needs no memory."""
        return self.patch_embed(((rgb - rgb.new_tensor(PIXEL_MEAN)) / rgb.new_tensor(PIXEL_STD)).permute(0, 3, 1, 2))

    def forward(self, patches: Tensor, memory: Memory) -> tuple[Tensor, list[Tensor]]:
        """One frame's patches -> its features (rows, columns, 2 x width), and what to remember of it."""
        extra = torch.cat([self.camera_token, self.register_token], 2)[0, int(bool(memory))]
        cells = 1 + torch.cartesian_prod(*(torch.arange(size, device=patches.device) for size in patches.shape[:2]))
        angles = rotary_angles(functional.pad(cells, (0, 0, len(extra), 0)), self.shape.width // self.shape.heads)
        tokens, kept = torch.cat([extra, patches.flatten(0, 1)])[None], []
        for layer, (alone, across) in enumerate(zip(self.frame_blocks, self.global_blocks, strict=True)):
            within, _ = alone(tokens, angles, [])
            tokens, own = across(within, angles, [frame[layer] for frame in memory])
            kept.append(own)
        return torch.cat([within, tokens], 2)[0, len(extra) :].unflatten(0, patches.shape[:2]), kept


def remembered(memory: Memory, frame: list[Tensor], first: int, latest: int) -> Memory:
    """A new tuple, so that two continuations of one episode can share what came before."""
    memory = (*memory, frame)
    return memory[:first] + memory[first:][-latest:]
