"""What a robot needs to know of a policy, wherever that runs."""

from pydantic import Field

from vln_common.files import Settings, Versioned
from vln_common.robot import Robot

Polygon = list[tuple[float, float]]


class Target(Settings):
    """One place that can be driven to: an object, a huddle of objects of one name, or a room."""

    name: str
    room: bool = False
    outlines: list[Polygon] = Field(default_factory=list)
    zones: list[Polygon] = Field(default_factory=list)
    """The floor from which it counts as passed."""


def plain_request(label: str) -> str:
    """The one wording in which a one-building network is asked for a target."""
    return f"Go to the {label}."


class Card(Versioned):
    format_version: int = 2
    robot: Robot
    places: dict[str, list[str]] = Field(default_factory=dict)
    """Names with their aliases. Where there are any, other destinations are refused."""
    targets: dict[str, Target] = Field(default_factory=dict)
    """By label, which tells those of one name apart: "table by the window"."""
    approaches: dict[str, list[tuple[float, float, float]]] = Field(default_factory=dict)
    """For each label: x, y and yaw on the run's map at which to stand, one for each of its objects."""
