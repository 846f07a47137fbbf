"""What an author is told, and how its reply is read."""

import re
import unicodedata
import zlib

from scan2nav.authors.author import Question
from scan2nav.authors.pictures import GOAL_VIEWS, ROUTE_FRAMES
from scan2nav.episodes.checks import facts
from scan2nav.episodes.episode import Episode, Kind
from scan2nav.episodes.site import Site

WORDS: dict[Kind, tuple[int, int]] = {"route": (25, 40), "goal": (6, 18), "demand": (8, 22)}
TASKS: dict[Kind, str] = {
    "route": "Tell the robot how to follow this route: its turns and landmarks in order, and then where to stop.",
    "goal": "Tell the robot to go to the {place}. Name it, and give no turns or other places.",
    "demand": (
        "Speak as a person who needs the {place}. Say what you want to do, starting with I, so that the robot "
        "can tell where to go. Never name the place or anything else in the room."
    ),
}
TONES = ("plain", "polite", "casual", "brisk", "friendly", "formal")
"""Models repeat themselves when every question is put alike."""


def question(episode: Episode, site: Site, pictures: tuple[bytes, ...], refused: list[tuple[str, str]]) -> Question:
    """`refused` holds the earlier replies, each with what was wrong with it."""
    seed = zlib.crc32(episode.route.tobytes())
    (least, most), tone = WORDS[episode.kind], TONES[seed % len(TONES)]
    lines = [f"The last {GOAL_VIEWS} pictures show where a robot must go: the {episode.place}."]
    if episode.kind == "route":
        lines.insert(0, f"The first {ROUTE_FRAMES} pictures show a route through a building, in order.")
        lines.append(f"The map says, and is right where the pictures are unclear: {facts(episode, site)}")
    lines += [f'"{text[:300]}" will not do: {why}' for text, why in refused]
    task = TASKS[episode.kind].format(place=episode.place)
    lines.append(f"{task} Be {tone}. Use {least} to {most} words. Reply with those words alone.")
    return Question("\n".join(lines), pictures, seed)


def tidy(reply: str) -> str:
    """The instruction in a reply, without the reasoning, label, quotation marks or Markdown round it."""
    text = re.sub(r"```\w*|[*`#]", "", reply.rpartition("</think>")[2])
    text = "".join(c for c in " ".join(text.split()) if unicodedata.category(c)[0] != "C")
    return re.sub(r"^[^:.]{0,40}\b(instruction|answer|request)s?:", "", text, flags=re.I).strip(" \"'\u201c\u201d")


def wrong_length(text: str, kind: Kind) -> str | None:
    (least, most), count = WORDS[kind], len(text.split())
    return None if least <= count <= most else f"it has {count} words, not {least} to {most}"
