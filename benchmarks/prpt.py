"""The paper's table at equal training budget, rooms left out of the scan, and planning under localisation noise.

Needs a finished run and the mesh that was scanned. A rerun with the same arguments resumes, within a row too.
"""

import argparse
import json
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

import vln_policy
from benchmarks.prpt_rows import ROWS, CompactRows, VlmRows, without_room
from benchmarks.targets import Targets
from scan2nav.episodes.planner import Planner
from scan2nav.episodes.routes import draw_episodes
from scan2nav.episodes.site import Site
from scan2nav.episodes.stage import site_of
from scan2nav.evaluation.conditions import CONDITIONS
from scan2nav.evaluation.rates import figures
from scan2nav.evaluation.reality import mesh_from_map, moved_episodes, moved_points, true_goals, true_places
from scan2nav.evaluation.trials import drive_trials, run_trials
from scan2nav.run import Run, digest
from scan_mapping.worlds.mesh import MeshWorld
from vln_common.files import write_data
from vln_common.plan import Plan
from vln_common.planar import relative
from vln_policy.card import plain_request

SEED = 99
"""Not that of the run's own test episodes."""
NOISES_M, RAD_PER_M, MEMORY = (0.0, 0.05, 0.1, 0.2), 0.5, 0.9

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", type=Path, nargs="?", default=Path("runs/demo"))
parser.add_argument("--world", type=Path, help="the GLB that was scanned; the demo's house by default")
parser.add_argument("--model", help="a VLM's checkpoint, pretrained on other houses; `compact` by default")
parser.add_argument("--recipe", default="24gb", help="with --model: a preset or a YAML file")
parser.add_argument("--updates", type=int, default=1000, help="for each row")
parser.add_argument("--buffers", type=int, default=8, help="of PRPT-KS, whose updates count among those")
parser.add_argument("--episodes", type=int, default=100)
parser.add_argument("--effort", type=float, default=1.0, help="of adapting to the scan that lacks a room")
parser.add_argument("--only", nargs="+", choices=("table", "room", "planning"), default=("table", "room", "planning"))
options = parser.parse_args()

run = Run(options.run)
site = site_of(run)
world = MeshWorld(options.world or run.folder / "house.glb", site.robot)
offset = mesh_from_map(run, world)
goals = true_goals(world, site.robot, site, offset)
drawn = {e.route.tobytes(): e for e in draw_episodes(site, "test", 2 * options.episodes, SEED) if e.kind == "goal"}
# Every row is asked plainly for one target, so that driving is compared and not the reading of words.
episodes = [replace(e, instruction=plain_request(e.place), also=()) for e in drawn.values()][: options.episodes]
episodes = moved_episodes(offset, episodes)
asked = {name: value for name, value in vars(options).items() if name not in ("run", "only")}
folder = run.folder / "benchmarks" / f"prpt-{digest(run.made_from('policy'), asked)[:12]}"
rows = VlmRows(run, folder, options) if options.model else CompactRows(run, folder, options)
path = folder / "results.json"
results = json.loads(path.read_text()) if path.is_file() else {}


def row(what, drive):
    if what not in results:
        results[what] = figures([trial.score() for trial in drive()]).model_dump()
        write_data(path, results)
    found, (low, high) = results[what], results[what]["sr_interval"]
    rates = f"{found['sr']:.2f} ({low:.2f} to {high:.2f}) | {found['spl']:.2f} | {found['collision_rate']:.2f}"
    print(f"| {what} | {found['episodes']} | {rates} |", flush=True)
    return found["sr"]


@cache
def layouts(condition):
    """Where furniture lands decides many episodes at once, so that condition is drawn several times."""
    parts = 3 if condition == "moved" else 1
    return [each for i in range(parts) for each in CONDITIONS[condition](world, goals, episodes[i::parts], SEED + i)]


def judged(policy, condition):
    return [trial for layout in layouts(condition) for trial in run_trials(policy, *layout, condition)]


def trained(name):
    return judged(rows.policy(name), "remounted")


def the_runs_own(condition, senses):
    policy = vln_policy.load(run.policy)
    if not senses:
        policy.model.backbone.ranger = None
    return judged(policy, condition)


def in_the_missing_room():
    """Starts, routes and goals all lie in the largest room but one, and are asked for by the mesh's own names."""
    room = np.array(sorted(run.scene.rooms(), key=lambda r: -site.grid.fill([np.array(r.outline)]).sum())[1].outline)
    policy = rows.adapted(without_room(run, room, folder / "lacking"))
    inside = world.grid.fill([moved_points(offset, room)])
    grid = replace(world.grid, free=world.grid.free & inside)
    places = [place for place in true_places(world) if inside[grid.cells(np.mean(place.outline, 0))]]
    there = Site.of(grid, world.walls, site.robot, places)
    some = [e for e in draw_episodes(there, "test", options.episodes, SEED) if e.kind == "goal"]
    return run_trials(policy, world, there.goals, some, "In the missing room")


@cache
def planner(label):
    return Planner(site.goals[label])


def planned(condition, noise_m):
    """The scan's map and the right place are given. The pose's error wanders, and nothing is sensed."""
    rng, trials = np.random.default_rng(SEED), []
    for changed, its_goals, some in layouts(condition):
        errors = rng.normal(size=(len(some), 3))

        def decide(fleet, which, some=some, errors=errors):
            errors[:] = MEMORY * errors + np.sqrt(1 - MEMORY**2) * rng.normal(size=errors.shape)
            poses = relative(offset, fleet.poses) + noise_m * errors * (1, 1, RAD_PER_M)
            plans = (planner(some[i].place).plan(poses[i, None]) for i in which)
            return [Plan(waypoints[0] * ~stop[0], bool(stop[0])) for waypoints, stop in plans]

        trials += drive_trials(decide, site.robot, changed, its_goals, some, "Planning")
    return trials


targets = Targets()
print("| | episodes | SR | SPL | contact |\n|---|---|---|---|---|")
if "planning" in options.only:
    for condition in ("mesh", "moved"):
        row(f"{condition}: the run's policy", partial(the_runs_own, condition, senses=True))
        if condition == "moved" and not options.model:
            row("moved: the same, with no sense of obstacles", partial(the_runs_own, condition, senses=False))
        for noise_m in NOISES_M:
            row(f"{condition}: planning, with {noise_m} m of noise", partial(planned, condition, noise_m))
if "room" in options.only and len(run.scene.rooms()) > 1:
    row("in a room left out of the scan", in_the_missing_room)
if "table" in options.only:
    sr = {name: row(name, partial(trained, name)) for name in ROWS}
    if sr["cloning alone"] < 1:
        ratio = (1 - sr["PRPT-KS"]) / (1 - sr["cloning alone"])
        targets.check("failures of PRPT-KS, over those of cloning alone", ratio, most=0.5 + 1e-9)
    else:
        print("Cloning alone never failed, so whether PRPT-KS halves its failures is not shown.")
    targets.check("SR of PRPT-KS, to be twice that of 20 demonstrations", sr["PRPT-KS"], 2 * sr["20 demonstrations"])
targets.finish()
