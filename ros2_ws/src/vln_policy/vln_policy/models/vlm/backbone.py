"""A stock model's image encoder and language model, called apart so that frames and prefixes can be kept."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from vln_policy.history import Seen
from vln_policy.models.backbone import QUERIES, Backbone, Prompt
from vln_policy.models.vlm.config import VlmConfig
from vln_policy.models.vlm.families import family_of
from vln_policy.models.vlm.prefixes import Episode, Prefixes
from vln_policy.models.vlm.script import FIRST_QUERY, SLOT, Scribe, Script, positions

TOKENS_AT_ONCE = 12_000
"""In one pass that needs no gradients. It bounds the memory of a large batch of episodes."""


class Vlm(Backbone):
    """A frame's features are its tokens while the image encoder is frozen, and its pixels while that is trained."""

    def __init__(self, config: VlmConfig, vlm: Any, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.vlm, self.tokenizer = vlm, tokenizer
        self.family = family_of(config.model, config.source)(vlm.config)
        if self.family.frame_px(*config.frame_px) != config.frame_px:
            raise ValueError(f"its encoder cannot take frames of {config.frame_px}")
        self.config, self._offsets = config, self.family.offsets(*config.frame_px)
        self._tokens = self._offsets.shape[1]
        self.scribe = Scribe(self.family, tokenizer, self._tokens)
        self._prefixes = Prefixes()
        words = self.language.get_input_embeddings().weight.detach()[:4096].float().cpu()
        self.width = words.shape[1]
        # A render of very few pixels is aliased, as a camera's shrunken frame is not.
        self.frame_width_px = max(Backbone.frame_width_px, config.frame_px[0])
        self.navigation_tokens = nn.Parameter(words.mean(0) + words.std(0) * torch.randn(QUERIES, self.width))
        self.bf16, self.vision_share, self.language_share = False, 1.0, 1.0
        self.projector_share = 1.0

    @property
    def language(self) -> Any:
        return getattr(self.vlm.model, self.family.language)

    @property
    def vision(self) -> list[nn.Module]:
        return [part for part in self.vlm.model.children() if part is not self.language]

    @property
    def projector(self) -> nn.Module:
        return self.vlm.model.get_submodule(self.family.projector)

    @property
    def pretrained(self) -> nn.Module:
        """All that was not made for navigation."""
        return self.vlm

    def rate_share(self, name: str) -> float:
        if name.startswith((f"vlm.model.{self.family.language}.", "vlm.lm_head.")):
            return self.language_share
        if name.startswith(f"vlm.model.{self.family.projector}."):
            return self.projector_share
        return self.vision_share if name.startswith("vlm.") else 1.0

    def train(self, mode: bool = True) -> "Vlm":
        self._prefixes.clear()  # The weights that made them may be about to change, or have changed.
        return super().train(mode)

    def encode(self, rgb: np.ndarray, caches: list[dict[str, Any]]) -> Sequence[Any]:
        pixels = resized(rgb, self.config.frame_px)
        if any(weight.requires_grad for part in self.vision for weight in part.parameters()):
            return pixels
        step = max(1, TOKENS_AT_ONCE // self._tokens)
        with torch.no_grad():
            batches = (self._see(pixels[i : i + step]) for i in range(0, len(pixels), step))
            return [tokens.to("cpu", copy=True) for batch in batches for tokens in batch]

    def prepare(self, prompt: Prompt, cache: dict[str, Any]) -> Script:
        ids, most = self.scribe.ids(prompt), self.language.config.max_position_embeddings
        if len(ids) > most:
            raise ValueError(f"The prompt has {len(ids)} tokens, and the model reads {most}. Shorten the instruction.")
        frames = [part.features for part in prompt if isinstance(part, Seen)]
        return Script(ids, frames, weakref.ref(cache.setdefault("episode", Episode())))

    def forward(self, prepared: Sequence[Script]) -> Tensor:
        return self._states(list(prepared)).view(len(prepared), -1, self.width)

    def logits(self, scripts: list[Script]) -> Tensor:
        """(every script's wanted tokens, vocabulary): for the token that follows each."""
        states = self._states(scripts)
        with self._precision():
            return self.vlm.lm_head(states).float()

    def _states(self, scripts: list[Script]) -> Tensor:
        if self.training or torch.is_grad_enabled():
            return self._read(scripts, [0] * len(scripts), None)
        step = max(1, TOKENS_AT_ONCE // max(len(script.ids) for script in scripts))
        batches = (scripts[i : i + step] for i in range(0, len(scripts), step))
        return torch.cat([self._read(batch, *self._prefixes.recall(batch)) for batch in batches])

    def _read(self, scripts: list[Script], known: list[int], cache: Any) -> Tensor:
        """The wanted states, in a row. The first `known` tokens of each script are in the cache."""
        device, rows = self.navigation_tokens.device, list(zip(scripts, known, strict=True))
        ids = _padded([script.ids[n:] for script, n in rows], device)
        where = _padded([positions(script.ids, self._offsets).T[n:] for script, n in rows], device).permute(2, 0, 1)
        # With no mask, transformers takes each jump in the positions for the start of another sequence.
        new = _real([len(script.ids) - n for script, n in rows], device)
        real = torch.cat([_real(known, device), new], 1)
        slots, queries = ids == SLOT, ids <= FIRST_QUERY
        frames = [f for script, n in rows for f in script.frames[(script.ids[:n] == SLOT).sum() // self._tokens :]]

        words = self.language.get_input_embeddings()(ids.clamp(min=0))
        seen = self._tokens_of(frames).to(words) if frames else words.new_zeros(1, 0, self.width)
        asked = self.navigation_tokens[FIRST_QUERY - ids[queries]].to(words)
        with self._precision():
            states = self.language(
                inputs_embeds=words.index_put((slots,), seen[0]).index_put((queries,), asked),
                attention_mask=real,
                cache=cache,
                use_cache=cache is not None,
                **self.family.placed(where, slots, seen[1:]),
            ).last_hidden_state
        if cache is not None:
            self._prefixes.keep(scripts, cache, real)
        before = _real([len(script.ids) - n - script.wanted for script, n in rows], device, new.shape[1])
        return states[new & ~before].float()

    def _tokens_of(self, frames: list[Any]) -> Tensor:
        """(levels, every frame's tokens, width). A frame that several prompts show is encoded once."""
        device, distinct = self.navigation_tokens.device, {id(frame): frame for frame in frames}
        numbers = {key: number for number, key in enumerate(distinct)}
        each = list(distinct.values())
        tokens = self._see(each) if each[0].dtype == torch.uint8 else torch.stack(each).to(device)
        shown = tokens.index_select(0, torch.tensor([numbers[id(frame)] for frame in frames], device=device))
        return shown.transpose(0, 1).flatten(1, 2)

    def _see(self, frames: list[Tensor]) -> Tensor:
        pixels = torch.stack(frames).to(self.navigation_tokens.device) / 255
        pixels = (pixels - pixels.new_tensor(self.config.pixel_mean)) / pixels.new_tensor(self.config.pixel_std)
        with self._precision():
            return self.family.see(self.vlm.model, pixels.permute(0, 3, 1, 2))

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.navigation_tokens.device.type, torch.bfloat16, enabled=self.bf16)


def resized(rgb: np.ndarray, size: tuple[int, int]) -> list[Tensor]:
    return [torch.from_numpy(np.array(Image.fromarray(frame).resize(size, Image.Resampling.BICUBIC))) for frame in rgb]


def _padded(rows: list[np.ndarray], device: torch.device) -> Tensor:
    return pad_sequence([torch.from_numpy(row) for row in rows], batch_first=True).to(device, torch.long)


def _real(lengths: list[int], device: torch.device, size: int = 0) -> Tensor:
    return (torch.arange(size or max(lengths)) < torch.tensor(lengths)[:, None]).to(device)
