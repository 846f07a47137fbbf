"""The three-axis Pareto utility, and the three things that PRPT-KS reads off it."""

from dataclasses import dataclass

import numpy as np

from vln_common.planar import distances_along

PROGRESS, SAFETY, STOPPING = range(3)
UNSAFE_UTILITY, STOP_UTILITY = -0.15, 1.0
CORRIDOR_M = 0.8
DISCOUNT, REGRESS_LIMIT = 0.99, -0.05


def potential(route: np.ndarray, xy: np.ndarray) -> float:
    """Rises along the reference route (N, 2), and falls away outside a corridor round it."""
    distance_m = np.linalg.norm(route - xy[:2], axis=1)
    nearest = distance_m.argmin()
    along_m = distances_along(route)
    completion = along_m[nearest] / along_m[-1] if along_m[-1] else 1.0
    return float(0.9 * (0.1 + 0.9 * completion) * np.exp(-distance_m[nearest] * (distance_m[nearest] >= CORRIDOR_M)))


@dataclass(frozen=True)
class Outcome:
    """What one action does."""

    potential_before: float
    potential_after: float
    unsafe: bool
    stops: bool
    at_goal: bool
    """Whether the robot was within reach of the goal when it acted."""

    @property
    def utility(self) -> np.ndarray:
        progress = self.potential_after - self.potential_before
        return np.array([progress, UNSAFE_UTILITY * self.unsafe, STOP_UTILITY * (self.stops and self.at_goal)])

    @property
    def fails(self) -> np.ndarray:
        """Each axis is tested on its own. A stop away from the goal fails the third, which the paper lets pass."""
        regresses = DISCOUNT * self.potential_after - self.potential_before < REGRESS_LIMIT
        return np.array([regresses, self.unsafe, self.at_goal or self.stops])

    @property
    def admissible(self) -> bool:
        return not self.fails.any()


def preference_weight(planner: np.ndarray, policy: np.ndarray) -> float:
    """How much a pair counts, from the utilities of the planner's action and of the one that it replaced."""
    if not ((planner >= policy).all() and (planner > policy).any()):
        return 0.9
    return 1.1 if planner[STOPPING] > 0 else 1.0


def advantages(proposed: np.ndarray, executed: np.ndarray, trace: float) -> np.ndarray:
    """For one episode's utilities (T, 3), with no critic: an action's own sum, plus the decayed later ones."""
    result, future = proposed.sum(1), 0.0
    for t in reversed(range(len(result))):
        result[t] += future
        future = DISCOUNT * trace * (executed[t].sum() + future)
    return result
