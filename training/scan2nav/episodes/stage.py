"""The stage that writes a run's episodes. It is skipped when it is up to date."""

from scan2nav.episodes.episode import write_episodes
from scan2nav.episodes.routes import draw_episodes
from scan2nav.episodes.site import Site
from scan2nav.episodes.wording import Split
from scan2nav.run import Run, digest
from vln_common.progress import say

EPISODES: dict[Split, int] = {"train": 300, "test": 100}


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
