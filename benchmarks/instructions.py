"""Instructions in `small_house`: how fast they are made, their lefts and rights, and other people's wordings."""

import argparse
import gzip
import json
import tempfile
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from hands import centres_in, wrong_hands

import vln_policy
from benchmarks.house import TRUTH, WORLD, adapted
from benchmarks.targets import Targets
from scan2nav.episodes.episode import write_episodes
from scan2nav.episodes.routes import draw_episodes
from scan2nav.episodes.stage import ROUTES, episodes_of, site_of
from scan2nav.evaluation.reality import mesh_from_map, moved_episodes, true_goals, true_places
from scan2nav.evaluation.trials import run_trials
from scan2nav.evaluation.true_names import by_true_names
from scan2nav.run import Run
from scan_mapping.worlds.mesh import MeshWorld

STARTS = 3
"""For each request."""
FOUND_SHARE = 0.3


def making(run, targets):
    started = time.perf_counter()
    site = site_of(run)
    drawn = [draw_episodes(site, split, count, 0) for split, count in ROUTES.items()]
    targets.check("300 and 100 routes with all three types: seconds", time.perf_counter() - started, most=180)
    targets.check("Share of training instructions that differ", len({e.instruction for e in drawn[0]}) / len(drawn[0]))
    routes = [e for split in ROUTES for e in draw_episodes(site, split, 500, 1) if e.kind == "route"]
    with tempfile.TemporaryDirectory() as folder:
        write_episodes(path := Path(folder, "routes.json.gz"), routes)
        records = json.loads(gzip.decompress(path.read_bytes()))["episodes"]
    counts, wrong = zip(*(wrong_hands(record, centres_in(site)) for record in records), strict=True)
    targets.check(
        f"Wrong ones among {sum(counts)} lefts and rights in {len(routes)} routes", sum(map(len, wrong)), most=0
    )


def refuses(policy, text):
    try:
        policy.reset(text)
    except vln_policy.UnknownPlace:
        return True
    return False


def wordings(run, targets):
    """A kind counts as found if some target, whatever its name, covers part of one of its objects."""
    policy, site, truth = vln_policy.load(run.policy), site_of(run), json.loads(TRUTH.read_text())
    world = MeshWorld(WORLD, site.robot)
    offset, places = mesh_from_map(run, world), true_places(world, TRUTH)
    goals, generated = (
        true_goals(world, site.robot, site, offset),
        moved_episodes(offset, episodes_of(run, "test", site)),
    )
    covered = world.grid.fill([o for label, g in goals.items() if not site.targets[label].room for o in g.outlines])
    found = {p.name for p in places if covered[world.grid.fill([np.array(p.outline)])].mean() > FOUND_SHARE}
    kinds, routes = by_true_names(world, places, generated)
    asked = [
        replace(episode, instruction=text)
        for kind, texts in truth["requests"].items()
        for number, text in enumerate(texts * (kind in found))
        for episode in islice(cycle(e for e in routes if e.place == kind), number * STARTS, (number + 1) * STARTS)
    ]
    texts = list(dict.fromkeys(episode.instruction for episode in asked))
    own, theirs = (run_trials(policy, world, *part, "Driving") for part in ((goals, generated), (kinds, asked)))
    own_sr, their_sr = (np.mean([trial.ending == "arrived" for trial in trials]) for trials in (own, theirs))
    targets.check(f"SR on generated wordings, {len(own)} episodes", own_sr)
    targets.check(f"SR on {len(texts)} requests, {len(theirs)} episodes", their_sr, least=own_sr - 0.1)
    targets.check("Share of those requests refused", np.mean([refuses(policy, text) for text in texts]), most=0.05)
    targets.check("Share of the refuse list refused", np.mean([refuses(policy, t) for t in truth["refuse"]]), least=0.9)
    return theirs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/small_house"))
    run, targets = Run(adapted(WORLD, parser.parse_args().folder)[0]), Targets()
    making(run, targets)
    wordings(run, targets)
    targets.finish()
