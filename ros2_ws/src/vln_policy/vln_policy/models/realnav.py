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
        """The one prompt builder, for training and the robot alike."""
        before, _, after = (
            part.replace("{instruction}", instruction) for part in self.config.prompt.partition("{frames}")
        )
        label = self.config.frame_label.replace("{total}", str(len(frames)))
        shown = [part for n, frame in enumerate(frames, 1) for part in (label.replace("{number}", str(n)), frame)]
        return [*filter(None, (before, *shown, after)), *map(Query, range(QUERIES))]

    def forward(self, prepared: Sequence[Any]) -> Prediction:
        return self.head(self.backbone(prepared))
