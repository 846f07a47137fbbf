"""A checkpoint's config.json."""

from typing import Literal

from pydantic import Field

from vln_policy.card import Card
from vln_policy.history import Rule
from vln_policy.models.compact.config import CompactConfig

Head = Literal["modes", "regression"]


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
