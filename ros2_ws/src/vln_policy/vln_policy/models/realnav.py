"""RealNav: an instruction, a history of frames and three navigation tokens go in; eight waypoints come out."""

from collections.abc import Sequence
from typing import Any

from vln_common.plan import Plan
from vln_policy.history import Seen
from vln_policy.models.backbone import QUERIES, Backbone, Prompt, Query
from vln_policy.models.config import PolicyConfig
from vln_policy.models.head import Prediction, WaypointHead
from vln_policy.models.navigator import Navigator


class RealNav(Navigator):
    def __init__(self, config: PolicyConfig, backbone: Backbone) -> None:
        super().__init__(config, backbone)
        self.head = WaypointHead(backbone.width, config.head_widths, modes=config.head == "modes")

    def prompt(self, instruction: str, frames: list[Seen]) -> Prompt:
        return [*self.user_turn(instruction, frames), *map(Query, range(QUERIES))]

    def forward(self, prepared: Sequence[Any]) -> Prediction:
        return self.head(self.backbone(prepared))

    def plans(self, prepared: Sequence[Any]) -> list[Plan]:
        return self.head.plans(self(prepared).best())
