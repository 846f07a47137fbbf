"""The keys and values of each running episode's last prompt, so that a step reads only what has changed."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache

from vln_policy.models.vlm.script import SLOT, Script

BUDGET_BYTES = 3 * 2**30


class Episode:
    """An episode's state holds one. Its keys and values go when it does."""


class _Prefix(NamedTuple):
    script: Script
    states: Tensor
    """(tokens, layers, 2, heads, head width)."""


class Prefixes:
    def __init__(self) -> None:
        self._kept: WeakKeyDictionary[Episode, _Prefix] = WeakKeyDictionary()

    def clear(self) -> None:
        self._kept.clear()

    def recall(self, scripts: list[Script]) -> tuple[list[int], Any]:
        """How many tokens of each were read before, and a cache of those, padded on the right."""
        kept = [self._kept.get(episode) if (episode := _episode(script)) else None for script in scripts]
        counts = [_shared(old.script, new) if old else 0 for old, new in zip(kept, scripts, strict=True)]
        cache = DynamicCache()
        if any(counts):
            empty = next(old.states[:0] for old in kept if old)
            rows = [old.states[:count] if old else empty for old, count in zip(kept, counts, strict=True)]
            for layer, (keys, values) in enumerate(pad_sequence(rows, batch_first=True).permute(2, 3, 0, 4, 1, 5)):
                cache.update(keys, values, layer)
        return counts, cache

    def keep(self, scripts: list[Script], cache: Any, real: Tensor) -> None:
        """`real` (B, L) is false where the cache is padding. Beyond the budget, the least recent are dropped."""
        for row, script in enumerate(scripts):
            if episode := _episode(script):
                states = torch.stack([torch.stack([layer.keys[row], layer.values[row]]) for layer in cache.layers])
                self._kept.pop(episode, None)
                self._kept[episode] = _Prefix(script, states.permute(3, 0, 1, 2, 4)[real[row]])
        excess = sum(prefix.states.nbytes for prefix in self._kept.values()) - BUDGET_BYTES
        while excess > 0:
            excess -= self._kept.pop(next(iter(self._kept))).states.nbytes


def _episode(script: Script) -> Episode | None:
    return script.episode() if script.episode else None


def _shared(old: Script, new: Script) -> int:
    """The tokens before the first other word, other frame or wanted state."""
    size = min(len(old.ids), len(new.ids) - new.wanted)
    ends = [size, *np.flatnonzero(old.ids[:size] != new.ids[:size])[:1].tolist()]
    starts = np.flatnonzero(np.diff((new.ids == SLOT).astype(int), prepend=0) == 1)
    ends += [int(start) for start, a, b in zip(starts, old.frames, new.frames, strict=False) if a is not b]
    return min(ends)
