"""A checkpoint's config.json."""

from typing import Any, Literal

from pydantic import Field

from vln_common.files import Settings
from vln_policy.card import Card
from vln_policy.history import Rule

Head = Literal["modes", "regression"]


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


class PolicyConfig(Card):
    method: Literal["realnav"] = "realnav"
    backbone: CompactConfig
    prompt: str = "{instruction}"
    history_rule: Rule = "streaming"
    history_frames: int = Field(default=18, ge=1)
    head: Head = "modes"
    """`regression` is the paper's: one trajectory, which stops by not moving."""
    head_widths: tuple[int, int] = (128, 64)
    """The paper's are 512 and 256."""
