"""The turns and distances that an instruction gives."""

import re

from vln_policy.destinations import Directions

NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NOT_A_SIDE = r"\b(?! (?:away|now|up|there|past|by the|next to|beside|in front|place|behind|around))"
_TURN = re.compile(
    r"\b(?:(?:turn|bear|veer|swing|take|make|hang)\w* (?:(?:to|the|your|a|\w+ly|sharp|slight|another) )*(left|right)"
    rf"\b(?! (?:away|now|place|around))|(?:go|head) (left|right){_NOT_A_SIDE}"
    r"|turn\w* (?:(?:all the way |right )?a?round(?! the)|to face the other way))"
)
HAND = re.compile(rf"\b(left|right){_NOT_A_SIDE}")
_FIRST = re.compile(r"((please|first|now|start by|begin by|,) )*(?=turn)")
_AHEAD = re.compile(r"(\w+ ){1,3}(straight (ahead|on)|the way you are facing)")
_METRES = re.compile(rf"\b(a|\d\d?|{'|'.join(NUMBERS)}) (m|metres?|meters?)\b")


def directions(text: str) -> Directions:
    """`text` is words and pauses."""
    turns = list(_TURN.finditer(text))
    first, sides = _FIRST.match(text), [turn[1] or turn[2] or "around" for turn in turns]
    opening = sides.pop(0) if first and turns and turns[0].start() == first.end() else None
    counts = (count for count, _ in _METRES.findall(text))
    metres = sum(int(count) if count.isdigit() else 1 + (count != "a" and NUMBERS.index(count)) for count in counts)
    return Directions("ahead" if _AHEAD.match(text) and not opening else opening, tuple(sides), metres)
