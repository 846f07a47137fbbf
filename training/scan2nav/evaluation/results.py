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
    kind: str = "goal"
    place: str = ""
    video: str | None = Field(default=None, pattern=r"^[A-Za-z0-9+/=]+$")
    """For a few failures: WebM, in base 64."""


class Evaluation(Settings):
    title: str
    rates: Rates
    drives: list[Drive]
    """Empty for the planner and the random walker."""


class Results(Versioned):
    format_version: int = 2
    inputs: str
    """A digest of the policy, the scene and the episodes that were judged."""
    evaluations: dict[str, Evaluation] = Field(default_factory=dict)
