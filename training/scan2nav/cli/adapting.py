"""The commands that run the whole path."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scan2nav.cli.app import app, for_twin, open_run, summarise_run
from scan2nav.cli.options import CapturePath, Count, Effort, History, HistoryRule, Json, Model, Output, Seed

if TYPE_CHECKING:
    from scan2nav.sources import Request


@app.command()
@for_twin
def adapt(
    capture: CapturePath,
    output: Output,
    request: "Request",
    model: Annotated[Model, typer.Option(help="The backbone.")] = Model.compact,
    seed: Seed = 0,
    effort: Effort = 1.0,
    history: History = HistoryRule.streaming,
    episodes: Count = None,
    as_json: Json = False,
) -> None:
    """From a capture to a policy and its report. A rerun redoes only what its changed inputs affect."""
    from scan2nav.adapt import adapt
    from scan2nav.compact.recipe import Recipe
    from scan2nav.evaluation.suite import Judge

    run = open_run(output)
    adapt(capture, run, request, Recipe(seed, effort, history.value))
    summarise_run(as_json, run, Judge(run, episodes).in_twin(again=False))


@app.command()
def demo(
    output: Output = Path("runs/demo"),
    rooms: Annotated[int, typer.Option(min=2, max=12)] = 4,
    seed: Seed = 0,
    effort: Effort = 1.0,
    episodes: Count = None,
    as_json: Json = False,
) -> None:
    """Generate a house, scan it, adapt, and judge the policy in the house."""
    from scan2nav.compact.recipe import Recipe
    from scan2nav.demo import demo

    run = open_run(output)
    summarise_run(as_json, run, demo(run, rooms, Recipe(seed, effort), episodes))
