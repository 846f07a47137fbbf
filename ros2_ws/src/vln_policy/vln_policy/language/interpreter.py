"""From an instruction to an itinerary through one building's targets. What could only be guessed at is refused."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from vln_policy.destinations import MAX_INSTRUCTION_CHARS, Leg, UnknownPlace
from vln_policy.language.building import KIND_OF, Building
from vln_policy.language.directions import directions
from vln_policy.language.kinds import ELSEWHERE
from vln_policy.language.mentions import Mention, find_mentions
from vln_policy.language.needs import NEEDS
from vln_policy.language.order import PURPOSE, in_order
from vln_policy.language.wishes import Wishes
from vln_policy.language.words import mend, words

LEAST_CHANCE, WARY_CHANCE = 0.4, 0.75
_ORDERED = re.compile(
    r"\b(?:(?:go|walk|head|move|drive|navigate|come|way|(?:take|lead|bring) me) (?:\w+ )?(?:to|into)|find) "
    r"(?:the|my|our|a) ([^,]+)"
)
_SENTENCE = re.compile(r"\b(i|im|ive|id|me|my|we|our|lets|its|the|a|this|these|those|to|is|are|for|needs?|wants?)\b")
_FORBIDS = re.compile(
    r"\b(avoid\w*|except|instead of|rather than|anywhere but|(keep|stay|steer)\w* (\w+ )?(away|clear|off|out of)"
    r"|without (going|pass|enter|cross|walk)\w*|(stop|quit) (going|walking|heading|moving)|cancel|forget|nevermind)\b"
)
_LEAVES = re.compile(r"\bget\w* (\w+ )?(away|clear|off|out of)\b")
"""Of a place it forbids, but "I want to get out of these clothes" is a need."""
_NEGATES = re.compile(r"\b(not|never|no|cannot|(do|does|did|ca|wo|is|are|should|must)nt)\b(?! (stop|mind))[^,]*$")
_POLITE = re.compile(
    r"\b(if (you dont mind|(its|it is) (not too much|no) trouble)|why (not|dont (you|we))|no rush|(ca|wo|could)nt you"
    r"|(dont|do not) (hesitate|forget) to) "
)
_ASKS = re.compile(r"\b(want|need|like|love|time|lets|please|where\w*|guard|open|use|watch|look|about)\b")
_FILLER = re.compile(r"\b(hey|okay|robot|now|next|and|just|yes|try|inspect|hit|too|\w\w?)\b")
_QUESTION = re.compile(r"(\w+ , )?(what(s| is| colou?r| size)|why|who|when (is|was|did)|how (much|many|old|big|is))\b")
_MOVES = re.compile(r"\b(go\w*|walk|head|move|drive|take|lead|come|get|way|navigate|show|see|check|run|seek)\b")
_SOMEWHERE = re.compile(r"\b(?:to|into|towards?|(?:stop|wait|halt) (?:at|by|in)|reach) (?:the|my|our|a) ([^,]+)")
_NOWHERE_ELSE = re.compile(
    r"(\w+ ){0,2}(left|right|end|corner|side|front|back|middle|edge|wall|doorway|room|spot|place|stop|halt|way|goal"
    r"|destination|thing|seat|one|area|something)\b"
)
_PICKS_ONE = re.compile(
    r"\b(red|orange|yellow|green|blue|purple|pink|brown|black|white|gr[ae]y|other|second|third|fourth|left|right"
    r"|f[au]rthest|biggest|largest|smallest)\b"
)
_STEERING = (
    "the go to walk take head move drive navigate find please towards through past left right turn stop wait near next "
    "beside from then where front avoid dont want need"
)


class English(NamedTuple):
    """What a text encoder knows of the language."""

    wishes: Wishes
    is_word: Callable[[str], bool]


class Interpreter:
    def __init__(self, building: Building, english: English | None = None) -> None:
        """Without `english`, typos stay as they are and needs are refused."""
        self._building, self._english = building, english
        self._names = {phrase.replace(" ", ""): name for phrase, name in building.phrases.items()}
        parts = (word for phrase in building.phrases for word in phrase.split())
        self._place_words = {word: KIND_OF.get(word, word).removesuffix("s") for word in parts}
        wish_words = english.wishes.words if english else []
        self._other_words = dict.fromkeys((*_STEERING.split(), *wish_words), "")

    def itinerary(self, instruction: str) -> list[Leg]:
        """The last leg is the goal. Raises `UnknownPlace`, which lists the targets."""
        try:
            if len(instruction) > MAX_INSTRUCTION_CHARS:
                raise UnknownPlace(f"is too long: the limit is {MAX_INSTRUCTION_CHARS} characters")
            return self._read(self.mended(instruction))
        except UnknownPlace as cause:
            known = ", ".join(self._building.targets)
            raise UnknownPlace(f"{instruction[:200]!r} {cause}. This policy knows: {known}.") from None

    def mended(self, instruction: str) -> str:
        said = words(instruction)
        if self._english:
            said = [self._mended_word(word, self._english.is_word) for word in said]
        return _POLITE.sub("", "".join(word + " " for word in said))

    def _mended_word(self, word: str, is_word: Callable[[str], bool]) -> str:
        if word in self._other_words:
            return word
        if (place := mend(word, self._place_words, is_word)) in self._place_words:
            return place
        # So many words are expected here that one with a letter changed may well be meant: "recite", not "recipe".
        other = mend(word, self._other_words, is_word)
        return other if len(other) != len(word) or sorted(other) == sorted(word) else word

    def mentions(self, text: str) -> list[Mention]:
        return find_mentions(text.split(), self._names)

    def _read(self, text: str) -> list[Leg]:
        mentions = self.mentions(text)
        unnamed = " ".join([*(m.before for m in mentions), mentions[-1].after]) if mentions else text
        forbids = _FORBIDS.search(unnamed)
        may_be_a_need = not forbids and (not mentions or self._names_in_passing(text, mentions))
        if may_be_a_need and (labels := self._needed(text, mentions)):
            return [Leg(labels)]
        if forbids or _LEAVES.search(unnamed) or any(_NEGATES.search(m.before) for m in mentions):
            raise UnknownPlace("says what not to do. Say only where to go")
        if any(m.role == "topic" for m in mentions) or (mentions and _QUESTION.match(text) and not _MOVES.search(text)):
            raise UnknownPlace("does not ask to go anywhere")
        stops = in_order(mentions)
        if not stops:
            raise UnknownPlace("does not say where to stop" if mentions else "asks for no known place")
        goal = stops[-1]
        if goal.role == "aside" and _only_talk(goal, text):
            raise UnknownPlace("does not ask to go anywhere")
        if (beyond := _SOMEWHERE.search(PURPOSE.split(mentions[-1].after)[0])) and not _NOWHERE_ELSE.match(beyond[1]):
            raise UnknownPlace(f"asks for the {beyond[1].strip()}, which is not a known place")
        legs: list[Leg] = []
        for mention in stops:
            passing = mention.role == "passing" or mention.on_the_way
            labels = self._labels(mention, needed=not passing or mention is goal)
            if mention.alternative and legs:
                legs[-1] = Leg(tuple(dict.fromkeys(legs[-1].labels + labels)), passing)
            elif labels:
                legs.append(Leg(labels, passing, mention.side if passing else None))
        one_visit = all(leg.passing for leg in legs[:-1])
        return [*legs[:-1], Leg(legs[-1].labels, directions=directions(text if one_visit else ""))]

    def _labels(self, mention: Mention, needed: bool) -> tuple[str, ...]:
        """A landmark that is not known is let go, since the goal is still clear."""
        labels = self._building.called(mention.name)
        for qualifier in mention.qualifiers:
            labels = self._building.narrowed(labels, qualifier)
        number = re.match(r"(number )?\d+ (?!m |met|feet|ft |step|sec|min)", mention.after)
        if needed and (number or not labels):
            which = f"{mention.name} {number[0].strip()}" if number else mention.name
            which += "".join(f" ({qualifier})" for qualifier in mention.qualifiers)
            raise UnknownPlace(f"asks for the {which}, which is not a known place")
        if needed and len(labels) > 1 and _PICKS_ONE.search(mention.adjectives or mention.before):
            raise UnknownPlace(f"could mean the {' or the '.join(labels)}. Say which")
        return tuple(labels)

    def _needed(self, text: str, mentions: list[Mention]) -> tuple[str, ...]:
        """The targets that the text most likely calls for, if it is sure enough. It may name things in passing."""
        chances = self._english.wishes.chances(text) if self._english else {}
        pooled = defaultdict[tuple[str, ...], float](float)
        for need, chance in chances.items():
            pooled[self._building.met[need]] += chance
        labels = max(filter(None, pooled), key=pooled.__getitem__, default=())
        # "Go to the zoo" and "I need to wash the car" name what is not here, so they get less benefit of the doubt.
        named = _ORDERED.search(text)
        wary = (named and not _NOWHERE_ELSE.match(named[1])) or any(m.adjectives is not None for m in mentions)
        if labels and pooled[labels] >= (WARY_CHANCE if wary or not _SENTENCE.search(text) else LEAST_CHANCE):
            return labels
        if not mentions and chances and chances[need := max(chances, key=chances.__getitem__)] >= WARY_CHANCE:
            raise UnknownPlace(f"calls for a {NEEDS[need][0][0]}, which is not a known place")
        return ()

    def _names_in_passing(self, text: str, mentions: list[Mention]) -> bool:
        """Whether its mentions could be mere props of a need, as in "I want to throw this box away"."""
        if any(mention.role == "goal" or mention.name in ELSEWHERE for mention in mentions) and _ORDERED.search(text):
            return False
        in_hand = re.search(r"\b(this|these)\b", text)
        return len(text.split()) > 3 and not any(
            self._building.called(m.name) and (m.role != "aside" or not in_hand) for m in mentions
        )


def _only_talk(aside: Mention, text: str) -> bool:
    """As in "break the TV" and "the bed is on fire", though not a bare "the bed"."""
    acted_on = aside.adjectives is not None and _FILLER.sub("", aside.before.split(",")[-1]).strip()
    return bool(acted_on or re.match("(is|are|was|looks|has) ", aside.after)) and not (
        _MOVES.search(text) or _ASKS.search(text)
    )
