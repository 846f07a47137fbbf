"""Adapt a VLM to one or more scans: cloning on the planner's drives through each twin, then PRPT-KS."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from scan2nav.episodes.planner import standing_poses
from scan2nav.episodes.stage import episodes_of, site_of
from scan2nav.prpt.cloning import clone
from scan2nav.prpt.loop import Training
from scan2nav.prpt.scenes import TrainingScene, hold_out
from scan2nav.prpt.settings import Part
from scan2nav.prpt.trainer import post_train
from scan2nav.prpt.validation import validate
from scan2nav.run import Run, digest
from scan2nav.vlm.drives import is_recorded, read_drives, record_drives
from scan2nav.vlm.lessons import FootageLessons
from scan2nav.vlm.recipe import VlmRecipe
from scan2nav.vlm.starting import check_model, fingerprint, starting_model
from scan2nav.vlm.tuning import tuned
from vln_common.errors import InputError
from vln_common.progress import say
from vln_policy.models.checkpoint import backbone_kind, policy_folder, save_model
from vln_policy.models.realnav import RealNav
from vln_policy.policy import Policy

SAVE_EVERY_S = 600.0


@dataclass(frozen=True)
class VlmJob:
    model: str
    """A hub id, a stock model's folder, or a checkpoint's."""
    recipe: VlmRecipe
    others: Sequence[Run] = ()
    """Runs of further scans, for the same policy to learn."""

    def check(self) -> None:
        check_model(self.model)
        for other in self.others:
            if not (other.scene.splat_path.is_file() and other.episodes["train"].is_file()):
                raise InputError(
                    f"{other.folder}: has no twin or no episodes. Run `scan2nav reconstruct` and `scan2nav episodes`."
                )

    def train(self, run: Run) -> None:
        """The first run holds the policy, and gives it the robot and the targets."""
        runs, robot = [run, *self.others], run.scene.info().robot
        for each in runs:
            each.check_same_capture("splat")
            if each.scene.info().robot != robot:
                raise InputError(
                    f"{each.folder}: was mapped for another robot than {run.folder}. Give both one --robot."
                )
        is_own = policy_folder(Path(self.model)).resolve() == run.policy.resolve()
        origin = digest("its last policy" if is_own else fingerprint(self.model), self.recipe)
        scans = digest(*(part for each in runs for part in (each.episodes["train"], each.scene.splat_path)))
        inputs = f"{run.capture} {digest(origin, scans, run.made_from('episodes'))}"
        if run.is_current("policy", inputs, [run.policy / "config.json", run.policy / "model.safetensors"]):
            return
        start = self.model
        if run.made_from("vlm") == origin and backbone_kind(run.policy) == "vlm":
            say("The scene has changed, and the model and the recipe have not: starting from the last policy.")
            start = str(run.policy)
        model, sites = starting_model(start, self.recipe, robot), [site_of(each) for each in runs]
        scenes = [
            TrainingScene(each.scene.twin(), site.goals, episodes_of(each, "train", site))
            for each, site in zip(runs, sites, strict=True)
        ]
        folder = run.folder / "training" / digest(inputs, fingerprint(start))[:16]
        learn(model, scenes, self.recipe, folder)
        approaches = {label: standing_poses(goal) for label, goal in sites[0].goals.items()}
        model.config = model.config.model_copy(update={"targets": sites[0].targets, "approaches": approaches})
        with run.making("policy", inputs):
            save_model(model, run.policy)
            run.note({"vlm": origin})
        tidy(folder)


def learn(model: RealNav, scenes: Sequence[TrainingScene], recipe: VlmRecipe, folder: Path) -> None:
    """Whatever was finished in `folder` is not done again."""
    trained, held = zip(*(hold_out(scene, recipe.validation_routes) for scene in scenes), strict=True)
    drives = []
    for number, scene in enumerate(trained if recipe.cloning_steps else ()):
        if not is_recorded(recorded := folder / "drives" / str(number)):
            rng = np.random.default_rng([recipe.seed, number])
            record_drives(recorded, scene, model, recipe.drives, recipe.prpt.has(Part.gait), rng)
        drives += read_drives(recorded)
    varied = recipe.prpt.has(Part.appearance)
    lessons = FootageLessons(model, drives, recipe.goals_per_view, varied) if drives else None
    policy, training = Policy(model), training_in(folder, recipe)
    if any(scene.episodes for scene in held):
        training = replace(training, validate=partial(validate, policy, held, recipe.prpt.rollout_batch, varied))
    with tuned(model, recipe):
        if lessons:
            clone(model, lessons, recipe.cloning_steps * len(scenes), recipe.rate, recipe.batch, training)
        if recipe.prpt_buffers:
            post_train(policy, trained, recipe.prpt_buffers * len(scenes), recipe.prpt, lessons, training)


def training_in(folder: Path, recipe: VlmRecipe) -> Training:
    return Training(folder, recipe.seed, recipe.micro_batch, save_every_s=SAVE_EVERY_S)


def tidy(folder: Path) -> None:
    """Once the policy is saved, only the logs are worth their gigabytes."""
    shutil.rmtree(folder / "drives", ignore_errors=True)
    for state in folder.glob("*.safetensors"):
        state.unlink()
