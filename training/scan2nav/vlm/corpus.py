"""What a VLM is trained on before any scan: rendered VLN-CE sets, and worlds to drive in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from scan2nav.episodes.routes import draw_episodes
from scan2nav.episodes.site import Site
from scan2nav.episodes.stage import episodes_of, site_of
from scan2nav.evaluation.reality import true_places
from scan2nav.houses import generate_house
from scan2nav.prpt.scenes import TrainingScene
from scan2nav.run import Run, digest
from scan2nav.vlm.datasets import ActionDrive, read_dataset
from scan_mapping.worlds.mesh import MeshWorld
from vln_common.errors import InputError
from vln_common.progress import say
from vln_common.robot import Robot

FIRST_HOUSE = 2**32
"""Beyond every seed of `scan2nav demo`, so that no house in which a policy is judged is pretrained on."""
ROOMS = (2, 7)


@dataclass(frozen=True)
class Material:
    recorded: Sequence[ActionDrive] = ()
    scenes: Sequence[Callable[[], TrainingScene]] = ()
    """Each is made only if its drives have yet to be rendered."""
    extra: Sequence[ActionDrive] = ()


@dataclass(frozen=True)
class Corpus:
    datasets: Sequence[tuple[Path, float]] = ()
    """Each folder, and the degrees of one turn in it."""
    houses: int = 0
    routes_per_house: int = 30
    meshes: Sequence[Path] = ()
    twins: Sequence[Run] = ()
    extra: Sequence[tuple[Path, float]] = ()
    """Sets for SpaAct's second stage alone."""

    def opened(self, robot: Robot, seed: int) -> tuple[Material, str]:
        """And a digest of its content."""
        if not (self.datasets or self.houses or self.meshes or self.twins):
            raise InputError("There is nothing to train on. Give --r2r, --rxr, --houses, --mesh or --twin.")
        for run in self.twins:
            check_twin(run, robot)
        recorded, extra = ([d for each in sets for d in read_dataset(*each)] for sets in (self.datasets, self.extra))
        scenes = [
            *(partial(_in_mesh, path, self.routes_per_house, robot, seed) for path in self.meshes),
            *(partial(twin_scene, run) for run in self.twins),
            *(partial(self._house, number, robot, seed) for number in range(self.houses)),
        ]
        drives = ((drive.instructions, drive.moves, drive.turn_rad) for drive in recorded + extra)
        worlds = digest(*self.meshes, twins_digest(self.twins), self.houses, self.routes_per_house)
        return Material(recorded, scenes, extra), digest(*drives, len(extra), worlds)

    def _house(self, number: int, robot: Robot, seed: int) -> TrainingScene:
        say(f"House {number + 1} of {self.houses}")
        rng = np.random.default_rng([seed, number])
        house = FIRST_HOUSE + int(rng.integers(FIRST_HOUSE))
        world, site = generated_site(house, int(rng.integers(*ROOMS)), robot)
        return TrainingScene(world.relit(house), site.goals, draw_episodes(site, "train", self.routes_per_house, house))


def generated_site(seed: int, rooms: int, robot: Robot) -> tuple[MeshWorld, Site]:
    with TemporaryDirectory() as scratch:
        generate_house(path := Path(scratch) / "house.glb", seed, rooms)
        return _mesh_site(path, robot)


def _mesh_site(path: Path, robot: Robot) -> tuple[MeshWorld, Site]:
    world = MeshWorld(path, robot)
    if not (places := true_places(world)):
        raise InputError(f"{path}: has no objects to go to. Export each as a node, named for what it is.")
    return world, Site.of(world.grid, world.walls, robot, places)


def _in_mesh(path: Path, routes: int, robot: Robot, seed: int) -> TrainingScene:
    world, site = _mesh_site(path, robot)
    return TrainingScene(world, site.goals, draw_episodes(site, "train", routes, seed))


def check_twin(run: Run, robot: Robot | None = None) -> None:
    if not (run.scene.splat_path.is_file() and run.episodes["train"].is_file()):
        raise InputError(
            f"{run.folder}: has no twin or no episodes. Run `scan2nav reconstruct` and `scan2nav episodes`."
        )
    run.check_same_capture("splat")
    if robot and run.scene.info().robot != robot:
        raise InputError(f"{run.folder}: was mapped for another robot. Give every run one --robot.")


def twins_digest(runs: Sequence[Run]) -> str:
    return digest(*(part for run in runs for part in (run.episodes["train"], run.scene.splat_path)))


def twin_scene(run: Run) -> TrainingScene:
    site = site_of(run)
    return TrainingScene(run.scene.twin(), site.goals, episodes_of(run, "train", site))
