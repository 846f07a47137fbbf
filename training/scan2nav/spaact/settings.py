"""The constants of the two tasks and of TriPA. The defaults are the paper's, wherever it gives one."""

import re
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from vln_common.files import Settings

PLACEHOLDER = re.compile(r"\{(\w+)\}")
Four = tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]


class Tasks(Settings):
    retrospection_weight: PositiveFloat = 1.0
    selection_weight: PositiveFloat = 1.0
    gap: tuple[PositiveInt, PositiveInt] = (1, 4)
    """The fewest and the most actions between retrospection's two frames."""
    history_frames: int = Field(default=4, ge=0)
    """Before the current one, in frame selection."""
    near_negatives: int = Field(default=2, ge=0, le=3)
    """How many of the three distractors are from the same trajectory. The rest are from others."""
    near_frames: int = Field(default=4, ge=3)
    """They are drawn from so many of the frames that are nearest in time to the answer."""
    retrospection_prompt: str = (
        "A robot saw {first} and later {second}. List the actions that it took between the two, in order. "
        "Each is MOVE_FORWARD, TURN_LEFT, TURN_RIGHT or STOP."
    )
    selection_prompt: str = (
        "A robot sees {current}. Before that it saw, oldest first: {history}. It now does {action}. "
        "What does it see next? A: {a} B: {b} C: {c} D: {d} Give the letter."
    )

    @model_validator(mode="after")
    def _is_whole(self) -> "Tasks":
        if self.gap[0] > self.gap[1]:
            raise ValueError("gap must give the fewest actions first")
        wanted = {"retrospection_prompt": "first second", "selection_prompt": "current history action a b c d"}
        for prompt, names in wanted.items():
            if sorted(PLACEHOLDER.findall(getattr(self, prompt))) != sorted(names.split()):
                raise ValueError(f"{prompt} must hold each of {{{'}, {'.join(names.split())}}} once, and no other")
        return self


class Curriculum(Settings):
    weights: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (0.6, 0.2, 0.2)
    """Of a trajectory's length, its instruction's, and its share of turns."""
    norm: Literal["min-max", "rank"] = "min-max"
    mixes: tuple[Four, Four, Four, Four] = (
        (0.50, 0.30, 0.15, 0.05),
        (0.35, 0.30, 0.25, 0.10),
        (0.10, 0.25, 0.30, 0.35),
        (0.05, 0.15, 0.30, 0.50),
    )
    """For each phase, the share of each bucket, easiest first."""
    phase_sizes: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat] = (1, 1, 1, 1)

    @model_validator(mode="after")
    def _mixes_are_shares(self) -> "Curriculum":
        if any(abs(sum(mix) - 1) > 1e-6 for mix in self.mixes):
            raise ValueError("each of mixes must add up to 1")
        return self
