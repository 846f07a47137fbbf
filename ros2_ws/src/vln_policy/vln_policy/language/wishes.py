"""Which need a sentence expresses: that of the examples which it is nearest to in meaning."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from vln_policy.language.needs import NEEDS
from vln_policy.language.words import plain

LEAST_SCORE, WARY_SCORE, CUE_SCORE = 0.52, 0.72, 0.2
"""In cosines: what a need must score, the same where the text may be no wish at all, and what a cue adds."""
_EXAMPLES = [(name, plain(example)) for name, need in NEEDS.items() for example in need.examples]
WISH_WORDS = frozenset(
    word for need in NEEDS.values() for word in (*need.cues, *plain(" ".join(need.examples)).split()) if len(word) > 3
)
_CUES = [re.compile(rf"\b({'|'.join(need.cues) or '#'})(s|.?ing|er)?\b") for need in NEEDS.values()]
_POLITE = re.compile(
    r"\b(please|thanks|thank you|hey|hi|ok|okay|robot|kindly|right now|really|just|(could|can|would|will) you)\b"
)
_FRAME = re.compile(
    r"\b((take|bring|lead|guide|show|get|walk) me( to)?|(go|head|walk) to|find( me)?|(its )?time (to|for)|lets"
    r"|(i|we) (want|need|have|wish) to|(i|we) (want|need|wanna|should|must|feel like|fancy|could (use|do with))"
    r"|(id|i would) (like|love)( to)?|where (can|do|does|should) (i|we)|im|i am"
    r"|(somewhere|a place|the place)( to| where)?( i can)?)\b"
)
"""What all wishes share, and would make them all look alike."""
_WISHFUL = re.compile(
    r"\b(i|im|ive|id|we|my|our|lets|time|its|where\w*|somewhere|something to|needs?|want|must|should|has to)\b"
)
_DOG_ORDERS = ("sit", "sit down", "lie down", "sleep", "rest", "relax", "fetch", "play dead")
_DENIES = re.compile(r"\b(not|dont|never|no longer|no need|didnt|wont)\b(?! (eaten|had|slept|mind|know))")


class Wishes:
    def __init__(self, embed: Callable[[Sequence[str]], np.ndarray]) -> None:
        """`embed` gives a unit vector for each sentence."""
        self._embed = embed
        self._names = np.array([name for name, _ in _EXAMPLES])

    @cached_property
    def _examples(self) -> np.ndarray:
        return self._embed([_gist(example) for _, example in _EXAMPLES])

    def meant(self, text: str, wary: bool = False) -> str | None:
        """`text` is words and pauses. Its clearest clause decides."""
        text = _POLITE.sub("", text)
        if _DENIES.search(text) or plain(text) in _DOG_ORDERS:
            return None
        least = LEAST_SCORE if _WISHFUL.search(text) and not wary else WARY_SCORE
        clauses = [clause for clause in dict.fromkeys(map(_gist, [text, *re.split(r",|\bso\b", text)])) if clause]
        if not clauses:
            return None
        likeness = self._embed(clauses) @ self._examples.T
        # The second best example counts too, so that one chance likeness is not enough.
        scores = np.stack([np.sort(likeness[:, self._names == name])[:, -2:] @ (0.3, 0.7) for name in NEEDS], 1)
        scores += CUE_SCORE * np.array([[bool(cue.search(clause)) for cue in _CUES] for clause in clauses])
        idle = list(NEEDS).index("nothing")
        scores[scores <= scores[:, idle, None]] = 0
        return list(NEEDS)[int(scores.max(0).argmax())] if scores.max() >= least else None


def _gist(text: str) -> str:
    return plain(_FRAME.sub("", plain(text)))
