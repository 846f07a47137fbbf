"""SpaAct, as far as a CPU can show it. A rerun resumes, and repeats nothing that has a result.

    make bench NAME=spaact ARGS="[PART ...] [--size 1] [--out FOLDER] [--run RUN --mesh GLB]"

index    the memory that the paper's 13 million samples take
models   real SmolVLM weights, and a random Qwen2.5-VL with the geometry branch, on all three tasks
house    a small random VLM learns one generated house, and drives the stand-in with the node's classes
table    the paper's Table 2 and stage 2, from generated houses to unseen ones; and the two tasks' accuracy there
realnav  RealNav in one house, with and without the two tasks
scan     what `adapt --method spaact` trains for RUN, judged in the mesh that was scanned

`--size` multiplies the steps, and its root the houses, routes and episodes. None of these are R2R figures.
"""

import argparse
import json
import resource
import shutil
import time
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
import small_vlms
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import vln_policy
from benchmarks import vlm
from benchmarks.targets import Targets
from scan2nav.episodes.routes import draw_episodes
from scan2nav.episodes.stage import episodes_of, site_of
from scan2nav.evaluation.intervals import rate_interval
from scan2nav.evaluation.rates import rates
from scan2nav.evaluation.suite import Judge
from scan2nav.evaluation.trials import run_trials
from scan2nav.prpt.loop import Training
from scan2nav.prpt.scenes import TrainingScene
from scan2nav.run import Run
from scan2nav.spaact.course import index as sample_index
from scan2nav.spaact.drives import stepped_drives
from scan2nav.spaact.exams import examine
from scan2nav.spaact.recipe import SpaActRecipe, read_recipe
from scan2nav.spaact.samples import Order, Task
from scan2nav.spaact.settings import Tasks
from scan2nav.spaact.stages import SpaActJob, learn, starting_spaact
from scan2nav.vlm import datasets
from scan2nav.vlm.corpus import Corpus, Material, generated_site
from vln_common.files import write_data
from vln_common.robot import Robot
from vln_policy.card import plain_request
from vln_policy.models.checkpoint import save_model
from vln_policy.models.geometry.config import Fusing
from vln_policy.models.spaact.actions import ACTIONS

BRIEF = Tasks(retrospection_prompt="{first}{second}", selection_prompt="{history}{current}{action}{a}{b}{c}{d}")
SMALL = SpaActRecipe(
    **vlm.SMALL.model_dump(include=set(SpaActRecipe.model_fields), exclude_unset=True),
    tasks=BRIEF,
    without=("appearance", "gait"),
)
OFF = {"tripa": False, "retrospection": False, "frame_selection": False}
ROWS = {
    "full": (tuple(OFF), 3),
    "base": ((), 3),
    "TriPA": (("tripa",), 1),
    "AR": (("retrospection",), 1),
    "FFS": (("frame_selection",), 1),
    "AR + FFS": (("retrospection", "frame_selection"), 1),
    "stage 2": (tuple(OFF), 1),
}
"""What each switches on, and its seeds."""
HOUSES, UNSEEN, EPISODES, STEPS, QUESTIONS = 60, 10, 300, 20_000, 600
FIRST_UNSEEN, BARS = 500, (0.9, 0.8)


def sized(count, power=1.0):
    return max(1, round(count * options.size**power))


def kept(path, measure):
    if not path.is_file():
        write_data(path, measure())
    return json.loads(path.read_text())


def stock(folder, texts):
    """Its words are those of the training instructions."""
    if not (folder / "preprocessor_config.json").is_file():
        small_vlms.qwen(folder, [*texts, *ACTIONS, ", ".join(ACTIONS)], width=64, layers=2, depth=1, spread=0.05)
    return str(folder)


def trained(name, recipe, scenes, folder, passes=()):
    began_s = time.process_time()
    model = starting_spaact(name, recipe, Robot())
    learn(model, Material(scenes=scenes), recipe, Training(folder, recipe.seed), passes)
    save_model(model, folder / "policy")
    print(f"trained in {time.process_time() - began_s:.0f} s of CPU", flush=True)
    return vln_policy.load(folder)


def line(found):
    (low, high), rest = found["sr_interval"], "  ".join(f"{k} {found[k]:.2f}" for k in ("ne_m", "os", "spl"))
    return f"SR {found['sr']:.3f} ({low:.3f} to {high:.3f})  {rest}  {found['endings']}"


def accuracies(model, drives, recipe, count):
    marks = {task.name: examine(model, task, drives, recipe.tasks, count) for task in list(Task)[1:]}
    return {name: [hits.mean(), *rate_interval(hits, groups), len(hits)] for name, (hits, groups) in marks.items()}


def index(folder):
    """Annotations are read as a user's are. Only the listing of each episode's frames is made up."""
    rng, paper = np.random.default_rng(0), read_recipe("paper")
    entries = (
        {"video": f"{number}/{length}", "instructions": [f"{number} " + "walk on " * rng.integers(5, 40)]}
        | {"actions": [-1, *rng.choice([1, 2, 3], length - 1, p=[0.62, 0.2, 0.18]).tolist()]}
        for number, length in enumerate(rng.integers(20, 121, 186_000).tolist())
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "annotations.json").write_text(f"[{','.join(map(json.dumps, entries))}]")
    began_s = time.process_time()
    with mock.patch.object(datasets, "_pictures", lambda path: range(int(path.name))):
        drives = datasets.read_dataset(folder, 15)
    samples = sample_index(drives, drives[:34_000], paper)
    Order(samples, drives + drives[:34_000], paper.curriculum, len(samples), 0).batch(0, paper.batch)
    targets.check("millions of samples, indexed and put in TriPA's order", len(samples) / 1e6, least=13)
    targets.check("  the process's peak, GB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, most=2)
    targets.check("  the index itself, GB", samples.nbytes / 1e9)
    targets.check("  seconds of CPU", time.process_time() - began_s)


def models(folder):
    world, site = generated_site(vlm.HOUSE, vlm.ROOMS, Robot())
    scene = TrainingScene(world, site.goals, vlm.plain_episodes(site, "train", 8))
    small_vlms.qwen25(folder / "stock", [e.instruction for e in scene.episodes] + list(ACTIONS), 64, spread=0.05)
    brief = {"batch": 4, "goals_per_view": 1, "dagger_share": 0}
    geometry = {"geometry": small_vlms.vggt(folder / "vggt"), "fusing": Fusing(hidden=64), "history_frames": 9}
    lora = vlm.LORA.model_dump(include={"frame_width_px", "tuning", "rate", "vision_share", "language_share"})
    for title, name, changes in (
        ("random Qwen2.5-VL with geometry", str(folder / "stock"), geometry | {"steps": (60, 0)}),
        ("SmolVLM-256M with LoRA", vlm.SMOL, lora | {"steps": (24, 0), "frame_width_px": 64}),
    ):
        where = folder / title.split()[0]
        policy = trained(name, SMALL.model_copy(update=brief | changes), [lambda: scene], where)
        log = EventAccumulator(str(where / "logs" / "stage1")).Reload()
        for task in Task:
            first, _, last = map(np.mean, np.array_split([e.value for e in log.Scalars(f"stage1/{task.name}")], 3))
            targets.check(f"{title}: {task.name} loss, first third", first)
            targets.check("  last third", last, most=first)
        (trial,) = run_trials(policy, world, site.goals, vlm.plain_episodes(site, "test", 1), "One episode")
        targets.check(f"  decisions in one episode ({trial.ending})", len(trial.path) - 1, least=1)


def house(folder):
    world, site = generated_site(vlm.HOUSE, vlm.ROOMS, Robot())
    scene = TrainingScene(world, site.goals, vlm.plain_episodes(site, "train", 300))
    name = stock(folder / "stock", map(plain_request, site.goals))
    recipe = SMALL.model_copy(update=OFF | {"steps": (sized(1500), sized(700)), "dagger_share": 0.3})
    policy, episodes = trained(name, recipe, [lambda: scene], folder, [2]), vlm.plain_episodes(site, "test", 100)
    print(line(rates(run_trials(policy, world, site.goals, episodes, "Held-out routes")).model_dump()))
    vlm.drive_stand_in(targets, policy, world, site, episodes, seconds=150)


def table(folder):
    corpus = Corpus(houses=sized(HOUSES, 0.5), routes_per_house=max(4, sized(120, 0.5)))

    def described(make):
        scene = make()
        return replace(scene, episodes=[episode for episode in scene.episodes if episode.kind == "route"])

    @cache
    def unseen(number):
        world, site = generated_site(FIRST_UNSEEN + number, 2 + number % 5, Robot())
        routes = max(1, sized(EPISODES, 0.5) // houses)
        return described(lambda: TrainingScene(world, site.goals, draw_episodes(site, "test", routes, number)))

    def measure(switches, seed, stage2):
        steps = sized(STEPS), stage2 * sized(STEPS // 2)
        recipe = common.model_copy(update=dict.fromkeys(switches, True) | {"seed": seed, "steps": steps})
        where = folder / "-".join(["row", *switches, str(seed)])
        # Every row learns from the same drives.
        shutil.copytree(folder / "drives", where / "drives", dirs_exist_ok=True, copy_function=_link)
        policy = trained(name, recipe, scenes, where)
        judged = [unseen(number) for number in range(houses)]
        trials = [t for s in judged for t in run_trials(policy, s.world, s.goals, s.episodes, "Unseen houses")]
        found = rates(trials).model_dump()
        if switches == tuple(OFF) and not (seed or stage2):
            drives = recorded("unseen", [partial(unseen, number) for number in range(houses)], policy.model)
            found["tasks"] = accuracies(policy.model, drives, recipe, QUESTIONS)
        return found

    def recorded(prefix, makers, model):
        each = [(folder / f"{prefix}-{n}", make, np.random.default_rng([1, n])) for n, make in enumerate(makers)]
        return [drive for where, make, rng in each for drive in stepped_drives(where, make, model, common, rng)]

    houses, results = max(2, sized(UNSEEN, 0.5)), {}
    scenes = [cache(partial(described, make)) for make in corpus.opened(Robot(), 0)[0].scenes]
    common = SMALL.model_copy(update=OFF | {"history_frames": 9, "batch": 32, "goals_per_view": 1})
    name = stock(folder / "stock", (episode.instruction for make in scenes for episode in make().episodes))
    recorded("drives/1", scenes, starting_spaact(name, common, Robot()))
    for seed in range(3):
        for row, (switches, seeds) in ROWS.items():
            if seed < seeds:
                found = kept(folder / f"{row} {seed}.json", partial(measure, switches, seed, row == "stage 2"))
                results.setdefault(row, []).append(found)
                print(f"{row:<9} seed {seed}, {found['episodes']} episodes: {line(found)}", flush=True)
                for (task, (share, low, high, count)), least in zip(found.get("tasks", {}).items(), BARS, strict=False):
                    targets.check(f"  {task}, of {count} ({low:.2f} to {high:.2f})", share, least=least)
    sr = {row: np.mean([found["sr"] for found in each]) for row, each in results.items()}
    targets.check("points of SR from base to full, over three seeds", 100 * (sr["full"] - sr["base"]), least=9)
    targets.check("SR after stage 2", sr["stage 2"], least=0.62)


def _link(source, target):
    if not Path(target).exists():
        Path(target).hardlink_to(source)


def realnav(folder):
    world, site = generated_site(vlm.HOUSE, vlm.ROOMS, Robot())
    name = stock(folder / "stock", map(plain_request, site.goals))

    def measure(row, on):
        changes = {"retrospection": on, "frame_selection": on, "tasks": BRIEF, "prpt_buffers": 0}
        recipe = vlm.SMALL.model_copy(update=changes | {"cloning_steps": sized(2200), "drives": 300})
        _, policy = vlm.trained(name, recipe, world, site, 300, folder / row)
        return rates(run_trials(policy, world, site.goals, vlm.plain_episodes(site, "test", 100), row)).model_dump()

    for row, on in (("without the tasks", False), ("with the tasks", True)):
        print(f"RealNav {row}: {line(kept(folder / f'{row}.json', partial(measure, row, on)))}", flush=True)


def scan(folder):
    if not (options.run and options.mesh):
        parser.error("scan needs --run, with a twin and episodes, and the --mesh that it is a scan of")
    if not (folder / "run").is_dir():
        shutil.copytree(options.run, folder / "run")
    run = Run(folder / "run")
    name = stock(folder / "stock", [episode.instruction for episode in episodes_of(run, "train", site_of(run))])
    changes = {"steps": (sized(STEPS), sized(STEPS // 2)), "drives": sized(3600, 0.5), "without": ()}
    SpaActJob(name, SMALL.model_copy(update=changes)).train(run)
    found = Judge(run, sized(EPISODES, 0.5)).in_mesh(options.mesh, only=["mesh"])["mesh"].rates
    print(line(found.model_dump()))
    targets.check(f"SR in the scanned mesh, over {found.episodes} episodes", found.sr, least=0.85)


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (index, models, house, table, realnav, scan)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS)[:-1])
    parser.add_argument("--size", type=float, default=1.0)
    parser.add_argument("--out", type=Path, default=Path("runs/spaact"))
    parser.add_argument("--run", type=Path)
    parser.add_argument("--mesh", type=Path)
    options, targets = parser.parse_args(), Targets()
    for part in options.parts:
        PARTS[part](options.out / f"{part}-{options.size:g}")
    targets.finish()
