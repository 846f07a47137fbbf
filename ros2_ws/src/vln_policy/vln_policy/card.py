"""What a robot needs to know of a policy, wherever that runs."""

from pydantic import Field

from vln_common.files import Versioned
from vln_common.robot import Robot


class Card(Versioned):
    robot: Robot
    places: dict[str, list[str]] = Field(default_factory=dict)
    """Names with their aliases. Where there are any, other destinations are refused."""
    approaches: dict[str, list[tuple[float, float, float]]] = Field(default_factory=dict)
    """For each name: x, y and yaw on the run's map at which to stand, one for each object of that name."""
