"""Check an instruction against its episode's geometry, whatever wrote it."""

from dataclasses import replace
from functools import cache

from scan2nav.episodes.course import Course
from scan2nav.episodes.episode import TEMPLATES, Episode
from scan2nav.episodes.site import ZONE_M, Site
from vln_policy.destinations import Leg, UnknownPlace
from vln_policy.language.directions import HAND, directions
from vln_policy.language.interpreter import English, Interpreter


def fault(episode: Episode, site: Site) -> str | None:
    """Why the instruction does not fit its route and type, if it does not."""
    reader, course = _reader(episode, site), Course(site, episode.start, episode.route)
    text = reader.mended(episode.instruction)
    mentions = reader.mentions(text)
    if episode.kind == "demand":
        if any(episode.place in site.building.called(mention.name) for mention in mentions):
            return "it names the goal"
        if episode.author == TEMPLATES:  # Its need was chosen by the goal. Reading it would weed out the hard ones.
            return None
    try:
        *legs, goal = reader.itinerary(episode.instruction)
    except UnknownPlace as error:
        return str(error).partition(" This policy knows")[0]
    if episode.place not in goal.labels:
        return f"it ends at the {goal.labels[0]}, not the {episode.place}"
    if episode.kind != "demand" and not mentions:
        return "it does not name the goal"
    sided = [mention for mention in mentions if mention.side]
    for mention in sided:
        labels = site.building.called(mention.name)
        if not any(mention.side in course.sides(label, course.passing(label, ZONE_M)) for label in labels):
            return f"the {mention.name} is not on the {mention.side}"
    told = directions(text)
    turned = sum(turn in ("left", "right") for turn in (told.opening, *told.turns))
    if episode.kind != "demand" and len(HAND.findall(text)) > len(sided) + turned:
        return "it has a left or a right that cannot be checked"
    if not course.sets_off(told.opening):
        return f"the route does not set off to go {told.opening}"
    if missed := course.missed_turns(told):
        return f"the route does not turn {missed[0]} there"
    return _misplaced(legs, course)


def satisfying(episode: Episode, site: Site) -> Episode:
    """The episode with every other target that its instruction allows. It must have no fault."""
    goal = _reader(episode, site).itinerary(episode.instruction)[-1]
    return replace(episode, also=tuple(label for label in goal.labels if label != episode.place))


def facts(episode: Episode, site: Site) -> str:
    """The route in plain words, for a language model to keep to."""
    course = Course(site, episode.start, episode.route)
    lines = [{"ahead": "set off straight ahead"}.get(turn, f"turn {turn}") for turn in [course.opening] if turn]
    for _, side, label in sorted([*course.clear_turns(), *course.landmarks()], key=lambda event: event.along_m):
        if not label:
            lines.append(f"turn {side}")
        elif label != episode.place:
            verb = "go through" if site.targets[label].room else "pass"
            lines.append(f"{verb} the {label}{f' on your {side}' if side else ''}")
    return f"{'; '.join([*lines, f'stop at the {episode.place}'])}. The route is {course.length_m:.0f} m long."


def _misplaced(legs: list[Leg], course: Course) -> str | None:
    step = 0
    for leg in legs:
        later = [s for label in leg.labels for s in course.passing(label, ZONE_M) if s >= step]
        if not later:
            return f"the route does not pass the {leg.labels[0]} at that point"
        step = min(later)
    return None


def _reader(episode: Episode, site: Site) -> Interpreter:
    return Interpreter(site.building, None if episode.author == TEMPLATES or episode.kind != "demand" else _english())


@cache
def _english() -> English:
    from vln_policy.language.english import english_of
    from vln_policy.models.compact.text import TextEncoder

    return english_of(TextEncoder.download())
