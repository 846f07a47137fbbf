"""The commands that run the whole path."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scan2nav.authors.author import Writer
from scan2nav.cli.app import app, for_twin, open_run, summarise_run
from scan2nav.cli.options import CapturePath, Count, Effort, HistoryRule, Json, Output, RecipeName, Seed
from scan2nav.cli.vlm import chosen_recipe
from scan2nav.cli.writers import for_writer
from vln_common.errors import InputError

if TYPE_CHECKING:
    from scan2nav.sources import Request


@app.command()
@for_twin
@for_writer
def adapt(
    capture: CapturePath,
    output: Output,
    request: "Request",
    author: Writer | None,
    model: Annotated[
        str | None, typer.Option(help="compact; a VLM's hub id or folder; or a VLM's policy.", show_default="compact")
    ] = None,
    recipe: RecipeName = None,
    also: Annotated[
        list[Path] | None, typer.Option(help="For a VLM: another scan's run to learn too. May be repeated.")
    ] = None,
    seed: Seed = 0,
    effort: Effort = 1.0,
    history: Annotated[
        HistoryRule | None, typer.Option(help="Which earlier frames the policy sees.", show_default="streaming")
    ] = None,
    episodes: Count = None,
    as_json: Json = False,
) -> None:
    """From a capture to a policy and its report. A rerun redoes only what its changed inputs affect."""
    from scan2nav.adapt import adapt, check_no_vlm
    from scan2nav.compact.recipe import Recipe
    from scan2nav.evaluation.suite import Judge

    run, vlm = open_run(output), None
    if model not in (None, "compact"):
        from scan2nav.vlm.adapting import VlmJob

        vlm = VlmJob(str(model), chosen_recipe(recipe, seed, effort, history), [open_run(each) for each in also or []])
    elif recipe or also:
        raise InputError("--recipe and --also are for a VLM. Add --model.")
    elif model is None:
        check_no_vlm(run)
    adapt(capture, run, request, Recipe(seed, effort, (history or HistoryRule.streaming).value), vlm, author)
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
