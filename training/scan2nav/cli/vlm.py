"""The commands that make a VLM's policy before any scan."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scan2nav.cli.app import app, open_run, summarise, trainers
from scan2nav.cli.options import Effort, HistoryRule, Json, Output, RecipeName, Seed
from vln_common.errors import InputError

if TYPE_CHECKING:
    from scan2nav.vlm.recipe import VlmRecipe

RobotName = Annotated[str, typer.Option(help="go2, or a profile's YAML file.")]


def _sets(text: str) -> typer.models.OptionInfo:
    return typer.Option(help=f"{text} May be repeated.", exists=True, file_okay=False, show_default=False)


def chosen_recipe(name: str | None, seed: int, effort: float, history: HistoryRule | None = None) -> "VlmRecipe":
    from scan2nav.vlm.recipe import read_recipe

    recipe = read_recipe(name or "24gb").scaled(effort)
    return recipe.model_copy(
        update={"seed": seed or recipe.seed} | ({"history_rule": history.value} if history else {})
    )


@trainers.command()
def pretrain(
    model: Annotated[str, typer.Option(help="A VLM's hub id or folder, or a VLM's policy.")],
    output: Output,
    r2r: Annotated[list[Path] | None, _sets("Rendered episodes that turn by 15 degrees: R2R-CE, ScaleVLN.")] = None,
    rxr: Annotated[list[Path] | None, _sets("Rendered episodes that turn by 30 degrees: RxR-CE.")] = None,
    houses: Annotated[int, typer.Option(min=0, help="How many houses to generate and drive through.")] = 0,
    routes: Annotated[int, typer.Option(min=1, help="In each house.")] = 30,
    recipe: RecipeName = None,
    robot: RobotName = "go2",
    seed: Seed = 0,
    effort: Effort = 1.0,
    as_json: Json = False,
) -> None:
    """Clone a VLM on rendered VLN-CE episodes and in generated houses. A rerun resumes."""
    from vln_common.robot import load_robot

    settings, profile, run = chosen_recipe(recipe, seed, effort), load_robot(robot), open_run(output)
    from scan2nav.vlm.pretraining import Corpus, pretrain

    datasets = [*((folder, 15.0) for folder in r2r or []), *((folder, 30.0) for folder in rxr or [])]
    pretrain(run, model, Corpus(datasets, houses, routes), settings, profile)
    summarise(as_json, policy=str(run.policy))


@app.command()
def import_realnav(
    source: Annotated[Path, typer.Argument(help="A folder in RealNav-Base's layout.", exists=True, file_okay=False)],
    output: Output,
    prompt: Annotated[
        Path,
        typer.Option(help="A text file: its user turn, with {instruction} and {frames}.", exists=True, dir_okay=False),
    ],
    frame_label: Annotated[str, typer.Option(help="What stands before each frame, with {number} and {total}.")],
    robot: RobotName = "go2",
    as_json: Json = False,
) -> None:
    """Make a policy of the weights that RealNav's authors published. They do not include the prompt."""
    from scan2nav.vlm.importing import import_realnav
    from vln_common.robot import load_robot

    try:
        text = prompt.read_text(encoding="utf-8-sig").strip("\n")
    except UnicodeError as error:
        raise InputError(f"{prompt}: is not UTF-8 text ({error}). Save it as that.") from error
    import_realnav(source, output, text, frame_label, load_robot(robot))
    summarise(as_json, policy=str(output))
