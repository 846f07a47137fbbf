"""Figures over a set of drives: in all, by type of instruction, and by length of route."""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
from pydantic import Field

from scan2nav.evaluation.intervals import Interval, mean_interval, rate_interval
from scan2nav.evaluation.metrics import Score
from scan2nav.evaluation.trials import Trial
from vln_common.files import Settings
from vln_common.planar import wrap

ONE_SCAN_RADIUS_M = 1.5
LENGTH_EDGES_M, LENGTHS = (5.0, 10.0), ("under 5 m", "5 to 10 m", "10 m or more")


class Figures(Settings):
    """Format 1 of results.json has only those with no default."""

    episodes: int
    sr: float
    sr_interval: Interval
    spl: float
    spl_interval: Interval | None = None
    collision_rate: float
    collision_rate_interval: Interval | None = None
    os: float | None = None
    os_interval: Interval | None = None
    ne_m: float | None = None
    ne_m_interval: Interval | None = None
    ndtw: float | None = None
    ndtw_interval: Interval | None = None


class Breakdown(Figures):
    by_type: dict[str, Figures] = Field(default_factory=dict)
    by_length: dict[str, Figures] = Field(default_factory=dict)


class Rates(Breakdown):
    sr_one_scan_rule: float
    """Coming within 1.5 m in a straight line, with no stop needed. The paper also slides out of contact; we do not."""
    facing_away: float
    """The share of starts that point more than 90 degrees from the end of their route."""
    nearest_start_m: float
    endings: dict[str, int]


def figures(scores: list[Score]) -> Figures:
    numbers: dict[bytes, int] = {}
    routes = np.array([numbers.setdefault(score.route, len(numbers)) for score in scores])
    found: dict[str, object] = {"episodes": len(scores)}
    for name, field in (("sr", "sr"), ("os", "os"), ("collision_rate", "contact")):
        hits = np.array([getattr(score, field) for score in scores])
        found |= {name: float(hits.mean()), f"{name}_interval": rate_interval(hits, routes)}
    for name in ("spl", "ne_m", "ndtw"):
        values = np.array([getattr(score, name) for score in scores])
        if (known := np.isfinite(values)).any():
            found[name] = round(float(values[known].mean()), 3)
            found[f"{name}_interval"] = mean_interval(values[known], routes[known])
    return Figures.model_validate(found)


def breakdown(scores: list[Score]) -> Breakdown:
    def split(names: Iterable[str], name_of: Callable[[Score], str]) -> dict[str, Figures]:
        return {name: figures(part) for name in names if (part := [s for s in scores if name_of(s) == name])}

    return Breakdown(
        **dict(figures(scores)),
        by_type=split(sorted({score.kind for score in scores}), lambda score: score.kind),
        by_length=split(LENGTHS, lambda score: LENGTHS[bisect(LENGTH_EDGES_M, score.route_m)]),
    )


def rates(trials: list[Trial]) -> Rates:
    return Rates(
        **dict(breakdown([trial.score() for trial in trials])),
        sr_one_scan_rule=float(np.mean([t.goal.straight_m(t.path).min() <= ONE_SCAN_RADIUS_M for t in trials])),
        facing_away=float(np.mean([_faces_away(trial) for trial in trials])),
        nearest_start_m=round(min(99.0, *(float(t.goal.straight_m(t.episode.start)) for t in trials)), 2),
        endings=Counter(str(trial.ending) for trial in trials),
    )


def _faces_away(trial: Trial) -> bool:
    dx, dy = trial.episode.route[-1] - trial.episode.start[:2]
    return bool(abs(wrap(np.arctan2(dy, dx) - trial.episode.start[2])) > np.pi / 2)
