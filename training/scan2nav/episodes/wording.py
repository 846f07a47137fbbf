"""Instructions that ask for a place. No test wording is ever trained on."""

from typing import Literal

from numpy.random import Generator

Split = Literal["train", "test"]

REQUESTS: dict[Split, tuple[str, ...]] = {
    "train": (
        *("go to the {goal}", "walk to the {goal}", "move to the {goal}", "drive to the {goal}", "find the {goal}"),
        *("take me to the {goal}", "navigate to the {goal}", "head for the {goal}", "come to the {goal}", "{goal}"),
        *("approach the {goal}", "stop at the {goal}", "wait by the {goal}", "show me the {goal}", "the {goal}"),
        *("go and stand next to the {goal}", "look for a {goal} and stop there", "where is the {goal}"),
        *("I want you to go to my {goal}", "your destination is the {goal}", "the {goal} is where you should go"),
        *("travel across the room until you reach the {goal}", "meet me at the {goal}", "go back to the {goal}"),
    ),
    "test": (
        *("make your way to the {goal}", "head over to the {goal} and wait there", "lead me to the {goal}"),
        *("proceed towards the {goal}", "get close to the {goal}, then halt", "I need you beside the {goal}"),
    ),
}
JOURNEYS: dict[Split, tuple[str, ...]] = {
    "train": (
        *(
            "go from the {start} to the {goal}",
            "go to the {goal} from the {start}",
            "from the {start}, find the {goal}",
        ),
        *("leave the {start} and walk to the {goal}", "starting at the {start}, drive to the {goal}"),
        *("come to the {goal}, starting from the {start}", "you are near the {start}. Now move to the {goal}"),
        *("walk past the {start} and stop at the {goal}", "head for the {goal}, leaving the {start} behind"),
        *("navigate to the {goal} after you leave the {start}", "pass the {start} and carry on to the {goal}"),
    ),
    "test": ("make your way from the {start} over to the {goal}", "proceed to the {goal} from the {start}"),
}
OPENINGS = ("", "", "", "", "please ", "could you ", "robot, ", "now ", "okay, ", "hey, can you ")
ENDINGS = ("", "", ".", ".", ".", "!", "?", ", please.", " and stop.", " for me", " right now", ", thanks")


def instruction(rng: Generator, split: Split, goal: str, start: str | None = None) -> str:
    """Ask for `goal`. With `start`, name another place too, so that only word order tells the two apart."""
    template = rng.choice(REQUESTS[split] if start is None else JOURNEYS[split])
    text = f"{rng.choice(OPENINGS)}{template.format(goal=goal, start=start)}{rng.choice(ENDINGS)}"
    return text[0].upper() + text[1:]
