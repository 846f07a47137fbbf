"""Pareto-admissible rollouts: the policy samples, and the planner replaces any action that fails on an axis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from scan2nav.appearance import vary
from scan2nav.drive import Fleet
from scan2nav.episodes.episode import Episode
from scan2nav.episodes.planner import Planner
from scan2nav.prpt.cloning import Examples, taught_action
from scan2nav.prpt.utility import Outcome, advantages, potential, preference_weight
from scan_mapping.worlds.world import Views, World
from vln_policy.models.head import Action
from vln_policy.policy import EpisodeState, Policy

MAX_DECISIONS = 120


@dataclass
class Decision:
    inputs: Any
    sampled: Action
    planned: tuple[np.ndarray, bool]
    """The planner's waypoints and stop."""
    utility: np.ndarray
    executed_utility: np.ndarray
    preference: float
    """The weight of the pair, or 0 where the policy's action was admitted."""
    advantage: float = 0.0


@torch.no_grad()
def roll_out(
    policy: Policy,
    world: World,
    planners: dict[str, Planner],
    episodes: list[Episode],
    sigma: float,
    trace: float,
    rng: np.random.Generator,
) -> list[Decision]:
    """Every decision of these whole episodes, with its advantage."""
    model, head = policy.model, policy.model.head
    fleet = Fleet(world, policy.config.robot, np.stack([episode.start for episode in episodes]), rng)
    states = [EpisodeState.new(policy.config, episode.instruction) for episode in episodes]
    logs: list[list[Decision]] = [[] for _ in episodes]
    active = np.arange(len(episodes))
    for _ in range(MAX_DECISIONS):
        inputs = policy.observe([states[i] for i in active], _varied(fleet.look(active)), fleet.odometry[active])
        sampled = model(inputs).sample(sigma)
        labels = [planners[episodes[i].place].plan(fleet.poses[i, None]) for i in active]
        waypoints, stop = (np.concatenate(part) for part in zip(*labels, strict=True))
        plans = head.plans(sampled), head.plans(taught_action(model, Examples(inputs, waypoints, stop)))
        ends, touched = zip(*(fleet.outcome(active, choice) for choice in plans), strict=True)
        going, poses = [], []
        for n, i in enumerate(active):
            route, pose = episodes[i].route, fleet.poses[i]
            before, at_goal = potential(route, pose), bool(planners[episodes[i].place].goal.reached(pose))
            own, taught = (
                Outcome(before, potential(route, ends[who][n]), bool(touched[who][n]), plans[who][n].stop, at_goal)
                for who in (0, 1)
            )
            replaced = not own.admissible
            done = taught if replaced else own
            weight = preference_weight(taught.utility, own.utility) if replaced else 0.0
            action = Action(sampled.mode[n], sampled.waypoints[n])
            logs[i].append(Decision(inputs[n], action, (waypoints[n], stop[n]), own.utility, done.utility, weight))
            poses.append(ends[replaced][n])
            going.append(not (done.stops or done.unsafe))
        fleet.move(active, np.array(poses))
        active = active[going]
        if not len(active):
            break
    for log in logs:
        values = advantages(np.array([d.utility for d in log]), np.array([d.executed_utility for d in log]), trace)
        for decision, value in zip(log, values, strict=True):
            decision.advantage = value
    return [decision for log in logs for decision in log]


def _varied(views: Views) -> np.ndarray:
    rgb, seen = torch.from_numpy(views.rgb).permute(0, 3, 1, 2) / 255, torch.from_numpy(views.depth_m > 0)[:, None]
    return (vary(rgb, seen.float()) * 255).to(torch.uint8).permute(0, 2, 3, 1).contiguous().numpy()
