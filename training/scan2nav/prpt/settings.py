"""PRPT-KS's constants, and the parts that can be switched off."""

from dataclasses import dataclass
from enum import Enum


class Part(str, Enum):
    advantage = "advantage"
    cloning = "cloning"
    preferences = "preferences"
    clip = "clip"
    progress_utility = "progress-utility"
    safety_utility = "safety-utility"
    stop_utility = "stop-utility"
    progress_test = "progress-test"
    safety_test = "safety-test"
    stop_test = "stop-test"
    dominance = "dominance"
    expert_buffer = "expert-buffer"
    curriculum = "curriculum"
    sigma_schedule = "sigma-schedule"
    sampling = "sampling"
    appearance = "appearance"
    gait = "gait"
    obstacles = "obstacles"
    real_frames = "real-frames"


LOSSES = Part.advantage, Part.cloning, Part.preferences
UTILITIES = Part.progress_utility, Part.safety_utility, Part.stop_utility
TESTS = Part.progress_test, Part.safety_test, Part.stop_test


@dataclass(frozen=True)
class PrptSettings:
    buffer_decisions: int = 256
    updates_per_buffer: int = 6
    expert_decisions: int = 20_000
    rate: float = 1e-4
    """The head's. The backbone gives its own as shares of it."""
    policy_gradient_weight: float = 0.1
    cloning_weight: float = 1.0
    preference_weight: float = 0.05
    clip: float = 0.2
    beta: float = 0.1
    trace: float = 0.95
    """GAE's lambda. At 0 the advantage is the plain sum of the three axes."""
    sigmas: tuple[float, float] = (0.3, 0.1)
    """At the start and the end, on waypoints that are normalised to lie within 1."""
    rollout_batch: int = 16
    """The most episodes that are driven at once."""
    obstacles_in_the_way: bool = True
    """Whether they are put on the routes, for the planner to teach detours, or only within sight of them."""
    without: tuple[Part, ...] = ()

    def has(self, part: Part) -> bool:
        return part not in self.without
