"""The `scan2nav` command. Each command imports what it needs when it runs, so that the light ones start quickly."""

import json
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scan2nav import options
from scan2nav.options import (
    CapturePath,
    Count,
    Effort,
    History,
    HistoryRule,
    Json,
    Model,
    Output,
    RunPath,
    Seed,
    gathered,
)
from vln_common.errors import InputError

if TYPE_CHECKING:
    from scan2nav.evaluation.results import Evaluation
    from scan2nav.run import Run
    from scan2nav.sources import Request

STARTED = time.monotonic()
app = typer.Typer(
    help="Scan a building once; get a policy that drives a robot there by plain-language instructions.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
training = typer.Typer(help="Run one training method on its own.", no_args_is_help=True)
app.add_typer(training, name="train")
for_map = gathered("request", options.request, options.READING | options.PLACING | options.SCENE)
for_twin = gathered("request", options.request, options.READING | options.PLACING | options.SCENE | options.TWIN)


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

    run = _open(output)
    adapt(capture, run, request, Recipe(seed, effort, history.value))
    _summarise_run(as_json, run, Judge(run, episodes).in_twin(again=False))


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

    run = _open(output)
    _summarise_run(as_json, run, demo(run, rooms, Recipe(seed, effort), episodes))


@app.command()
@gathered("choices", options.reading, options.READING)
def inspect(capture: CapturePath, choices: dict[str, Any], as_json: Json = False) -> None:
    """A capture's format, frames, poses and problems."""
    from scan_mapping.captures import Choices, open_capture
    from scan_mapping.inspection import describe

    _summarise(as_json, **describe(open_capture(capture, Choices(**choices))))


@app.command("map")
@for_map
def make_map(capture: CapturePath, output: Output, request: "Request", as_json: Json = False) -> None:
    """The map alone."""
    from scan2nav.reconstruct import Reconstruction

    stages = Reconstruction(capture, _open(output), request)
    stages.map()
    _summarise_run(as_json, stages.run)


@app.command()
@for_twin
def reconstruct(
    capture: CapturePath, output: Output, request: "Request", effort: Effort = 1.0, as_json: Json = False
) -> None:
    """The map and the splat."""
    from scan2nav.reconstruct import Reconstruction

    stages = Reconstruction(capture, _open(output), request)
    stages.map()
    stages.splat(effort)
    _summarise_run(as_json, stages.run)


@app.command("episodes")
def make_episodes(run: RunPath, seed: Seed = 0, as_json: Json = False) -> None:
    """Places, routes and instructions."""
    from scan2nav.adapt import EPISODES, make_episodes
    from scan2nav.reconstruct import Reconstruction

    opened = _open(run)
    if not opened.scene.places_path.exists():
        stages = Reconstruction(opened.scene.folder / opened.scene.info().capture, opened)
        stages.map()
        stages.places()
    make_episodes(opened, seed)
    _summarise(as_json, places=[place.name for place in opened.scene.places()], episodes=sum(EPISODES.values()))


@training.command()
def prpt(
    run: RunPath, seed: Seed = 0, effort: Effort = 1.0, history: History = HistoryRule.streaming, as_json: Json = False
) -> None:
    """Cloning and then PRPT-KS, in a run that has its splat and places."""
    from scan2nav.adapt import make_episodes, train
    from scan2nav.compact.recipe import Recipe

    opened = _open(run)
    make_episodes(opened, seed)
    train(opened, Recipe(seed, effort, history.value))
    _summarise(as_json, policy=str(opened.policy))


@app.command("eval")
def evaluate(
    run: RunPath,
    world: Annotated[Path | None, typer.Option(help="The GLB that was scanned.", show_default="the twin")] = None,
    controls: Annotated[bool, typer.Option(help="With --world: change the light too, and shuffle the words.")] = False,
    odometry: Annotated[bool, typer.Option(help="Give the policy drifting odometry.")] = True,
    episodes: Count = None,
    as_json: Json = False,
) -> None:
    """Drive the test episodes, and write the report."""
    from scan2nav.evaluation.suite import Judge

    if controls and not world:
        raise InputError("--controls needs a mesh to judge in. Add --world.")
    opened = _open(run)
    judge = Judge(opened, episodes, odometry)
    _summarise_run(as_json, opened, judge.in_mesh(world, controls) if world else judge.in_twin())


@app.command()
def scan(
    mesh: Annotated[Path, typer.Argument(help="A GLB file.")],
    output: Output,
    seed: Seed = 0,
    rate: Annotated[float, typer.Option(min=1, max=60, help="Frames a second.")] = 4.0,
    drift: Annotated[float, typer.Option(min=0, max=0.2, help="Odometry's error for each metre.")] = 0.0,
    as_json: Json = False,
) -> None:
    """A simulated handheld scan of a mesh, as a nerfstudio capture."""
    from scan_mapping.worlds.handheld import simulate_scan
    from scan_mapping.worlds.mesh import MeshWorld
    from vln_common.robot import Robot

    if output.exists() and any(output.iterdir()):
        raise InputError(f"{output}: is not empty. Choose another folder with -o.")
    _summarise(as_json, frames=simulate_scan(MeshWorld(mesh, Robot()), output, seed, rate_hz=rate, drift=drift))


@app.command()
def serve(
    policy: Annotated[Path, typer.Argument(help="A run's folder, or its policy's.")],
    host: Annotated[str, typer.Option(help="Any but loopback needs a token in SCAN2NAV_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8765,
    cert: Annotated[Path | None, typer.Option(help="A certificate in PEM, to serve TLS.")] = None,
    key: Annotated[Path | None, typer.Option(help="Its private key, unless the certificate's file holds it.")] = None,
) -> None:
    """Run a policy for robots that connect over WebSocket."""
    from vln_policy.serving.command import serve

    serve(policy, host, port, cert, key)


def _open(folder: Path) -> "Run":
    from scan2nav.run import Run

    return Run(folder)


def _summarise_run(as_json: bool, run: "Run", evaluations: "dict[str, Evaluation] | None" = None) -> None:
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
    _summarise(as_json, **summary)


def _summarise(as_json: bool, **summary: Any) -> None:
    summary["seconds"] = round(time.monotonic() - STARTED, 1)
    print(json.dumps(summary) if as_json else "\n".join(f"{key}: {value}" for key, value in summary.items()))


def main() -> None:
    try:
        app()
    except InputError as error:
        print(f"scan2nav: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"scan2nav: {error}. Check the path, its permissions and the disk's free space.", file=sys.stderr)
        sys.exit(2)
