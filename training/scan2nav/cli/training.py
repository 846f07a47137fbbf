"""The commands that train a policy, and serve one."""

from pathlib import Path
from typing import Annotated

import typer

from scan2nav.cli.app import app, open_run, summarise, trainers
from scan2nav.cli.options import Effort, History, HistoryRule, Json, RunPath, Seed
from scan2nav.prpt.settings import Part, PrptSettings

_PARTS = f"Switch a part off; repeat it for several. One of {', '.join(part.value for part in Part)}."


@trainers.command()
def prpt(
    run: RunPath,
    seed: Seed = 0,
    effort: Effort = 1.0,
    history: History = HistoryRule.streaming,
    without: Annotated[list[Part] | None, typer.Option(metavar="PART", help=_PARTS)] = None,
    as_json: Json = False,
) -> None:
    """Cloning and then PRPT-KS, in a run that has its splat and places. If it is killed, a rerun resumes."""
    from scan2nav.adapt import check_no_vlm
    from scan2nav.compact.recipe import Recipe, train
    from scan2nav.episodes.stage import make_episodes

    opened = open_run(run)
    check_no_vlm(opened)
    make_episodes(opened, seed)
    train(opened, Recipe(seed, effort, history.value, prpt=PrptSettings(without=tuple(sorted({*(without or ())})))))
    summarise(as_json, policy=str(opened.policy))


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
