"""A world together with the places that a robot can reach in it."""

from dataclasses import dataclass

import numpy as np

from scan2nav.episodes.goals import Goal
from scan2nav.episodes.planner import approach
from scan_mapping.grid import Grid
from scan_mapping.places import Place
from vln_common.robot import Robot
from vln_policy.card import Target


@dataclass(frozen=True)
class Site:
    grid: Grid
    robot: Robot
    goals: dict[str, Goal]
    """By label."""
    aliases: dict[str, list[str]]
    """By name."""
    targets: dict[str, Target]

    @classmethod
    def of(cls, grid: Grid, walls: np.ndarray, robot: Robot, places: list[Place]) -> "Site":
        goals, aliases = {}, {}
        for name in sorted({place.name for place in places}):
            goal = Goal(grid, walls, [np.array(p.outline) for p in places if p.name == name], robot)
            if approach(goal).any():
                goals[name] = goal
                aliases[name] = {alias.lower() for p in places if p.name == name for alias in p.aliases}
        # A word may mean one thing only: a name before an alias, and an alias of two places means neither.
        taken = [*goals, *(alias for words in aliases.values() for alias in words)]
        return cls(
            grid,
            robot,
            goals,
            {n: sorted(a for a in aliases[n] if taken.count(a) == 1) for n in goals},
            {n: Target(name=n, outlines=[o.tolist() for o in g.outlines]) for n, g in goals.items()},
        )

    def word(self, rng: np.random.Generator, name: str) -> str:
        """A place's name, or at times one of its aliases."""
        return str(rng.choice(self.aliases[name])) if self.aliases[name] and rng.random() < 0.5 else name
