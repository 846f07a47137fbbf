"""A room, a world with no renderer, and two tiny policies, for tests of training."""

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers

from scan2nav.episodes.episode import Episode
from scan2nav.episodes.goals import Goal
from scan2nav.prpt.scenes import TrainingScene
from scan_mapping.grid import Grid
from scan_mapping.worlds.world import Views
from vln_common.robot import Robot
from vln_policy.history import Seen
from vln_policy.models.backbone import QUERIES, Backbone
from vln_policy.models.compact.backbone import Compact, Situation
from vln_policy.models.compact.config import CompactConfig
from vln_policy.models.compact.text import TextEncoder
from vln_policy.models.config import PolicyConfig
from vln_policy.models.realnav import RealNav
from vln_policy.policy import Policy

FREE = np.pad(np.ones((76, 136), bool), 2)
GRID = Grid(FREE, ~FREE, np.zeros(2), 0.05)
"""7 by 4 metres."""
GOALS = {
    label: Goal(GRID, np.zeros_like(FREE), [np.array([[x, 1.9], [x + 0.1, 1.9], [x + 0.1, 2.1], [x, 2.1]])], Robot())
    for label, x in (("bed", 6.7), ("sofa", 0.2))
}
TEXT = {"model_type": "bert", "vocab_size": 4, "hidden_size": 8, "intermediate_size": 8}
TEXT |= {"num_hidden_layers": 1, "num_attention_heads": 1}


class Plain:
    """Its colour tells where the camera is."""

    grid, walls = GRID, GRID.occupied

    def __init__(self):
        self.poses = []

    def render(self, camera, world_from_camera):
        self.poses.append(world_from_camera)
        shape = (len(world_from_camera), camera.height, camera.width)
        colour = 100 + 20 * world_from_camera[:, None, None, :3, 3]
        return Views(np.broadcast_to(colour, (*shape, 3)).astype(np.uint8), np.full(shape, 9, np.float32))


class Linear(Backbone):
    width, frame_width_px = 4, 16

    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(3, QUERIES * self.width)

    def encode(self, rgb, caches):
        return list(rgb.mean((1, 2)) / 255)

    def prepare(self, prompt, cache):
        return Situation(prompt[0], [part for part in prompt if isinstance(part, Seen)][-1].features)

    def forward(self, prepared):
        colours = torch.tensor(np.array([situation.belief for situation in prepared])).float()
        return self.layer(colours).view(len(prepared), QUERIES, -1)


def compact_config(**changes):
    sizes = {"viewpoints": 4, "width": 8, "layers": 1, "place_channels": 6, "view_channels": 4}
    return CompactConfig(bounds_m=(0.125, 0.125, 6.875, 3.875), text_encoder=TEXT, **sizes | changes)


def linear_policy():
    torch.manual_seed(0)
    return Policy(RealNav(PolicyConfig(robot=Robot(), backbone=compact_config(), head_widths=(4, 4)), Linear()))


def compact_model(**changes):
    torch.manual_seed(0)
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "bed": 1, "sofa": 2, "to": 3}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    config = PolicyConfig(robot=Robot(), backbone=compact_config(**changes), head_widths=(32, 16))
    return RealNav(config, Compact(config.backbone, config.robot, TextEncoder.untrained(TEXT, tokenizer))).eval()


def episode(x, y=2.0, yaw=0.0):
    return Episode("Go to the bed.", "bed", np.array([x, y, yaw]), np.linspace((x, y), (6.0, 2.0), 40))


def scene(*starts_m):
    return TrainingScene(Plain(), GOALS, [episode(x) for x in starts_m or (4.9, 5.1, 5.3)])
