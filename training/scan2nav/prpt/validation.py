"""Score a policy on routes that were held out of its training, through a camera that shakes under changed light."""

from collections.abc import Sequence

import numpy as np

from scan2nav.evaluation.rates import rates
from scan2nav.evaluation.trials import run_trials
from scan2nav.gap.walking import Altered
from scan2nav.prpt.scenes import TrainingScene
from vln_policy.policy import Policy


def validate(policy: Policy, scenes: Sequence[TrainingScene], batch: int = 32, altered: bool = True) -> float:
    """The mean SPL, which a failure lowers as well as a detour."""
    policy.model.eval()
    trials = []
    for scene in scenes:
        world = Altered(scene.world, np.random.default_rng(0), altered, altered)
        for start in range(0, len(scene.episodes), batch):
            trials += run_trials(policy, world, scene.goals, scene.episodes[start : start + batch], "Validating")
    return rates(trials).spl if trials else 0.0
