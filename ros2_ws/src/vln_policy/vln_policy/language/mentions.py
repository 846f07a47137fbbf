"""Find the places that a sentence names, and the part that each plays in it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Role = Literal["goal", "passing", "origin", "aside", "topic"]
"""An `aside` is named with no word that sends the robot there. A `topic` is only talked about."""

_LONGEST_NAME = 12
_ARTICLE = r"(?:the|a|an|my|our|your|some|any|that|this|these|those)"
_PREPOSITION = r"(?:to|at|by|in|into|on|onto|of|for|from|near|past|with|towards?|and|then|or|until|so|after|before)"
_DESCRIBED = re.compile(rf"(?:\b{_ARTICLE} ((?:(?!(?:{_ARTICLE}|{_PREPOSITION}) )\w+ ){{0,3}}))?$")
_NEXT_TO = r"by|near|nearest(?: to)?|closest to|close to|next to|beside|in front of|behind|opposite|across from|facing"
_TURN = r"(?:turn|bear|veer|swing|(?:take|make|hang) a)\w*"
_QUALIFIER = re.compile(rf"(?:(?:that|which) (?:is|stands) |thats )?(?:{_NEXT_TO}|in|inside|under|on|of|at|with) $")
_SIDE = r"(?:(?:is|will be|should be) )?(?:on|to) (?:your|the) (left|right)\b"
_ROLES: list[tuple[Role, re.Pattern[str]]] = [
    ("topic", re.compile(r"(?<!how )(?<!what )\babout $|\b(buy|sell|order|draw|spell|describe|define|translate) $")),
    ("goal", re.compile(r"\b(want|like|need|fetch|grab|(get|bring) me) (an?|some\w*|my) (\w+ ){0,3}from $")),
    (
        "origin",
        re.compile(r"\b(from|leav\w+|exit\w*|out of|your back to|(start\w*|begin\w*|you are|youre) \w+( to)?) $"),
    ),
    ("passing", re.compile(r"\b(past|pass\w*( by)?|through|via|way of|across|cross\w*|along\w*|a?round|beyond) $")),
    ("passing", re.compile(rf"\b(between|skirt\w*|{_TURN} (\w+ ){{1,3}}(at|by|near|after|before|reach)) $")),
    ("goal", re.compile(rf"\b({_NEXT_TO}|to|2|goto|at|towards?|in|into|on|inside|for|then|before|after) $")),
    ("goal", re.compile(r"\b(find|reach\w*|approach\w*|visit\w*|enter\w*|locate|show me|wheres|where (is|are)) $")),
]
_ON_THE_WAY = re.compile(r"\b(towards?|into|enter\w*|reach\w*|by|near|after) $")


@dataclass
class Mention:
    name: str
    role: Role
    before: str
    """The words since the last mention, up to this one's article. Like those below, each is followed by a space."""
    adjectives: str | None
    """Those after its article, or None if it has no article."""
    after: str = ""
    qualifiers: list[str] = field(default_factory=list)
    """The names in "the table by the window" and "the kitchen table" that say which."""
    alternative: bool = False
    """Whether it follows an "or"."""

    @property
    def side(self) -> str | None:
        found = re.match(_SIDE, self.after)
        return found[1] if found else None

    @property
    def on_the_way(self) -> bool:
        """For a goal that another follows: whether going past it will do."""
        return bool(_ON_THE_WAY.search(self.before) or re.match(rf"(, )?(and |then )*{_TURN}", self.after))


def find_mentions(said: list[str], names: Mapping[str, str]) -> list[Mention]:
    """`names` maps each phrase, with its spaces left out, to what it names. The longest phrase wins."""
    gaps, found, start = [""], [], 0
    while start < len(said):
        for end in range(min(len(said), start + _LONGEST_NAME), start, -1):
            phrase = "".join(said[start:end])
            forms = (phrase, phrase.removesuffix("s"), re.sub(r"(?<=[hx])es$", "", phrase))
            if (name := next((names[form] for form in forms if form in names), None)) and said[end - 1] != "s":
                found.append(name)
                gaps.append("")
                start = end
                break
        else:
            gaps[-1] += said[start] + " "
            start += 1
    mentions: list[Mention] = []
    for name, gap, after in zip(found, gaps, gaps[1:], strict=False):
        described = _DESCRIBED.search(gap)
        assert described
        before, last = gap[: described.start()], mentions[-1] if mentions else None
        if last and not gap:
            last.qualifiers.append(last.name)
            last.name = name
        elif last and _QUALIFIER.match(before) and not (before == "with " and re.match(_SIDE, after)):
            last.qualifiers.append(name)
        else:
            mentions.append(Mention(name, _role(before, after, last), before, described[1]))
            mentions[-1].alternative = before in ("or ", ", or ", "or to ")
        mentions[-1].after = after
    return mentions


def _role(before: str, after: str, last: Mention | None) -> Role:
    if last and re.fullmatch(r"(, )?((and|or|and then) )?", before) and last.role != "aside":
        return last.role if last.role != "origin" or "," not in before else "aside"
    if re.match(_SIDE, after) and not re.search(r"\b(to|at|by|beside|near|reach|find|is|of|for) $", before):
        return "passing"
    role: Role = next((role for role, pattern in _ROLES if pattern.search(before)), "aside")
    return "passing" if role == "goal" and re.match(rf"(, )?{_TURN}", after) and "to " not in before else role
