"""How a vision-language model is trained: the two presets, and a user's file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from scan2nav.prpt.settings import PrptSettings
from vln_common.errors import InputError
from vln_common.files import Versioned, read_data
from vln_policy.history import Rule
from vln_policy.models.config import Head, Template

Count = Annotated[int, Field(ge=1)]
Steps = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(ge=0)]


@dataclass(frozen=True)
class VlmPrpt(PrptSettings):
    """A decision costs a VLM far more time and memory than it costs `compact`."""

    updates_per_buffer: int = 2
    expert_decisions: int = 2048
    rate: float = 4e-5
    rollout_batch: int = 8


class VlmRecipe(Versioned):
    """The defaults fit Qwen3-VL-2B or -4B on a 24 GB card."""

    # Those left out are the checkpoint's own, or for a stock model the defaults of `starting.py`.
    frame_width_px: Annotated[int, Field(ge=16, le=2048)] | None = None
    history_rule: Rule | None = None
    history_frames: Count | None = None
    prompt: Template | None = None
    frame_label: str | None = None
    head: Head = "modes"

    tuning: Literal["lora", "full"] = "lora"
    lora_rank: Count = 16
    rate: float = Field(default=2e-4, gt=0)
    """The head's, in cloning."""
    vision_share: Share = 0.0
    """The image encoder's rate, as a share of the head's. At 0 it is frozen, and each frame is encoded once."""
    language_share: Share = 0.5
    bf16: bool | None = None
    """By default, wherever CUDA has it."""
    gradient_checkpointing: bool = True

    batch: Count = 32
    micro_batch: Count = 2
    goals_per_view: Count = 2
    """How many of a batch's examples share their frames: the drive's own instruction, and those of other goals."""
    drives: Count = 900
    """For each scan. Its episodes are driven again, with other slips, if they are fewer."""
    cloning_steps: Steps = 1500
    pretraining_steps: Count = 20_000
    prpt_buffers: Steps = 40
    validation_routes: Steps = 24
    prpt: VlmPrpt = VlmPrpt()
    seed: Steps = 0

    def scaled(self, effort: float) -> "VlmRecipe":
        counts = {name: getattr(self, name) for name in ("cloning_steps", "pretraining_steps", "prpt_buffers")}
        changes = {name: count and max(1, round(count * effort)) for name, count in counts.items()}
        fewer = {name: getattr(self, name) for name in ("drives", "validation_routes")}
        changes |= {name: count and max(1, round(count * min(1.0, effort))) for name, count in fewer.items()}
        return self.model_copy(update=changes)


PRESETS = {
    "24gb": VlmRecipe(),
    "paper": VlmRecipe(
        frame_width_px=640,
        history_rule="uniform",
        history_frames=18,
        head="regression",
        tuning="full",
        rate=2e-5,
        vision_share=0.4,
        language_share=0.2,
        micro_batch=1,
        goals_per_view=1,
        prpt=VlmPrpt(rate=2e-5),
    ),
}


def read_recipe(name_or_file: str) -> VlmRecipe:
    if name_or_file in PRESETS:
        return PRESETS[name_or_file]
    if not Path(name_or_file).is_file():
        raise InputError(f"{name_or_file}: no such recipe. Give {', '.join(PRESETS)}, or the path of a YAML file.")
    return read_data(Path(name_or_file), VlmRecipe)
