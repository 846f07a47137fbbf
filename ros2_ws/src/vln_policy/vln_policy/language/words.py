"""Split typed text into words, and mend its typos."""

import re
import unicodedata
from collections.abc import Callable, Mapping

from rapidfuzz import process
from rapidfuzz.distance import OSA

PAUSE = ","
"""Stands for any punctuation that ends a clause."""


def words(text: str) -> list[str]:
    """In lower case, with no accents, apostrophes or stops within abbreviations."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    found = re.findall(r"[^\W_]+|[,.;:!?\n]", re.sub("['\u2019`]|(?<=\\b\\w)\\.(?=\\w\\b)", "", letters))
    return [word if word.isalnum() else PAUSE for word in found]


def plain(text: str) -> str:
    return " ".join(word for word in words(text) if word != PAUSE)


def mend(word: str, expected: Mapping[str, str], is_word: Callable[[str], bool]) -> str:
    """The expected word that this one is a slip for. A real word is never changed: a shed is not a bed.

    `expected` gives each word's meaning, and a slip that is as near to two meanings stays as it is.
    """
    if word in expected or len(word) < 3 or not word.isalpha() or is_word(word) or is_word(word.removesuffix("s")):
        return word
    close = process.extract(
        word, list(expected), scorer=OSA.distance, score_cutoff=1 + (len(word) > 6) + (len(word) > 9)
    )
    near = [(found, slips) for found, slips, _ in close if found[0] == word[0] or sorted(found) == sorted(word)]
    best = {expected[found]: found for found, slips in sorted(near, key=lambda n: len(n[0])) if slips == near[0][1]}
    return best.popitem()[1] if len(best) == 1 else word
