"""Cloning examples for `compact`: the planner's action from any pose, for every goal.

Its frames reach the transformer only as a belief about the pose, so an example needs no render.
"""

from collections.abc import Callable

import numpy as np

from scan2nav.episodes.planner import Planner
from scan2nav.episodes.site import Site
from scan2nav.episodes.wording import instruction
from scan2nav.prpt.cloning import Examples
from vln_policy.models.compact.backbone import SURE_NATS, Situation

WORDINGS_PER_PLACE = 150
TEXTS_PER_BATCH = 24
LOST_SHARE = 0.04


class Lessons:
    def __init__(self, site: Site, planners: dict[str, Planner], as_text: Callable[[str], str], seed: int) -> None:
        self._rng = rng = np.random.default_rng([seed, 2])
        self._grid, self._planners, self._texts = site.grid, planners, {}
        for name in planners:
            others = [other for other in planners if other != name]
            origins = [rng.choice(others) if others and rng.random() < 0.5 else None for _ in range(WORDINGS_PER_PLACE)]
            texts = [instruction(rng, "train", site.word(rng, name), o and site.word(rng, o)) for o in origins]
            self._texts[name] = [as_text(text) for text in texts]
        self._spots = site.grid.centres[site.grid.largest_region(site.robot.width_m / 2)]

    def __call__(self, count: int) -> Examples:
        rng, names = self._rng, list(self._planners)
        names = list(rng.permutation(names)[: TEXTS_PER_BATCH // 2])
        situations, waypoints, stops = [], [], []
        for name in names:
            poses = self._poses(self._planners[name], -(-count // len(names)))
            evidence = np.where(rng.random(len(poses)) < LOST_SHARE, SURE_NATS * rng.random(len(poses)), 4 * SURE_NATS)
            texts = rng.choice(len(self._texts[name]), TEXTS_PER_BATCH // len(names))
            for i, belief in enumerate(np.column_stack([poses, evidence])):
                situations.append(Situation(self._texts[name][texts[i % len(texts)]], belief))
            path, stop = self._planners[name].plan(poses)
            waypoints.append(path)
            stops.append(stop)
        return Examples(situations, np.concatenate(waypoints), np.concatenate(stops))

    def _poses(self, planner: Planner, count: int) -> np.ndarray:
        """A third lie anywhere. The rest are near where the planner would be after a while, as the robot will be."""
        rng = self._rng
        xy = rng.choice(self._spots, count) + rng.uniform(-0.5, 0.5, (count, 2)) * self._grid.resolution_m
        poses = np.column_stack([xy, rng.uniform(-np.pi, np.pi, count)])
        later = poses[count // 3 :]
        for _ in range(2):
            later[:] = planner.advance(later, rng.integers(3, 8, len(later)))
        later += rng.normal(0, (0.08, 0.08, 0.3), later.shape)
        return poses
