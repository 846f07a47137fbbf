"""What the interpreter borrows from a policy's text encoder."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from vln_policy.language.interpreter import English
from vln_policy.language.wishes import Wishes

if TYPE_CHECKING:
    from vln_policy.models.compact.text import TextEncoder

COMMON_TOKENS = 15_000
"""The vocabulary is in order of frequency, and its rare short entries are mostly pieces of names."""


def sentence_vectors(encoder: "TextEncoder", sentences: Sequence[str]) -> np.ndarray:
    sums = encoder(sentences)[0].sum(1).cpu().numpy()  # Padding is 0.
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def english_of(encoder: "TextEncoder") -> English:
    def is_word(word: str) -> bool:
        rank = encoder.tokenizer.token_to_id(word)
        return rank is not None and (len(word) > 3 or rank < COMMON_TOKENS)

    return English(Wishes(partial(sentence_vectors, encoder)), is_word)
