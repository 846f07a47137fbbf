"""Convert the layout of RealNav-Base, the weights that *One Scan is Enough* published, into one of our checkpoints."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import Qwen2VLImageProcessorPil, smart_resize

from scan2nav.vlm.starting import HEAD_WIDTHS
from vln_common.errors import InputError
from vln_common.plan import WAYPOINTS
from vln_common.robot import Robot
from vln_policy.models.backbone import QUERIES
from vln_policy.models.checkpoint import save_model
from vln_policy.models.config import PolicyConfig, checked_prompt
from vln_policy.models.head import REACH
from vln_policy.models.realnav import RealNav
from vln_policy.models.vlm.loading import stock_backbone, stock_settings

HISTORY_FRAMES = 18
OURS_FROM_THEIRS = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, -1]])
"""Their x is to the right, their y forward, and their angle clockwise."""
_KEYS = ("nav_token_ids", "waypoint_scale", "waypoint_bias")
_LAYERS = {"proj1": "each", "proj2": "joint"}


def import_realnav(source: Path, output: Path, prompt: str, frame_label: str, robot: Robot) -> None:
    if output.exists() and any(output.iterdir()):
        raise InputError(f"{output}: is not empty. Choose another folder with -o.")
    try:
        checked_prompt(prompt)
    except ValueError as error:
        raise InputError(
            f"The prompt cannot be used: {error}. Add it where the model was trained to find it."
        ) from error
    settings, processor = stock_settings(str(source))
    if missing := [key for key in _KEYS if key not in settings]:
        raise InputError(f"{source / 'config.json'}: has no {missing[0]}. A stock VLM goes straight to --model.")
    config, backbone = stock_backbone(str(source), *_frame_px(processor, robot))
    policy = PolicyConfig(
        robot=robot,
        backbone=config,
        prompt=prompt,
        frame_label=frame_label,
        history_rule="uniform",
        history_frames=HISTORY_FRAMES,
        head="regression",
        head_widths=HEAD_WIDTHS,
    )
    model = RealNav(policy, backbone).requires_grad_(False)
    try:
        words = backbone.language.get_input_embeddings().weight
        backbone.navigation_tokens.copy_(words[list(settings["nav_token_ids"])].view(QUERIES, backbone.width))
        model.head.load_state_dict(_head(source, settings["waypoint_scale"], settings["waypoint_bias"]))
    except (IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{source}: its head is not RealNav-Base's ({error}). Download the folder again.") from error
    save_model(model, output)


def _frame_px(processor: dict[str, Any], robot: Robot) -> tuple[int, int]:
    """What its own image processor would make of the robot's frames."""
    own, camera = Qwen2VLImageProcessorPil.from_dict(processor), robot.camera
    limits = own.size.shortest_edge, own.size.longest_edge
    return smart_resize(camera.height, camera.width, own.patch_size * own.merge_size, *limits)[::-1]


def _head(source: Path, scale: Any, bias: Any) -> dict[str, Tensor]:
    """Their normalisation, their axes and our normalisation are all affine, and so fold into the last layer."""
    weights = {}
    for path in sorted(source.glob("*.safetensors")):
        with safe_open(path, "pt") as shard:
            for name in filter(lambda name: name.startswith("action_head."), shard.keys()):
                _, layer, rest = name.split(".", 2)
                weights[f"{_LAYERS[layer]}.{rest}"] = shard.get_tensor(name).double()
    scale, bias = (np.broadcast_to(np.array(value, float), (WAYPOINTS, 3)) for value in (scale, bias))
    if not (np.isfinite([scale, bias]).all() and scale.all()):
        raise ValueError("waypoint_scale and waypoint_bias must be finite, and the scale not 0")
    fold = torch.block_diag(*torch.from_numpy(OURS_FROM_THEIRS / scale[:, None] / REACH[:, :, None]))
    fold = torch.cat([torch.zeros_like(fold[:1]), fold])  # Our first output is the logit of the one mode.
    weights["joint.2.weight"] = fold @ weights["joint.2.weight"]
    weights["joint.2.bias"] = fold @ (weights["joint.2.bias"] - torch.tensor(bias).flatten())
    return weights
