"""The model that training starts from: a stock VLM with a new head, or a navigation checkpoint."""

from pathlib import Path
from typing import Any

import torch

from scan2nav.run import digest
from scan2nav.vlm.recipe import VlmRecipe
from vln_common.errors import InputError
from vln_common.robot import Robot
from vln_policy.models.checkpoint import backbone_kind, load_model, policy_folder
from vln_policy.models.config import PolicyConfig
from vln_policy.models.realnav import RealNav
from vln_policy.models.vlm.backbone import Vlm
from vln_policy.models.vlm.config import VlmConfig
from vln_policy.models.vlm.loading import place, stock_backbone, stock_settings

FRAME_WIDTH_PX = 448
HEAD_WIDTHS = (512, 256)
PROMPT = "You steer a robot. Its task: {instruction}\nIts camera's frames follow, oldest first.\n{frames}"
FRAME_LABELS = {"uniform": "Frame {number} of {total}:", "streaming": "Frame {number}:"}
"""A total would change the whole prefix at each step."""


def check_model(name: str) -> None:
    """Refuse in seconds what could not be started from."""
    kind = backbone_kind(Path(name))
    if kind == "compact":
        raise InputError(f"{name}: is a compact policy, which knows one building only. Give a VLM, or a VLM's policy.")
    if kind is None and "nav_token_ids" in stock_settings(name)[0]:
        raise InputError(f"{name}: is in RealNav-Base's layout. Convert it with `scan2nav import-realnav` first.")


def fingerprint(name: str) -> str:
    """A folder counts by its configuration and weights, and a hub id by itself."""
    folder = policy_folder(Path(name))
    return digest(folder / "config.json", *sorted(folder.glob("*.safetensors"))) if folder.is_dir() else name


def starting_model(name: str, recipe: VlmRecipe, robot: Robot) -> RealNav:
    """It knows no places: whatever a checkpoint held of its last building is dropped."""
    check_model(name)
    torch.manual_seed(recipe.seed)
    asked = recipe.model_dump(include={"history_rule", "history_frames", "prompt", "frame_label"}, exclude_none=True)
    camera = robot.camera.resized(min(recipe.frame_width_px or FRAME_WIDTH_PX, robot.camera.width))
    if backbone_kind(Path(name)) is None:
        config, backbone = stock_backbone(name, camera.width, camera.height)
        words: dict[str, Any] = {
            "prompt": PROMPT,
            "frame_label": FRAME_LABELS[recipe.history_rule or "streaming"],
        } | asked
        policy = PolicyConfig(robot=robot, backbone=config, head=recipe.head, head_widths=HEAD_WIDTHS, **words)
        return place(RealNav(policy, backbone), recipe.bf16)

    earlier = load_model(Path(name))
    old, old_backbone = earlier.config, earlier.backbone
    assert isinstance(old.backbone, VlmConfig) and isinstance(old_backbone, Vlm)
    if old.head != recipe.head:
        if recipe.head != "modes":
            raise InputError(f"{name}: its head has modes, which cannot be taken away. Set `head: modes`.")
        earlier.head.add_modes()
    camera = robot.camera.resized(min(recipe.frame_width_px or old.backbone.frame_px[0], robot.camera.width))
    config = old.backbone.model_copy(update={"frame_px": old_backbone.family.frame_px(camera.width, camera.height)})
    kept = old.model_dump(include={"history_rule", "history_frames", "prompt", "frame_label", "head_widths"})
    backbone = Vlm(config, old_backbone.vlm, old_backbone.tokenizer)
    backbone.navigation_tokens = old_backbone.navigation_tokens
    model = RealNav(PolicyConfig(robot=robot, backbone=config, head=recipe.head, **kept | asked), backbone)
    model.head = earlier.head
    return place(model, recipe.bf16)
