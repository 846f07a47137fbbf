"""`compact` outside its twin: in `small_house` under each change, on forks, and in generated houses. It resumes."""

import argparse
from pathlib import Path

import numpy as np

import vln_policy
from benchmarks.house import TRUTH, WORLD, adapted, scan2nav
from benchmarks.targets import Targets
from scan2nav.episodes.forks import forks
from scan2nav.episodes.routes import draw_episodes
from scan2nav.episodes.stage import site_of
from scan2nav.evaluation.metrics import ndtw, paced
from scan2nav.evaluation.reality import mesh_from_map, moved_episodes, true_goals
from scan2nav.evaluation.trials import run_trials
from scan2nav.houses import generate_house
from scan2nav.run import Run
from scan_mapping.worlds.mesh import MeshWorld

ADAPT_S = 1800
HOUSE_SEEDS = (1001, 1002, 1003)
"""Nothing is tuned on these."""


def small_house(folder, targets):
    run, seconds = adapted(WORLD, folder / "small_house")
    conditions = (f"--condition={name}" for name in ("mesh", "remounted", "moved", "true_names"))
    found = scan2nav("eval", run, "--world", WORLD, "--names", TRUTH, *conditions)["evaluations"]
    targets.check("small_house: seconds to adapt", seconds, most=ADAPT_S)
    targets.check("small_house: SR", found["mesh"]["sr"], least=0.95)
    targets.check("small_house: SPL", found["mesh"]["spl"], least=0.88)
    for kind, rates in found["mesh"]["by_type"].items():
        targets.check(f"small_house: SR on {kind} instructions", rates["sr"], least=0.9)
    targets.check("small_house: SR with other light, tint and mount", found["remounted"]["sr"], least=0.9)
    targets.check("small_house: SR with a fifth of the furniture moved", found["moved"]["sr"], least=0.8)
    targets.check("small_house: SR by true names", found["true_names"]["sr"])


def two_routes(folder, targets):
    """Both routes of each pair are asked for in turn, so always taking the shorter scores 0.5."""
    run = Run(adapted(WORLD, folder / "small_house")[0])
    site = site_of(run)
    world, pairs = MeshWorld(WORLD, site.robot), forks(site, "test", draw_episodes(site, "test", 150, 2), 2)
    offset = mesh_from_map(run, world)
    episodes = moved_episodes(offset, [episode for pair in pairs for episode in pair])
    trials = run_trials(vln_policy.load(run.policy), world, true_goals(world, site.robot, site, offset), episodes, "")
    fits = [[ndtw(t.path[:, :2], paced(episodes[i ^ other].route)) for other in (0, 1)] for i, t in enumerate(trials)]
    taken = np.greater(*np.transpose(fits))
    targets.check(f"Forks: takes the route described, {len(taken)} episodes", taken.mean(), least=0.85)
    targets.check("Forks: the same, where that is the longer", taken[1::2].mean())
    targets.check("Forks: SR", np.mean([trial.ending == "arrived" for trial in trials]))


def houses(folder, targets):
    rates = []
    for seed in HOUSE_SEEDS:
        house = folder / f"house-{seed}" / "house.glb"
        if not house.exists():
            house.parent.mkdir(parents=True, exist_ok=True)
            generate_house(house, seed, 4)
        run, seconds = adapted(house, house.parent, seed)
        rates.append(scan2nav("eval", run, "--world", house, "--condition=mesh")["sr"])
        targets.check(f"House {seed}: seconds to adapt", seconds, most=ADAPT_S)
        targets.check(f"House {seed}: SR", rates[-1])
    targets.check("Generated houses: mean SR", np.mean(rates), least=0.9)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (small_house, two_routes, houses)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs"))
    parser.add_argument("--only", choices=list(parts))
    arguments, targets = parser.parse_args(), Targets()
    for name, part in parts.items():
        if arguments.only in (None, name):
            part(arguments.folder, targets)
    targets.finish()
