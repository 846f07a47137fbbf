"""The Typer application that the commands join, and the summary that each prints."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from scan2nav.cli import options
from scan2nav.cli.options import gathered

if TYPE_CHECKING:
    from scan2nav.evaluation.results import Evaluation
    from scan2nav.run import Run

STARTED = time.monotonic()
app = typer.Typer(
    help="Scan a building once; get a policy that drives a robot there by plain-language instructions.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
trainers = typer.Typer(help="Run one training method on its own.", no_args_is_help=True)
app.add_typer(trainers, name="train")
for_map = gathered("request", options.request, options.READING | options.PLACING | options.SCENE)
for_twin = gathered("request", options.request, options.READING | options.PLACING | options.SCENE | options.TWIN)


def open_run(folder: Path) -> "Run":
    from scan2nav.run import Run

    return Run(folder)


def summarise_run(as_json: bool, run: "Run", evaluations: "dict[str, Evaluation] | None" = None) -> None:
    """The first evaluation is the headline."""
    summary: dict[str, Any] = {
        "frames": run.scene.info().frames,
        "free_area_m2": round(run.scene.grid().free_area_m2, 1),
    }
    if evaluations:
        rates = {name: evaluation.rates for name, evaluation in evaluations.items()}
        summary |= next(iter(rates.values())).model_dump(include={"episodes", "sr", "spl", "collision_rate"})
        if as_json:
            summary |= {"simulated": True, "evaluations": {name: r.model_dump() for name, r in rates.items()}}
        else:
            summary |= {evaluations[name].title: f"SR {r.sr:.2f}, simulated" for name, r in rates.items()}
        summary["report"] = str(run.report)
    summarise(as_json, **summary)


def summarise(as_json: bool, **summary: Any) -> None:
    summary["seconds"] = round(time.monotonic() - STARTED, 1)
    print(json.dumps(summary) if as_json else "\n".join(f"{key}: {value}" for key, value in summary.items()))
