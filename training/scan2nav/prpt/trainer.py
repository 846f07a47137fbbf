"""The PRPT-KS loop: roll out, add to the expert buffer, and update on the three losses together."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from scan2nav.episodes.episode import Episode
from scan2nav.episodes.planner import Planner
from scan2nav.prpt.cloning import Examples, cloning_loss, descend, make_optimiser, taught_action
from scan2nav.prpt.losses import clipped_policy_gradient, weighted_preference
from scan2nav.prpt.rollout import Decision, roll_out
from scan2nav.schedule import cosine, warm_cosine
from scan_mapping.worlds.world import World
from vln_common.planar import path_length
from vln_common.progress import track
from vln_policy.models.head import Action
from vln_policy.policy import Policy


@dataclass(frozen=True)
class PrptSettings:
    buffer_decisions: int = 256
    updates_per_buffer: int = 6
    expert_decisions: int = 20_000
    rate: float = 1e-4
    policy_gradient_weight: float = 0.1
    cloning_weight: float = 1.0
    preference_weight: float = 0.05
    clip: float = 0.2
    beta: float = 0.1
    trace: float = 0.95
    """GAE's lambda. At 0 the advantage is the plain sum of the three axes."""
    sigmas: tuple[float, float] = (0.3, 0.1)
    """At the start and the end, on waypoints that are normalised to lie within 1."""


def curriculum(lengths_m: np.ndarray, progress: float) -> np.ndarray:
    """Each route's chance: short ones first, long ones last."""
    weights = np.exp((2 * progress - 1) * (lengths_m - lengths_m.min()) / (np.ptp(lengths_m) or 1.0))
    return weights / weights.sum()


def post_train(
    policy: Policy,
    world: World,
    planners: dict[str, Planner],
    episodes: list[Episode],
    lessons: Callable[[int], Examples],
    buffers: int,
    seed: int,
    settings: PrptSettings,
) -> None:
    model, rng = policy.model.eval(), np.random.default_rng([seed, 3])
    optimiser = make_optimiser(model, settings.rate)
    schedule = warm_cosine(optimiser, buffers * settings.updates_per_buffer)
    lengths_m = np.array([path_length(episode.route) for episode in episodes])
    expert: deque[Decision] = deque(maxlen=settings.expert_decisions)
    for number in track(range(buffers), "PRPT-KS"):
        progress = number / max(1, buffers - 1)
        sigma = cosine(*settings.sigmas, progress)
        decisions: list[Decision] = []
        while len(decisions) < settings.buffer_decisions:
            count = 2 + (settings.buffer_decisions - len(decisions)) // 32
            chosen = [episodes[i] for i in rng.choice(len(episodes), count, p=curriculum(lengths_m, progress))]
            decisions += roll_out(policy, world, planners, chosen, sigma, settings.trace, rng)
        expert.extend(decisions)

        visited = _examples(decisions)
        sampled = Action(*map(torch.stack, zip(*(d.sampled for d in decisions), strict=True)))
        taught = taught_action(model, visited)
        advantage = torch.tensor([float(d.advantage) for d in decisions])
        advantage /= advantage.abs().max().clamp(min=1e-6)
        weight = torch.tensor([d.preference for d in decisions])
        reference = None
        for _ in range(settings.updates_per_buffer):
            prediction = model(visited.inputs)
            log_chances = torch.stack([prediction.log_probability(action, sigma) for action in (sampled, taught)])
            reference = log_chances.detach() if reference is None else reference
            own, planned = log_chances - reference
            replay = _examples([expert[i] for i in rng.integers(len(expert), size=settings.buffer_decisions // 4)])
            # Rollouts visit little of the building, so fresh lessons keep the rest from being forgotten.
            anchor = 0.25 * cloning_loss(model, replay) + 0.75 * cloning_loss(model, lessons(settings.buffer_decisions))
            loss = (
                settings.policy_gradient_weight * clipped_policy_gradient(own, advantage, settings.clip)
                + settings.cloning_weight * anchor
                + settings.preference_weight * weighted_preference(planned, own, weight, settings.beta)
            )
            descend(optimiser, loss)
            schedule.step()


def _examples(decisions: list[Decision]) -> Examples:
    waypoints, stop = zip(*(d.planned for d in decisions), strict=True)
    return Examples([d.inputs for d in decisions], np.array(waypoints), np.array(stop))
