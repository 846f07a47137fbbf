"""Which of a sentence's mentions are to be passed or visited, and in what order."""

import re

from vln_policy.destinations import UnknownPlace
from vln_policy.language.mentions import Mention

PURPOSE = re.compile(r"\b(so|because|since|to (watch|see|use|get|put|check|grab|fetch))\b")
_STOP_THERE = re.compile(r"\b(stop|wait|halt|stay) (right )?(there|(\w+ ){1,3}it)\b")


def in_order(mentions: list[Mention]) -> list[Mention]:
    """The places to pass and to visit, ending with the goal. Empty if there is no goal."""
    for number, mention in enumerate(mentions):
        if PURPOSE.search(mention.before) and any(m.role == "goal" for m in mentions[:number]):
            mentions = mentions[:number]
            break
    goals = [m for m in mentions if m.role == "goal"]
    asides = [m for m in mentions if m.role == "aside"]
    if asides and goals and goals[0].before.endswith("then ") and asides[0] is mentions[0]:
        goals.insert(0, asides[0])
    if not goals and mentions and mentions[-1].role == "passing" and _STOP_THERE.search(mentions[-1].after):
        goals = mentions[-1:]
    if not goals and len({m.name for m in asides if not m.alternative}) > 1:
        raise UnknownPlace(f"names the {' and the '.join(m.name for m in asides)}. Say which to go to")
    goals = goals or asides
    if not goals:
        return []
    first = [m for m in goals if re.search(r"\b(after|but first|once)\b[^,]*$", m.before) and m is not mentions[0]]
    first = [m for m in first if not re.search(r"\bafter (that|which|this)\b", m.before) and "," not in m.before[-4:]]
    last = [m for m in goals[:1] if m.before.startswith("before ")]
    goal = (last or [m for m in goals if not any(m is f for f in first)] or goals)[-1]
    return [*(m for m in mentions if m is not goal and (m.role == "passing" or any(m is g for g in goals))), goal]
