"""Rates over a set of trials."""

from collections import Counter

import numpy as np
from scipy.stats import binomtest

from scan2nav.evaluation.trials import Trial
from vln_common.files import Settings
from vln_common.planar import path_length, wrap

ONE_SCAN_RADIUS_M = 1.5


class Rates(Settings):
    episodes: int
    sr: float
    sr_interval: tuple[float, float]
    """Wilson's, at 95%."""
    spl: float
    collision_rate: float
    sr_one_scan_rule: float
    """Coming within 1.5 m in a straight line, with no stop needed. The paper also slides out of contact; we do not."""
    facing_away: float
    """The share of starts that point more than 90 degrees from the end of their route."""
    nearest_start_m: float
    endings: dict[str, int]


def rates(trials: list[Trial]) -> Rates:
    endings = Counter(trial.ending for trial in trials)
    interval = binomtest(endings["arrived"], len(trials)).proportion_ci(method="wilson")
    return Rates(
        episodes=len(trials),
        sr=endings["arrived"] / len(trials),
        sr_interval=(round(interval.low, 3), round(interval.high, 3)),
        spl=round(sum(map(_efficiency, trials)) / len(trials), 3),
        collision_rate=endings["contact"] / len(trials),
        sr_one_scan_rule=float(np.mean([t.goal.straight_m(t.path).min() <= ONE_SCAN_RADIUS_M for t in trials])),
        facing_away=float(np.mean([_faces_away(trial) for trial in trials])),
        nearest_start_m=round(min(99.0, *(float(t.goal.straight_m(t.episode.start)) for t in trials)), 2),
        endings={str(ending): count for ending, count in endings.items()},
    )


def _efficiency(trial: Trial) -> float:
    if trial.ending != "arrived":
        return 0.0
    shortest_m, driven_m = float(trial.goal.shortest_m(trial.episode.start)), path_length(trial.path)
    return shortest_m / driven_m if driven_m > shortest_m else 1.0


def _faces_away(trial: Trial) -> bool:
    dx, dy = trial.episode.route[-1] - trial.episode.start[:2]
    return bool(abs(wrap(np.arctan2(dy, dx) - trial.episode.start[2])) > np.pi / 2)
