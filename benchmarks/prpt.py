"""What each part of the policy is worth, judged in the scanned mesh under changed light. Needs a finished run."""

import argparse
import copy
from pathlib import Path

import numpy as np

from scan2nav.compact.recipe import Recipe, cloned_policy, refine
from scan2nav.episodes.episode import read_episodes
from scan2nav.episodes.routes import draw_episodes
from scan2nav.episodes.stage import site_of
from scan2nav.evaluation.rates import rates
from scan2nav.evaluation.reality import moved_episodes, planar_transform, true_goals
from scan2nav.evaluation.trials import run_trials
from scan2nav.run import Run
from scan_mapping.worlds.mesh import MeshWorld
from vln_policy.policy import Policy

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", type=Path, nargs="?", default=Path("runs/demo"))
parser.add_argument("--world", type=Path, help="the GLB that was scanned; the demo's house by default")
options = parser.parse_args()

run = Run(options.run)
site, twin = site_of(run), run.scene.twin()
world = MeshWorld(options.world or run.folder / "house.glb", site.robot).relit(7)
offset = planar_transform(np.linalg.inv(run.scene.info().map_from_capture))
goals = true_goals(world, site.robot, run.scene.places(), offset)
episodes = moved_episodes(offset, draw_episodes(site, "test", 100, seed=99))  # Not the run's own test episodes.


def row(what, policy, odometry=True, **changes):
    model = copy.copy(policy.model)
    model.config = policy.config.model_copy(update=changes)
    found = rates(run_trials(Policy(model), world, goals, episodes, what, odometry))
    low, high = found.sr_interval
    print(
        f"| {what} | {found.sr:.2f} ({low:.2f} to {high:.2f}) | {found.spl:.2f} | {found.collision_rate:.2f} |",
        flush=True,
    )


print("| policy | SR | SPL | contact |")
policy = cloned_policy(twin, site, Recipe())
row("cloning alone", policy)
refine(policy, twin, site, read_episodes(run.episodes["train"]), Recipe())
row("cloning, then PRPT-KS (the default)", policy)
row("with `uniform` history", policy, history_rule="uniform")
row("with no odometry", policy, odometry=False)
# The weights keep the profile that they were trained for; only the simulated camera moves.
remounted = site.robot.model_copy(update={"camera_height_m": 0.44, "camera_pitch_down_rad": np.radians(2)})
row("with the camera 4 cm higher and 2 degrees down", policy, robot=remounted)
row("cloning alone, with the paper's head", cloned_policy(twin, site, Recipe(head="regression")))
