"""What a checkpoint records of its `compact` backbone."""

from typing import Any, Literal

from pydantic import Field

from vln_common.files import Settings


class CompactConfig(Settings):
    kind: Literal["compact"] = "compact"
    bounds_m: tuple[float, float, float, float]
    """The least x and y of the building in the map frame, then the greatest."""
    viewpoints: int = Field(gt=0)
    text_encoder: dict[str, Any]
    """Its transformers configuration."""
    width: int = 64
    layers: int = 2
    place_channels: int = 96
    view_channels: int = 32
    requests: list[str] = Field(default_factory=list)
    """The texts that it was trained on, each with a grid of its own. Format 1 lists none, and reads any text."""
    levels: bool = False
    """Whether it finds out from the frames how far the camera's pitch is from the profile's."""
    avoids: bool = False
    """Whether it senses obstacles that the scan did not hold, and goes round them."""
