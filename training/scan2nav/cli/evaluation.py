"""The commands that judge a policy."""

from pathlib import Path
from typing import Annotated

import typer

from scan2nav.cli.app import app, open_run, summarise_run
from scan2nav.cli.options import Count, Json, RunPath
from vln_common.errors import InputError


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
    opened = open_run(run)
    judge = Judge(opened, episodes, odometry)
    summarise_run(as_json, opened, judge.in_mesh(world, controls) if world else judge.in_twin())
