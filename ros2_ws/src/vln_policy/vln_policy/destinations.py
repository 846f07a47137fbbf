"""Refuse an instruction that a one-building policy could only guess at."""

import re
import unicodedata

MAX_INSTRUCTION_CHARS = 500
_NEGATION = re.compile(r"\b(not|never|avoid\w*|away|except|cannot|dont|\w+n t)\b")
_LANDMARK = re.compile(
    r"\b(from|leave|leaving|past|pass|passing|(start|starting|are|re) (at|by|near))( the| my| our)? $"
)


class UnknownPlace(ValueError):
    """The instruction does not ask for exactly one place that the policy knows."""


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def check_destination(instruction: str, places: dict[str, list[str]]) -> str:
    """The one of `places` (names, with their aliases) that is asked for. Others may appear as landmarks."""
    known = f"This policy knows: {', '.join(places)}."
    if len(instruction) > MAX_INSTRUCTION_CHARS:
        raise UnknownPlace(f"An instruction may have {MAX_INSTRUCTION_CHARS} characters at most. {known}")
    names = {_words(alias): name for name, aliases in places.items() for alias in aliases if _words(alias)}
    names |= {_words(name): name for name in places}
    mention = re.compile(rf"\b({'|'.join(sorted(names, key=len, reverse=True))})s?\b")
    text = _words(instruction)
    asked = {names[found[1]] for found in mention.finditer(text) if not _LANDMARK.search(text[: found.start()])}
    if _NEGATION.search(mention.sub("", text)):
        raise UnknownPlace(f"{instruction!r} says where not to go. Say only where to go. {known}")
    if not asked:
        raise UnknownPlace(f"{instruction!r} asks for no known place. {known}")
    if len(asked) > 1:
        raise UnknownPlace(f"{instruction!r} asks for {' and '.join(sorted(asked))}. Give one at a time. {known}")
    return asked.pop()
