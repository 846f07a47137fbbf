"""RealNav's cloning on recorded drives, with SpaAct's two tasks and TriPA where the recipe switches them on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scan2nav.prpt.cloning import clone
from scan2nav.prpt.loop import Training
from scan2nav.prpt.settings import Part
from scan2nav.spaact.course import Course
from scan2nav.spaact.drives import stepped_drives
from scan2nav.spaact.tasks import Steps
from scan2nav.vlm.corpus import Material
from scan2nav.vlm.lessons import FootageLessons, Labelled
from scan2nav.vlm.recipe import VlmRecipe
from vln_policy.models.realnav import RealNav


def task_drives(model: RealNav, material: Material, recipe: VlmRecipe, folder: Path) -> list[Steps]:
    """The tasks speak of discrete actions, which the planner's smooth drives do not have."""
    drives: list[Steps] = [*material.recorded]
    for number, scene in enumerate(material.scenes if recipe.speaks else ()):
        rng = np.random.default_rng([recipe.seed, 1, number])
        drives += stepped_drives(folder / "drives" / f"stepped-{number}", scene, model, recipe, rng)
    return drives


def clone_drives(
    model: RealNav,
    drives: Sequence[Labelled],
    stepped: Sequence[Steps],
    recipe: VlmRecipe,
    steps: int,
    training: Training,
) -> None:
    if recipe.speaks or recipe.tripa:
        Course(model, drives, stepped, recipe).teach("cloning", steps, training)
    else:
        lessons = FootageLessons(model, drives, recipe.goals_per_view, recipe.varies(Part.appearance))
        clone(model, lessons, steps, recipe.rate, recipe.batch, training)
