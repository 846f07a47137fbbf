"""results.json: what each evaluation of a run's present policy found."""

from pydantic import Field

from scan2nav.evaluation.rates import Rates
from vln_common.files import Settings, Versioned


class Drive(Settings):
    instruction: str
    ending: str
    route: list[tuple[float, float]]
    path: list[tuple[float, float]]
    """Both in the map frame."""


class Evaluation(Settings):
    title: str
    rates: Rates
    drives: list[Drive]


class Results(Versioned):
    inputs: str
    """A digest of the policy, the scene and the episodes that were judged."""
    evaluations: dict[str, Evaluation] = Field(default_factory=dict)
