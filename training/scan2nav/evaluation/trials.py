"""Drive episodes with nothing helping the policy, and judge each."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from scan2nav.drive import MAX_DECISIONS, Fleet
from scan2nav.episodes.episode import Episode
from scan2nav.episodes.goals import Goal
from scan_mapping.worlds.world import World
from vln_common.progress import track
from vln_policy import UnknownPlace
from vln_policy.policy import Policy

Ending = Literal["arrived", "stopped elsewhere", "contact", "out of time", "refused"]
BATCH = 100


@dataclass(frozen=True)
class Trial:
    episode: Episode
    goal: Goal
    path: np.ndarray
    """(N, 3): the pose at the start and after each decision."""
    ending: Ending


def run_trials(
    policy: Policy, world: World, goals: dict[str, Goal], episodes: list[Episode], what: str, odometry: bool = True
) -> list[Trial]:
    robot = policy.config.robot
    fleet = Fleet(world, robot, np.stack([episode.start for episode in episodes]), np.random.default_rng(0))
    paths = [[episode.start] for episode in episodes]
    endings: dict[int, Ending] = {}
    states = {}
    for i, episode in enumerate(episodes):
        try:
            states[i] = policy.begin(episode.instruction)
        except UnknownPlace:
            endings[i] = "refused"
    for finished in track(range(len(episodes)), what):
        while len(endings) <= finished:
            active = np.array([i for i in states if i not in endings][:BATCH])
            odom = fleet.odometry[active] if odometry else None
            plans = policy.step_many([states[i] for i in active], fleet.look(active).rgb, odom)
            poses, touched = fleet.outcome(active, plans)
            fleet.move(active, poses)
            for i, plan, pose, contact in zip(active, plans, poses, touched, strict=True):
                paths[i].append(pose)
                if contact:
                    endings[i] = "contact"
                elif plan.stop:
                    endings[i] = "arrived" if goals[episodes[i].place].reached(pose) else "stopped elsewhere"
                elif len(paths[i]) > MAX_DECISIONS:
                    endings[i] = "out of time"
    return [Trial(e, goals[e.place], np.array(paths[i]), endings[i]) for i, e in enumerate(episodes)]
