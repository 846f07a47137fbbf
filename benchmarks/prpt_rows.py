"""How the policy of each row of `benchmarks.prpt` is trained."""

import shutil
from dataclasses import replace

import numpy as np
import torch

import vln_policy
from scan2nav.compact.priming import prime_grids
from scan2nav.compact.recipe import Recipe, lessons_of, plain_scene, train
from scan2nav.episodes.stage import episodes_of, make_episodes, site_of
from scan2nav.prpt.cloning import clone
from scan2nav.prpt.loop import Training
from scan2nav.prpt.rollout import demonstrate
from scan2nav.prpt.scenes import TrainingScene
from scan2nav.prpt.settings import LOSSES, Part, PrptSettings
from scan2nav.prpt.trainer import post_train
from scan2nav.run import Run
from scan_mapping.nav2_map import write_map
from scan_mapping.places import Places
from scan_mapping.splat.gaussians import MEANS, Gaussians
from vln_common.files import write_data
from vln_policy.models.compact.backbone import Compact
from vln_policy.models.realnav import RealNav
from vln_policy.policy import Policy

ABLATIONS = {"PRPT-KS": (), **{f"PRPT-KS less {part.value}": (part,) for part in LOSSES}}
ROWS = ("base", "20 demonstrations", "cloning alone", *ABLATIONS)
DEMONSTRATIONS = 20


class CompactRows:
    """All share what the run's policy sees with. The last five also share the cloning that comes before they part."""

    def __init__(self, run, folder, options):
        self._run, self._folder, self._options, self._site = run, folder, options, site_of(run)
        self._scene = plain_scene(run.scene.twin(), self._site, episodes_of(run, "train", self._site))

    def policy(self, name):
        options, scene, policy = self._options, self._scene, self._base()
        model, own = policy.model, Training(self._folder / name)
        settings = PrptSettings(obstacles_in_the_way=False, without=ABLATIONS.get(name, ()))
        if name == "20 demonstrations":
            shown = demonstrate(policy, scene, scene.episodes[:DEMONSTRATIONS], np.random.default_rng(0), settings)
            clone(model, shown.draw, options.updates, training=own)
        elif name != "base":
            lessons, last = lessons_of(self._site, scene), options.buffers * settings.updates_per_buffer
            prime_grids(model.backbone, self._site.grid, list(scene.planners.values()))
            clone(model, lessons, options.updates - last, training=Training(self._folder / "shared"))
            if name == "cloning alone":
                clone(model, lessons, last, settings.rate, training=own)
            else:
                post_train(policy, [scene], options.buffers, settings, lessons, own)
        return policy

    def adapted(self, run):
        train(run, Recipe(effort=self._options.effort, prpt=PrptSettings(without=(Part.real_frames,))))
        return vln_policy.load(run.policy)

    def _base(self):
        done = vln_policy.load(self._run.policy).model
        torch.manual_seed(0)
        compact = Compact(done.config.backbone, done.config.robot, done.backbone.text)
        compact.sight, compact.ranger = done.backbone.sight, done.backbone.ranger
        compact.load_state_dict(dict(done.backbone.named_buffers(recurse=False)), strict=False)
        return Policy(RealNav(done.config, compact).eval())


class VlmRows:
    def __init__(self, run, folder, options):
        from scan2nav.vlm.recipe import read_recipe

        self._folder, self._options, self._site = folder, options, site_of(run)
        self._recipe = read_recipe(options.recipe)
        self._scene = TrainingScene(run.scene.twin(), self._site.goals, episodes_of(run, "train", self._site))

    def policy(self, name):
        from scan2nav.vlm.adapting import learn
        from scan2nav.vlm.starting import starting_model

        options, recipe = self._options, self._recipe
        model, buffers = starting_model(options.model, recipe, self._site.robot), options.buffers * (name in ABLATIONS)
        changes = {
            "cloning_steps": options.updates - buffers * recipe.prpt.updates_per_buffer,
            "prpt_buffers": buffers,
            "prpt": replace(recipe.prpt, without=(*recipe.prpt.without, *ABLATIONS.get(name, ()))),
            "validation_routes": 0,  # Or a row could fall back to the weights that it began with.
        }
        if name == "20 demonstrations":
            changes |= {"drives": DEMONSTRATIONS, "goals_per_view": 1}
        if name != "base":
            learn(model, [self._scene], recipe.model_copy(update=changes), self._folder / name)
        return Policy(model.eval())

    def adapted(self, run):
        from scan2nav.vlm.adapting import VlmJob

        VlmJob(self._options.model, self._recipe.scaled(self._options.effort)).train(run)
        return vln_policy.load(run.policy)


def without_room(run, outline, folder):
    """A copy of the run whose map, splat and places hold nothing of the room."""
    lacking, grid = Run(folder), run.scene.grid()
    if not lacking.made_from("episodes"):
        inside, splat = grid.fill([outline]), Gaussians.load(run.scene.splat_path)
        shutil.copytree(run.scene.folder, lacking.scene.folder, dirs_exist_ok=True)
        Gaussians(splat.table[:, ~inside[grid.cells(splat.table[MEANS].T.numpy())]]).save(lacking.scene.splat_path)
        write_map(lacking.scene.map_paths[0], replace(grid, free=grid.free & ~inside, occupied=grid.occupied & ~inside))
        places, rooms = (
            [place for place in some if not inside[grid.cells(np.mean(place.outline, 0))]]
            for some in (run.scene.places(), run.scene.rooms())
        )
        write_data(lacking.scene.places_path, Places(places=places, rooms=rooms))
        make_episodes(lacking, 0)
    return lacking
