"""RealNav: an instruction, a history of frames and three navigation tokens go in; eight waypoints come out."""

from collections.abc import Sequence
from typing import Any

from torch import nn

from vln_policy.history import Seen
from vln_policy.models.backbone import QUERIES, Backbone, Prompt, Query
from vln_policy.models.config import PolicyConfig
from vln_policy.models.head import Prediction, WaypointHead


class RealNav(nn.Module):
    def __init__(self, config: PolicyConfig, backbone: Backbone) -> None:
        super().__init__()
        self.config = config
        self.backbone = backbone
        self.head = WaypointHead(backbone.width, config.head_widths, modes=config.head == "modes")

    def text(self, instruction: str) -> str:
        return self.config.prompt.replace("{instruction}", instruction)

    def prompt(self, instruction: str, frames: list[Seen]) -> Prompt:
        return [self.text(instruction), *frames, *map(Query, range(QUERIES))]

    def forward(self, prepared: Sequence[Any]) -> Prediction:
        return self.head(self.backbone(prepared))
