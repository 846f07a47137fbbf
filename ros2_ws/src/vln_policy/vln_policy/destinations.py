"""Where an instruction sends a one-building policy."""

from typing import NamedTuple

MAX_INSTRUCTION_CHARS = 500


class UnknownPlace(ValueError):
    """The instruction does not clearly ask for a place that the policy knows."""


class Directions(NamedTuple):
    opening: str | None = None
    """How to set off: left, right, around or ahead."""
    turns: tuple[str, ...] = ()
    metres: int = 0
    """All the distances given, added up."""


class Leg(NamedTuple):
    labels: tuple[str, ...]
    """Targets, of which any will do."""
    passing: bool = False
    """Whether going past is enough."""
    side: str | None = None
    """Left or right: the side on which to pass it."""
    directions: Directions = Directions()
    """For the whole way, if this is the only place to visit."""
