"""Pretrain a VLM by cloning, before any scan: on rendered VLN-CE sets, and in generated houses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from scan2nav.episodes.routes import draw_episodes
from scan2nav.episodes.site import Site
from scan2nav.evaluation.reality import true_places
from scan2nav.houses import generate_house
from scan2nav.prpt.cloning import clone, cloning_losses
from scan2nav.prpt.scenes import TrainingScene
from scan2nav.prpt.settings import Part
from scan2nav.run import Run, digest
from scan2nav.vlm.adapting import tidy, training_in
from scan2nav.vlm.datasets import read_dataset
from scan2nav.vlm.drives import is_recorded, read_drives, record_drives
from scan2nav.vlm.lessons import Footage, FootageLessons
from scan2nav.vlm.recipe import VlmRecipe
from scan2nav.vlm.starting import check_model, fingerprint, starting_model
from scan2nav.vlm.tuning import tuned
from scan_mapping.worlds.mesh import MeshWorld
from vln_common.errors import InputError
from vln_common.progress import say
from vln_common.robot import Robot
from vln_policy.models.checkpoint import policy_folder, save_model
from vln_policy.models.realnav import RealNav

FIRST_HOUSE = 2**32
"""Beyond every seed of `scan2nav demo`, so that no house in which a policy is judged is pretrained on."""
ROOMS = (2, 7)
HELD_SHARE, HELD_BATCHES, VALIDATIONS = 0.02, 8, 10


@dataclass(frozen=True)
class Corpus:
    datasets: Sequence[tuple[Path, float]] = ()
    """Each folder, and the degrees of one turn in it."""
    houses: int = 0
    routes_per_house: int = 30


def pretrain(run: Run, name: str, corpus: Corpus, recipe: VlmRecipe, robot: Robot) -> None:
    """The policy is written to the run's `policy`. A rerun resumes."""
    if not (corpus.datasets or corpus.houses):
        raise InputError("There is nothing to train on. Give --r2r, --rxr or --houses.")
    if run.made_from("map") or policy_folder(Path(name)).resolve() in (run.policy.resolve(), run.folder.resolve()):
        raise InputError(f"{run.folder}: holds a scan's run or the model itself. Choose another folder with -o.")
    check_model(name)
    recorded = [drive for folder, turn_deg in corpus.datasets for drive in read_dataset(folder, turn_deg)]
    run.claim()
    content = digest(*((drive.instructions, drive.moves, drive.turn_rad) for drive in recorded))
    inputs = digest(fingerprint(name), content, corpus.houses, corpus.routes_per_house, recipe, robot)
    if run.is_current("pretraining", inputs, [run.policy / "config.json", run.policy / "model.safetensors"]):
        return
    model, folder = starting_model(name, recipe, robot), run.folder / "training" / inputs[:16]
    drives: list[Footage] = [*recorded]
    for number in range(corpus.houses):
        if not is_recorded(house := folder / "drives" / str(number)):
            say(f"House {number + 1} of {corpus.houses}")
            _record_house(house, number, corpus.routes_per_house, model, recipe)
        drives += read_drives(house)
    _clone(model, drives, recipe, folder)
    with run.making("pretraining", inputs):
        save_model(model, run.policy)
    tidy(folder)


def generated_site(seed: int, rooms: int, robot: Robot) -> tuple[MeshWorld, Site]:
    with TemporaryDirectory() as scratch:
        generate_house(path := Path(scratch) / "house.glb", seed, rooms)
        world = MeshWorld(path, robot)
    return world, Site.of(world.grid, world.walls, robot, true_places(world))


def _record_house(folder: Path, number: int, routes: int, model: RealNav, recipe: VlmRecipe) -> None:
    rng, robot = np.random.default_rng([recipe.seed, number]), model.config.robot
    seed = FIRST_HOUSE + int(rng.integers(FIRST_HOUSE))
    world, site = generated_site(seed, int(rng.integers(*ROOMS)), robot)
    scene = TrainingScene(world.relit(seed), site.goals, draw_episodes(site, "train", routes, seed))
    record_drives(folder, scene, model, len(scene.episodes), recipe.prpt.has(Part.gait), rng)


def _clone(model: RealNav, drives: list[Footage], recipe: VlmRecipe, folder: Path) -> None:
    """The weights that are kept are those with the least loss on drives that were held out."""
    order, held = np.random.default_rng(0).permutation(len(drives)), int(HELD_SHARE * len(drives))
    varied, training = recipe.prpt.has(Part.appearance), training_in(folder, recipe)
    lessons = FootageLessons(model, [drives[i] for i in order[held:]], recipe.goals_per_view, varied)
    checks = FootageLessons(model, [drives[i] for i in order[:held]], 1, varied=False)

    @torch.no_grad()
    def validate() -> float:
        rng = np.random.default_rng(0)
        batches = (checks(recipe.batch, rng) for _ in range(HELD_BATCHES))
        losses = (loss for batch in batches for loss in cloning_losses(model.eval(), batch, training))
        return -float(sum(losses)) / HELD_BATCHES

    say(f"Pretraining on {sum(map(len, drives))} frames of {len(drives)} drives, of which {held} are held out")
    with tuned(model, recipe):
        checked = replace(training, validate=validate if held else None, validations=VALIDATIONS)
        clone(model, lessons, recipe.pretraining_steps, recipe.rate, recipe.batch, checked)
