"""Lead a one-building network along an itinerary, by asking it for one target at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vln_common.planar import compose, path_length
from vln_policy.card import plain_request
from vln_policy.destinations import Leg
from vln_policy.language.building import holds
from vln_policy.models.compact.backbone import SURE_NATS, Situation
from vln_policy.models.realnav import RealNav

REHEARSED_WAYPOINTS, REHEARSED_DECISIONS = 4, 80
JUMP_M = 1.5
"""A belief that moves further in one step has been corrected, and so must the choice that rested on it."""


@dataclass
class Progress:
    legs: list[Leg]
    """Those that remain."""
    label: str | None = None
    """The first leg's target, once the robot knows where it is and has chosen."""
    where: np.ndarray | None = None

    @property
    def on_last_leg(self) -> bool:
        return len(self.legs) == 1


class Guide:
    def __init__(self, model: RealNav) -> None:
        self._model = model

    def asked(self, progress: Progress, situation: Situation, stopped: bool = False) -> Situation:
        """The situation with the request that is due. `stopped` says that the network has met the last one."""
        pose = situation.belief[:3]
        if not self._model.backbone.is_lost(situation) or stopped:
            if progress.where is not None and np.linalg.norm(pose[:2] - progress.where) > JUMP_M:
                progress.label = None
            progress.where = pose[:2]
            if stopped and progress.label and not progress.on_last_leg:
                progress.legs, progress.label = progress.legs[1:], None
            while not progress.on_last_leg and self._passes(pose[None], progress.legs[0]):
                progress.legs, progress.label = progress.legs[1:], None
            if progress.label is None:
                self._choose(progress, pose)
        return situation._replace(text=self._text(progress.label or progress.legs[0].labels[0]))

    def _choose(self, progress: Progress, pose: np.ndarray) -> None:
        """The furthest leg on the way to which all earlier ones are passed, and the nearest of its targets."""
        legs = progress.legs
        reach = next(number for number, leg in enumerate(legs) if not leg.passing)
        labels = list(dict.fromkeys(label for leg in legs[: reach + 1] for label in leg.labels))
        if len(labels) == 1:
            progress.legs, progress.label = legs[reach:], labels[0]
            return
        paths, lengths_m = self._rehearse(labels, pose)
        for number in range(reach, -1, -1):
            fitting = [
                label
                for label in legs[number].labels
                if all(self._passes(paths[label], earlier) for earlier in legs[:number])
            ]
            if fitting:
                progress.legs, progress.label = legs[number:], min(fitting, key=lengths_m.__getitem__)
                return

    def _rehearse(self, labels: list[str], start: np.ndarray) -> tuple[dict[str, np.ndarray], dict[str, float]]:
        """Where the network would drive for each target, and how far. A way that never ends counts as the longest."""
        paths = {label: [start] for label in labels}
        going = labels
        for _ in range(REHEARSED_DECISIONS):
            inputs: list[Any] = [Situation(self._text(g), np.append(paths[g][-1], 4 * SURE_NATS)) for g in going]
            plans = self._model.head.plans(self._model(inputs).best())
            for label, plan in zip(going, plans, strict=True):
                paths[label].append(compose(paths[label][-1], plan.waypoints[REHEARSED_WAYPOINTS - 1]))
            going = [label for label, plan in zip(going, plans, strict=True) if not plan.stop]
            if not going:
                break
        arrays = {label: np.array(path) for label, path in paths.items()}
        return arrays, {label: path_length(path) + 1000 * (label in going) for label, path in arrays.items()}

    def _passes(self, path: np.ndarray, leg: Leg) -> bool:
        targets = self._model.config.targets
        if not leg.passing:
            return False
        zones = [
            np.array(zone, np.float32) for label in leg.labels if label in targets for zone in targets[label].zones
        ]
        # A checkpoint with no zones cannot tell, and goes straight to its goal.
        return not zones or any(holds(zones, pose) for pose in path)

    def _text(self, label: str) -> str:
        return self._model.text(plain_request(label))
