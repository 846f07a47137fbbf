"""The stages that follow the scene: episodes and the policy. Each is skipped when it is up to date."""

from pathlib import Path

from scan2nav.compact.recipe import Recipe, cloned_policy, refine
from scan2nav.episodes.episode import read_episodes, write_episodes
from scan2nav.episodes.routes import draw_episodes, start_cells
from scan2nav.episodes.site import Site
from scan2nav.episodes.wording import Split
from scan2nav.reconstruct import Reconstruction
from scan2nav.run import Run, digest
from scan2nav.sources import Request
from vln_common.progress import say
from vln_policy.models.checkpoint import save_model

EPISODES: dict[Split, int] = {"train": 300, "test": 100}


def adapt(capture: Path, run: Run, request: Request, recipe: Recipe) -> None:
    stages = Reconstruction(capture, run, request)
    stages.check_colour()
    stages.map()
    start_cells(run.scene.grid(), run.scene.info().robot)  # Fails before the slow stages, if it is going to.
    stages.places()
    make_episodes(run, recipe.seed)
    stages.splat(recipe.effort)
    train(run, recipe)


def site_of(run: Run) -> Site:
    run.check_same_capture("places")
    robot, grid = run.scene.info().robot, run.scene.grid()
    return Site.of(grid, grid.occupied, robot, run.scene.places())


def make_episodes(run: Run, seed: int) -> None:
    scene = run.scene
    grid = scene.grid()
    inputs = digest(scene.info().robot, grid.origin, grid.resolution_m, grid.free.tobytes(), scene.places(), seed)
    if not run.is_current("episodes", inputs, list(run.episodes.values())):
        site = site_of(run)
        for name in sorted({place.name for place in scene.places()} - site.goals.keys()):
            say(f"Leaving out the {name}: the robot cannot get near it on this map.")
        drawn = {split: draw_episodes(site, split, count, seed) for split, count in EPISODES.items()}
        with run.making("episodes", inputs):
            for split, episodes in drawn.items():
                write_episodes(run.episodes[split], episodes)


def train(run: Run, recipe: Recipe) -> None:
    run.check_same_capture("splat")
    twin = run.scene.twin()
    inputs = f"{run.capture} {digest(run.made_from('episodes'), run.scene.splat_path, recipe)}"
    if not run.is_current("policy", inputs, [run.policy / "config.json", run.policy / "model.safetensors"]):
        site = site_of(run)
        policy = cloned_policy(twin, site, recipe)
        refine(policy, twin, site, read_episodes(run.episodes["train"]), recipe)
        with run.making("policy", inputs):
            save_model(policy.model, run.policy)
