"""TriPA: a difficulty from three factors, four buckets of it, and four phases that move from easy to hard."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from scan2nav.spaact.settings import Curriculum
from scan2nav.vlm.lessons import Footage
from vln_policy.models.spaact.actions import LEFT, RIGHT


def difficulties(drives: Sequence[Footage], settings: Curriculum) -> np.ndarray:
    """One for each drive. It has as many actions as frames, since the last is a stop."""
    frames = np.array([len(drive) for drive in drives])
    words = np.array([sum(len(text.split()) for text in d.instructions) / len(d.instructions) for d in drives])
    turns = np.array([drive.moves.count(LEFT) + drive.moves.count(RIGHT) for drive in drives])

    def norm(values: np.ndarray) -> np.ndarray:
        values = rankdata(values) if settings.norm == "rank" else values
        return (values - values.min()) / (np.ptp(values) or 1.0)

    return np.array(settings.weights) @ (norm(np.log1p(frames)), norm(words), turns / frames)


def phased(difficulty: np.ndarray, settings: Curriculum, rng: np.random.Generator) -> np.ndarray:
    """An epoch's order of the samples. With the paper's mixes and equal phases, each comes exactly once."""
    shares = np.array(settings.mixes) * np.array(settings.phase_sizes)[:, None] / sum(settings.phase_sizes)
    phases: list[list[np.ndarray]] = [[] for _ in shares]
    buckets = np.array_split(difficulty.argsort(kind="stable").astype(np.int32), shares.shape[1])
    for bucket, taken in zip(buckets, shares.T, strict=True):
        *cuts, total = (taken.cumsum() * len(buckets) * len(bucket)).round().astype(int)
        for phase, part in zip(phases, np.split(np.resize(rng.permutation(bucket), total), cuts), strict=True):
            phase.append(part)
    return np.concatenate([rng.permutation(np.concatenate(phase)) for phase in phases])
