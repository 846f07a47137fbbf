"""Train a `compact` policy for one twin: the image encoder, then cloning, then PRPT-KS."""

from dataclasses import dataclass, field

import numpy as np
import torch

from scan2nav.compact.lessons import Lessons
from scan2nav.compact.panoramas import render_panoramas, viewpoints
from scan2nav.compact.sight import train_sight
from scan2nav.episodes.episode import Episode, read_episodes
from scan2nav.episodes.planner import Planner, standing_poses
from scan2nav.episodes.site import Site
from scan2nav.episodes.stage import site_of
from scan2nav.prpt.cloning import clone
from scan2nav.prpt.trainer import PrptSettings, post_train
from scan2nav.run import Run, digest
from scan_mapping.worlds.world import World
from vln_policy.history import Rule
from vln_policy.models.checkpoint import save_model
from vln_policy.models.compact.backbone import Compact
from vln_policy.models.compact.config import CompactConfig
from vln_policy.models.compact.text import TextEncoder
from vln_policy.models.config import Head, PolicyConfig
from vln_policy.models.realnav import RealNav
from vln_policy.policy import Policy

VIEWPOINT_SPACING_M = 0.19
SIGHT_STEPS, CLONING_STEPS, PRPT_BUFFERS = 600, 1600, 12
REFERENCE_AREA_M2 = 50.0
"""Larger buildings get more steps."""


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    effort: float = 1.0
    history: Rule = "streaming"
    head: Head = "modes"
    prpt: PrptSettings = field(default_factory=PrptSettings)


def train(run: Run, recipe: Recipe) -> None:
    run.check_same_capture("splat")
    twin = run.scene.twin()
    inputs = f"{run.capture} {digest(run.made_from('episodes'), run.scene.splat_path, recipe)}"
    if not run.is_current("policy", inputs, [run.policy / "config.json", run.policy / "model.safetensors"]):
        site = site_of(run)
        policy = cloned_policy(twin, site, recipe)
        refine(policy, twin, site, read_episodes(run.episodes["train"]), recipe)
        with run.making("policy", inputs):
            save_model(policy.model, run.policy)


def cloned_policy(twin: World, site: Site, recipe: Recipe) -> Policy:
    torch.manual_seed(recipe.seed)
    grid, robot = site.grid, site.robot
    size = max(1.0, grid.free_area_m2 / REFERENCE_AREA_M2)
    points = viewpoints(grid, robot, VIEWPOINT_SPACING_M / min(1.0, recipe.effort) ** 0.25)
    text, floor = TextEncoder.download(), grid.centres[grid.free]
    backbone = CompactConfig(
        bounds_m=(*floor.min(0), *floor.max(0)),
        viewpoints=len(points),
        text_encoder={k: v for k, v in text.model.config.to_diff_dict().items() if not k.startswith("_")},
    )
    config = PolicyConfig(
        robot=robot,
        backbone=backbone,
        places=site.aliases,
        targets=site.targets,
        approaches={name: standing_poses(goal) for name, goal in site.goals.items()},
        history_rule=recipe.history,
        head=recipe.head,
    )
    compact = Compact(backbone, robot, text)
    panoramas = render_panoramas(twin, robot, compact.optics, points)
    steps = _scaled(SIGHT_STEPS * np.sqrt(size), recipe)
    train_sight(compact.sight, points, panoramas, compact.optics.width_px, steps, recipe.seed)
    model = RealNav(config, compact)
    clone(model, Lessons(site, _planners(site), model.text, recipe.seed), _scaled(CLONING_STEPS * size, recipe))
    return Policy(model)


def refine(policy: Policy, twin: World, site: Site, episodes: list[Episode], recipe: Recipe) -> None:
    torch.manual_seed(recipe.seed)
    planners = _planners(site)
    lessons = Lessons(site, planners, policy.model.text, recipe.seed)
    post_train(policy, twin, planners, episodes, lessons, _scaled(PRPT_BUFFERS, recipe), recipe.seed, recipe.prpt)


def _planners(site: Site) -> dict[str, Planner]:
    return {name: Planner(goal) for name, goal in site.goals.items()}


def _scaled(steps: float, recipe: Recipe) -> int:
    return max(1, round(steps * recipe.effort))
