"""Model-written phrases from which instructions are built. The two splits share no way of asking for the goal."""

from typing import Literal

Split = Literal["train", "test"]


def _each(text: str) -> tuple[str, ...]:
    return tuple(" ".join(phrase.split()) for phrase in text.split("|"))


REQUESTS: dict[Split, tuple[str, ...]] = {
    "train": _each("""
        go to the {goal} | walk to the {goal} | move to the {goal} | drive to the {goal} | find the {goal} |
        take me to the {goal} | navigate to the {goal} | head for the {goal} | come to the {goal} |
        approach the {goal} | find your way to the {goal} |
        wait {at} the {goal} | show me the {goal} | go and stand {at} the {goal} | look for the {goal} |
        meet me {at} the {goal} | travel on until you reach the {goal} | go back to the {goal}
    """),
    "test": _each("""
        make your way to the {goal} | head over to the {goal} | lead me to the {goal} | proceed towards the {goal} |
        get yourself over to the {goal} | park yourself {at} the {goal} | escort me to the {goal} | locate the {goal}
    """),
}
OPENINGS = _each("| | | please | could you | robot, | now | okay, | hey, can you | I'd like you to | when you can,")
ENDINGS = _each(
    "| | , please | and stop | and wait there | for me | right now | , thanks | and stay put | straight away"
)
BESIDE = _each("by | next to | beside | near | at")
NEAR = _each("by | next to | beside | near | closest to")

OPENING_TURNS = {
    "ahead": _each("go straight ahead | set off the way you are facing | start by walking straight on"),
    "around": _each("turn around | turn to face the other way | start by turning all the way around"),
    "side": _each("turn {side} | start by turning {side} | turn to your {side} | first turn {side} on the spot"),
}
LEAVING = _each("leave the {name} behind | move away from the {name} | set out from the {name}")
LEAVING_ROOM = _each("leave the {name} | walk out of the {name} | exit the {name}")
STRAIGHT = _each("walk on for {far} | continue for {far} | carry on for {far} | go forward {far}")
TURNS = _each("turn {side} | take a {side} | make a {side} turn | bear {side}")
TURNS_AT = _each("turn {side} at the {name} | take a {side} by the {name} | bear {side} near the {name}")
PASSING = _each("walk past the {name} | pass the {name} | continue past the {name} | carry on past the {name}")
PASSING_SIDE = _each("""
    pass the {name} on your {side} | keep the {name} on your {side} | walk on with the {name} on your {side} |
    go past the {name} on your {side}
""")
THROUGH = _each("go through the {name} | cross the {name} | continue through the {name}")
ENTERING = _each("enter the {name} | go into the {name} | carry on into the {name}")
ARRIVALS: dict[Split, tuple[str, ...]] = {
    "train": _each("""
        stop {at} the {goal} | wait {at} the {goal} | keep going until you reach the {goal} and stop there |
        walk up to the {goal} and stop | finish {at} the {goal} | head for the {goal} and wait there for me
    """),
    "test": _each("""
        come to a halt {at} the {goal} | end your walk {at} the {goal} | proceed to the {goal} and remain there |
        make your way over to the {goal}, where you should stand still
    """),
}
JOINS = _each(", | , then | and | . | . Then | . Next, | . From there,")

PLEAS: dict[Split, tuple[str, ...]] = {
    "train": _each("""
        {need}. Take me to the right place. | {need}, so lead the way. | {need}. Can you help me out? |
        Hey robot, {need}. | {need}. Show me where to go, please. | {need}.
    """),
    "test": _each("""
        {need}. Could you sort that out for me? | Listen, {need}. | {need}, so let's get going. |
        {need}. You know where to bring me. | {need}.
    """),
}
