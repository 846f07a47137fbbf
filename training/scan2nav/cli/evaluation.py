"""The commands that judge a policy."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from scan2nav.cli.app import app, open_run, summarise_run
from scan2nav.cli.options import Count, Json, RunPath
from vln_common.errors import InputError


class Condition(str, Enum):
    mesh = "mesh"
    relit = "relit"
    remounted = "remounted"
    moved = "moved"
    shuffled = "shuffled"
    true_names = "true_names"


@app.command("eval")
def evaluate(
    run: RunPath,
    world: Annotated[Path | None, typer.Option(help="The GLB that was scanned.", show_default="the twin")] = None,
    controls: Annotated[bool, typer.Option(help="With --world: judge under every condition.")] = False,
    condition: Annotated[
        list[Condition] | None, typer.Option(help="With --world: judge under this one only. May be repeated.")
    ] = None,
    names: Annotated[Path | None, typer.Option(help="With --world: the node prefixes of each kind of object.")] = None,
    odometry: Annotated[bool, typer.Option(help="Give the policy drifting odometry.")] = True,
    episodes: Count = None,
    as_json: Json = False,
) -> None:
    """Drive the test episodes, and write the report."""
    for option, given in (("--controls", controls), ("--condition", condition), ("--names", names)):
        if given and not world:
            raise InputError(f"{option} needs a mesh to judge in. Add --world.")
    from scan2nav.evaluation.suite import Judge

    opened, only = open_run(run), [each.value for each in condition or []]
    judge = Judge(opened, episodes, odometry)
    summarise_run(as_json, opened, judge.in_mesh(world, controls, only, names) if world else judge.in_twin())
