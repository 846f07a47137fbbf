"""From a capture to a policy. Each stage is skipped when it is up to date."""

from pathlib import Path

from scan2nav.compact.recipe import Recipe, train
from scan2nav.episodes.routes import start_cells
from scan2nav.episodes.stage import make_episodes
from scan2nav.reconstruct import Reconstruction
from scan2nav.run import Run
from scan2nav.sources import Request


def adapt(capture: Path, run: Run, request: Request, recipe: Recipe) -> None:
    stages = Reconstruction(capture, run, request)
    stages.check_colour()
    stages.map()
    start_cells(run.scene.grid(), run.scene.info().robot)  # Fails before the slow stages, if it is going to.
    stages.places()
    make_episodes(run, recipe.seed)
    stages.splat(recipe.effort)
    train(run, recipe)
