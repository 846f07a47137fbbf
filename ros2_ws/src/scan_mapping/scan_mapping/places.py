"""Named places in the map frame, and `places.yaml`."""

from typing import Annotated

from pydantic import Field, field_validator

from vln_common.files import Settings, Versioned

Metres = Annotated[float, Field(ge=-10_000, le=10_000)]


class Place(Settings):
    name: str = Field(max_length=60, pattern=r"\w")
    aliases: list[str] = Field(default_factory=list)
    outline: list[tuple[Metres, Metres]] = Field(min_length=1)
    """A polygon seen from above, or a single point."""

    @field_validator("name")
    @classmethod
    def _tidy(cls, name: str) -> str:
        return " ".join(name.lower().split())


class Places(Versioned):
    """Several places may share a name; reaching any of them then counts."""

    format_version: int = 2
    named_by: str = "user"
    places: list[Place]
    rooms: list[Place] = Field(default_factory=list)
    """A room is reached by standing within its outline."""
