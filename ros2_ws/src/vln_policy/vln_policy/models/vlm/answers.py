"""Replies in words, through the stock language-model head: their loss, and decoding that is held to a list."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vln_policy.models.vlm.backbone import Vlm
from vln_policy.models.vlm.script import Script


def answer_losses(backbone: Vlm, scripts: Sequence[Script], answers: Sequence[str]) -> Tensor:
    """(B,): minus the log-probability of each answer and the end of its turn, over the whole vocabulary."""
    replies = [backbone.scribe.reply(answer) for answer in answers]
    logits = backbone.logits([_begun(s, reply[:-1], len(reply)) for s, reply in zip(scripts, replies, strict=True)])
    tokens = torch.tensor([token for reply in replies for token in reply], device=logits.device)
    losses = functional.cross_entropy(logits, tokens, reduction="none")
    return torch.stack([part.sum() for part in losses.split([len(reply) for reply in replies])])


@torch.no_grad()
def choose(backbone: Vlm, scripts: Sequence[Script], options: Sequence[str]) -> list[int]:
    """Greedy decoding, in which only a token that goes on to spell an option may come next.

    The model is asked only where the options that are left part ways, which for the four actions is once or twice.
    """
    replies = [backbone.scribe.reply(option) for option in options]
    left = [list(range(len(options))) for _ in scripts]
    while rows := [row for row, numbers in enumerate(left) if len(numbers) > 1]:
        said = [_common([replies[number] for number in left[row]]) for row in rows]
        logits = backbone.logits([_begun(scripts[row], words, 1) for row, words in zip(rows, said, strict=True)])
        if not logits.isfinite().all():  # The first option would win, and a broken model be taken to have arrived.
            raise RuntimeError("The model's output is not finite.")
        for row, words, scores in zip(rows, said, logits.cpu(), strict=True):
            following = [replies[number][len(words)] for number in left[row]]
            best = following[int(scores[following].argmax())]
            left[row] = [number for number, token in zip(left[row], following, strict=True) if token == best]
    return [numbers[0] for numbers in left]


def _common(replies: list[list[int]]) -> list[int]:
    return [tokens[0] for tokens in takewhile(lambda tokens: len(set(tokens)) == 1, zip(*replies, strict=False))]


def _begun(script: Script, tokens: Sequence[int], wanted: int) -> Script:
    return replace(script, ids=np.append(script.ids, np.array(tokens, np.int32)), wanted=wanted)
