"""Lead a one-building network along an itinerary, by asking it for one target at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vln_common.planar import path_length
from vln_policy.card import Target
from vln_policy.destinations import Directions, Leg
from vln_policy.rehearsal import Description, Imagine, Way, nearest_step, rehearse

TURN_OFFS, TURN_OFF_SPACING_M = 64, 0.6
JUMP_M = 1.5
"""A belief that moves further in one step has been corrected, and so must the choice that rested on it."""


class TurnOff(NamedTuple):
    """A step on the way to some other target, at which to turn for the goal."""

    way: Way
    step: int
    legs_done: int = 0


@dataclass
class Progress:
    legs: list[Leg]
    """Those that remain."""
    turned_rad: float = 0.0
    """Since the instruction was given. The robot looks round before it knows where it is."""
    label: str | None = None
    """What the network is asked for, once the robot has chosen."""
    turn_off: TurnOff | None = None
    where: np.ndarray | None = None

    @property
    def on_last_leg(self) -> bool:
        return len(self.legs) == 1 and not self.turn_off


class Guide:
    def __init__(self, targets: Mapping[str, Target], imagine: Imagine) -> None:
        self._targets, self._imagine = targets, imagine

    def label(self, progress: Progress, pose: np.ndarray | None, stopped: bool = False) -> str:
        """What to ask for now. `pose` is None while the robot is lost; `stopped` says that the last request is met."""
        if pose is not None:
            again = progress.where is None or np.linalg.norm(pose[:2] - progress.where) > JUMP_M
            turn_off, progress.where = progress.turn_off, pose[:2]
            if turn_off and (stopped or (not again and nearest_step(turn_off.way.path, pose[:2]) >= turn_off.step)):
                progress.legs, again = progress.legs[turn_off.legs_done :], True
            elif stopped and progress.label and not progress.on_last_leg:
                progress.legs, again = progress.legs[1:], True
            if again:
                self._choose(progress, pose)
        return progress.label or progress.legs[-1].labels[0]

    def _choose(self, progress: Progress, pose: np.ndarray) -> None:
        """The way to the next place to visit that is least in its length and its misfit together."""
        reach = next(number for number, leg in enumerate(progress.legs) if not leg.passing)
        visit, *later = progress.legs[reach:]
        told = Description(self._targets, progress.legs[:reach], visit.directions, pose[2] - progress.turned_rad)
        progress.legs = [visit._replace(directions=Directions()), *later]
        progress.label, progress.turn_off = visit.labels[0], None
        if len(visit.labels) == 1 and told.is_empty:
            return
        direct = rehearse(self._imagine, list(visit.labels), np.tile(pose, (len(visit.labels), 1)))
        best = min(direct, key=lambda way: way.length_m + told.misfit_m(way.path))
        progress.label, least_m = best.label, best.length_m + told.misfit_m(best.path)
        if least_m == best.length_m or not self._targets:
            return
        turn_offs = self._turn_offs(pose)
        starts = np.array([each.way.path[each.step] for each in turn_offs])
        for turn_off, onward in zip(
            turn_offs, rehearse(self._imagine, [best.label] * len(starts), starts), strict=True
        ):
            first = turn_off.way.path[: turn_off.step + 1]
            path, length_m = np.concatenate([first[:-1], onward.path]), path_length(first) + onward.length_m
            if length_m < least_m and (total_m := length_m + told.misfit_m(path)) < least_m:
                steps = [step for step, _ in told.passed(path)]
                # Landmarks that this way misses are left for another turn-off. One at least is always let go.
                missed = next((number for number, step in enumerate(steps) if step is None), len(steps))
                progress.label, least_m = turn_off.way.label, total_m
                progress.turn_off = turn_off._replace(legs_done=min(max(missed, 1), len(steps)))
        progress.legs[:0] = told.landmarks if progress.turn_off else []

    def _turn_offs(self, pose: np.ndarray) -> list[TurnOff]:
        """Spread over the ways to all targets, each as far as can be from those before."""
        ways = rehearse(self._imagine, list(self._targets), np.tile(pose, (len(self._targets), 1)))
        steps = [TurnOff(way, step) for way in ways for step in range(len(way.path))]
        points = np.concatenate([way.path[:, :2] for way in ways])
        gaps_m, chosen = np.linalg.norm(points - pose[:2], axis=1), list[TurnOff]()
        while not chosen or (len(chosen) < TURN_OFFS and gaps_m.max() > TURN_OFF_SPACING_M):
            chosen.append(steps[gaps_m.argmax()])
            gaps_m = np.minimum(gaps_m, np.linalg.norm(points - points[gaps_m.argmax()], axis=1))
        return chosen
