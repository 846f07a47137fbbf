"""What a checkpoint records of its geometry branch."""

from typing import Literal

from pydantic import Field, PositiveInt

from vln_common.files import Settings


class Fusing(Settings):
    """The defaults are JanusVLN's, but for `added_to`."""

    first_frames: int = Field(default=8, ge=1)
    latest_frames: int = Field(default=48, ge=1)
    """The memory holds so many of an episode's first frames, and so many of its latest."""
    hidden: PositiveInt = 4096
    weight: float = 0.2
    added_to: Literal["own", "every"] = "own"
    """A frame's geometry goes to its own tokens, or, as JanusVLN has it, the newest frame's to every frame's."""


class Shape(Settings):
    """The defaults are VGGT-1B's."""

    width: PositiveInt = 1024
    heads: PositiveInt = 16
    patch_px: PositiveInt = 14
    patches_a_side: PositiveInt = 37
    registers: PositiveInt = 4
    patch_depth: PositiveInt = 24
    depth: PositiveInt = 23
    """Pairs of blocks. The last of the 24 is left out, since the features are read before it."""


class GeometryConfig(Settings):
    shape: Shape = Shape()
    fusing: Fusing = Fusing()
