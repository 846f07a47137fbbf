"""RealNav's waypoint head, and the distribution over plans that it defines."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vln_common.plan import EXECUTED_WAYPOINTS, STEP_M, STEP_RAD, WAYPOINTS, Plan
from vln_policy.models.backbone import QUERIES

FORWARD, LEFT, RIGHT, STOP = range(4)
STILL_M, STILL_RAD = 0.04, np.radians(5.0)
REACH = np.arange(1, WAYPOINTS + 1)[:, None] * np.array([STEP_M, STEP_M, STEP_RAD])
"""(K, 3). Waypoints are normalised by the furthest that each can be, so the near ones weigh as much as the far."""


class Action(NamedTuple):
    mode: Tensor
    """(B,)."""
    waypoints: Tensor
    """(B, K, 3), normalised."""


class Prediction(NamedTuple):
    logits: Tensor
    """(B, modes)."""
    waypoints: Tensor
    """(B, modes, K, 3), normalised."""

    def of(self, mode: Tensor) -> Tensor:
        return self.waypoints[torch.arange(len(mode)), mode]

    def best(self) -> Action:
        mode = self.logits.argmax(1)
        return Action(mode, self.of(mode))

    def sample(self, sigma: float) -> Action:
        mode = torch.multinomial(self.logits.softmax(1), 1)[:, 0]
        mean = self.of(mode)
        return Action(mode, mean + sigma * torch.randn_like(mean) * (mode != STOP)[:, None, None])

    def log_probability(self, action: Action, sigma: float) -> Tensor:
        """(B,), less a constant: the mode's, plus a Gaussian's on the waypoints that are executed."""
        error = (action.waypoints - self.of(action.mode))[:, :EXECUTED_WAYPOINTS] / sigma
        return -functional.cross_entropy(self.logits, action.mode, reduction="none") - error.square().sum((1, 2)) / 2

    def cloning_loss(self, action: Action) -> Tensor:
        if self.logits.shape[1] == 1:  # The paper's head has the paper's loss.
            return functional.mse_loss(self.of(action.mode), action.waypoints)
        waypoints = functional.smooth_l1_loss(self.of(action.mode), action.waypoints, beta=0.1)
        return functional.cross_entropy(self.logits, action.mode) + 5 * waypoints


class WaypointHead(nn.Module):
    """With modes, it picks among going on, turning left, turning right and stopping, and has waypoints for each.

    A single trajectory would average the two turns into standing still whenever the goal lies behind.
    """

    def __init__(self, width: int, widths: tuple[int, int], modes: bool) -> None:
        super().__init__()
        self.modes = 4 if modes else 1
        joined = QUERIES * widths[1]
        self.each = nn.Sequential(nn.Linear(width, widths[0]), nn.GELU(), nn.Linear(*widths))
        self.joint = nn.Sequential(
            nn.Linear(joined, joined), nn.GELU(), nn.Linear(joined, self.modes * (1 + WAYPOINTS * 3))
        )

    def forward(self, states: Tensor) -> Prediction:
        out = self.joint(self.each(states).flatten(1)).view(len(states), self.modes, -1)
        moves = (torch.arange(self.modes, device=out.device) != STOP)[:, None, None]
        return Prediction(out[..., 0], out[..., 1:].unflatten(2, (WAYPOINTS, 3)) * moves)

    def add_modes(self) -> None:
        """Give each mode the one trajectory that it has learnt. Which mode to pick is then still to learn."""
        single = self.joint[2]
        assert isinstance(single, nn.Linear)
        self.modes, self.joint[2] = 4, nn.Linear(single.in_features, 4 * single.out_features)
        self.joint[2].load_state_dict({name: torch.cat([tensor] * 4) for name, tensor in single.state_dict().items()})

    def action(self, waypoints: np.ndarray, stop: np.ndarray) -> Action:
        """The action that stands for plans: waypoints (B, K, 3) in metres and radians, and whether each stops."""
        first = waypoints[:, 0]
        mode = np.select([stop, first[:, 0] > 0.02, first[:, 2] > 0], [STOP, FORWARD, LEFT], RIGHT)
        normalised = waypoints / REACH * ~stop[:, None, None]
        return Action(torch.from_numpy(mode * (self.modes > 1)), torch.from_numpy(normalised).float())

    def plans(self, action: Action) -> list[Plan]:
        waypoints = action.waypoints.clamp(-1, 1).cpu().numpy() * REACH
        stops = (action.mode == STOP).cpu().numpy()
        if self.modes == 1:
            steps = np.diff(waypoints, axis=1, prepend=0)
            stops = ((np.linalg.norm(steps[..., :2], axis=2) < STILL_M) & (np.abs(steps[..., 2]) < STILL_RAD)).all(1)
        return [Plan(points * (not stop), bool(stop)) for points, stop in zip(waypoints, stops, strict=True)]
