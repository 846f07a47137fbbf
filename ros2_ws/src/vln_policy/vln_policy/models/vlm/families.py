"""What differs between lines of VLM: the chat's markers, the image encoder's input, and the positions of its tokens."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from vln_common.errors import InputError


class Marker(str):
    """A special token, by its text. A plain string never becomes one."""


class Family(ABC):
    """It is given the model without its language-model head, and holds no weights itself."""

    user_turn: ClassVar[tuple[str, ...]]
    assistant_turn: ClassVar[tuple[str, ...]]
    before_frame: ClassVar[tuple[str, ...]]
    after_frame: ClassVar[tuple[str, ...]]
    language: ClassVar[str]
    """The attribute that holds the language model. All the rest is the image encoder."""
    projector: ClassVar[str]
    """The part of the image encoder that leads into the language model."""
    before_reply: ClassVar[str] = ""

    def __init__(self, config: Any) -> None:
        self.config = config

    @property
    @abstractmethod
    def token_px(self) -> int:
        """The side of the square that one token stands for."""

    @abstractmethod
    def frame_px(self, width: int, height: int) -> tuple[int, int]:
        """The size nearest to this one that the encoder takes."""

    @abstractmethod
    def offsets(self, width: int, height: int) -> np.ndarray:
        """(axes, tokens): the position of each token of a frame, from the frame's start."""

    @abstractmethod
    def see(self, model: nn.Module, pixels: Tensor) -> Tensor:
        """Normalised frames (B, 3, H, W) -> (B, levels, tokens, width). Level 0 is the language model's input."""

    def placed(self, positions: Tensor, slots: Tensor, levels: Tensor) -> dict[str, Any]:
        """The language model's arguments for positions (axes, B, L), and the further levels at the slots (B, L)."""
        return {"position_ids": positions[0]}


class Qwen25Vl(Family):
    user_turn = Marker("<|im_start|>"), "user\n"
    assistant_turn = Marker("<|im_end|>"), "\n", Marker("<|im_start|>"), "assistant\n"
    before_frame, after_frame = (Marker("<|vision_start|>"),), (Marker("<|vision_end|>"),)
    language, projector = "language_model", "visual.merger"

    @property
    def token_px(self) -> int:
        return self.config.vision_config.patch_size * self.config.vision_config.spatial_merge_size

    def frame_px(self, width: int, height: int) -> tuple[int, int]:
        return _rounded(width, self.token_px), _rounded(height, self.token_px)

    def offsets(self, width: int, height: int) -> np.ndarray:
        """M-RoPE: time, row and column."""
        return np.indices((1, height // self.token_px, width // self.token_px)).reshape(3, -1)

    def see(self, model: Any, pixels: Tensor) -> Tensor:
        vision, (count, _, height, width) = self.config.vision_config, pixels.shape
        side, merge = vision.patch_size, vision.spatial_merge_size
        # The patches that merge into one token lie together, and a still picture fills each patch's every instant.
        patches = pixels.reshape(count, 3, height // self.token_px, merge, side, width // self.token_px, merge, side)
        patches = patches.permute(0, 2, 5, 3, 6, 1, 4, 7).reshape(-1, 3, 1, side * side)
        grids = torch.tensor([[1, height // side, width // side]] * count, device=pixels.device)
        seen = model.visual(patches.expand(-1, -1, vision.temporal_patch_size, -1).flatten(1), grid_thw=grids)
        return torch.stack(self._levels(seen)).unflatten(1, (count, -1)).transpose(0, 1)

    def _levels(self, seen: Any) -> list[Tensor]:
        return [seen.pooler_output]

    def placed(self, positions: Tensor, slots: Tensor, levels: Tensor) -> dict[str, Any]:
        return {"position_ids": positions}


class Qwen3Vl(Qwen25Vl):
    def _levels(self, seen: Any) -> list[Tensor]:
        return [seen.pooler_output, *seen.deepstack_features]

    def placed(self, positions: Tensor, slots: Tensor, levels: Tensor) -> dict[str, Any]:
        return {"position_ids": positions, "visual_pos_masks": slots, "deepstack_visual_embeds": list(levels) or None}


class SmolVlm(Family):
    user_turn = Marker("<|im_start|>"), "User: "
    assistant_turn = Marker("<end_of_utterance>"), "\nAssistant:"
    before_frame = Marker("<fake_token_around_image>"), Marker("<global-img>")
    after_frame = (Marker("<fake_token_around_image>"),)
    language, projector, before_reply = "text_model", "connector", " "

    @property
    def token_px(self) -> int:
        return self.config.vision_config.patch_size * self.config.scale_factor

    def frame_px(self, width: int, height: int) -> tuple[int, int]:
        """Square, as its own processor makes a whole picture."""
        side = _rounded(min(width, self.config.vision_config.image_size), self.token_px)
        return side, side

    def offsets(self, width: int, height: int) -> np.ndarray:
        return np.arange(width * height // self.token_px**2)[None]

    def see(self, model: Any, pixels: Tensor) -> Tensor:
        return model.connector(model.vision_model(pixel_values=pixels).last_hidden_state)[:, None]


FAMILIES: dict[str, type[Family]] = {
    "qwen2_5_vl": Qwen25Vl,
    "qwen3_vl": Qwen3Vl,
    "idefics3": SmolVlm,
    "smolvlm": SmolVlm,
}
"""By `model_type`."""


def family_of(config: dict[str, Any], name: str) -> type[Family]:
    if (kind := str(config.get("model_type"))) not in FAMILIES:
        raise InputError(f"{name}: is a model of type {kind}. Give a Qwen3-VL, a Qwen2.5-VL or a SmolVLM.")
    return FAMILIES[kind]


def _rounded(size: int, step: int) -> int:
    return step * max(1, round(size / step))
