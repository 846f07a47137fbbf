"""Where an instruction sends a one-building policy."""

from typing import NamedTuple

MAX_INSTRUCTION_CHARS = 500


class UnknownPlace(ValueError):
    """The instruction does not clearly ask for a place that the policy knows."""


class Leg(NamedTuple):
    labels: tuple[str, ...]
    """Targets, of which any will do."""
    passing: bool = False
    """Whether going past is enough."""
