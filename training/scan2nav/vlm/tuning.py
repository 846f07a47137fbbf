"""Choose what is trained, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager

from peft import LoraConfig, LoraModel
from torch import nn

from scan2nav.vlm.recipe import VlmRecipe
from vln_common.progress import say
from vln_policy.models.realnav import RealNav
from vln_policy.models.vlm.backbone import Vlm
from vln_policy.models.vlm.loading import place


@contextmanager
def tuned(model: RealNav, recipe: VlmRecipe) -> Iterator[None]:
    """Within the block it can be trained. After it, adapters are merged: a checkpoint holds only the stock layers."""
    backbone = model.backbone
    assert isinstance(backbone, Vlm)
    backbone.vision_share, backbone.language_share = recipe.vision_share, recipe.language_share
    parts = [*(backbone.vision if recipe.vision_share else ()), *([backbone.language] if recipe.language_share else ())]
    model.requires_grad_(True)
    backbone.vlm.requires_grad_(False)
    adapters = None
    if recipe.tuning == "full":
        nn.ModuleList(parts).requires_grad_(True)
    elif parts:
        linear = {layer for part in parts for layer in part.modules() if isinstance(layer, nn.Linear)}
        names = [name for name, layer in backbone.vlm.model.named_modules() if layer in linear]
        config = LoraConfig(r=recipe.lora_rank, lora_alpha=2 * recipe.lora_rank, target_modules=names)
        adapters = LoraModel(backbone.vlm.model, config, "default")
    if recipe.gradient_checkpointing:
        backbone.vlm.activation_checkpointing_enable(activation_checkpointing_kwargs={"use_reentrant": False})
    place(model, recipe.bf16)
    weights = list(model.parameters())
    trained, total = sum(w.numel() for w in weights if w.requires_grad), sum(w.numel() for w in weights)
    precision = "bf16" if backbone.bf16 else "float32"
    say(f"Training {trained / 1e6:.1f} of {total / 1e6:.1f} million weights, in {precision} on {weights[0].device}")
    yield
    if adapters:
        adapters.merge_and_unload(safe_merge=True)
    if recipe.gradient_checkpointing:
        backbone.vlm.activation_checkpointing_disable()
    model.zero_grad()
    place(model.requires_grad_(False).eval(), recipe.bf16)
