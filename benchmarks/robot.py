"""The robot's targets: every node as a real process, and Unitree's SDK driving the stand-in Go2, in real time.

    make bench NAME=robot ARGS="[goals] [delay] [hazards] [pitch] [faults] [--run RUN --world GLB]"

It needs the machine to itself. With no --run it makes the demo.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from helpers import summary
from ros_workspace import Workspace
from stand_in.body import touched
from stand_in.courses import HAZARDS, course
from stand_in.goals import episodes_in
from stand_in.stage import FAULTS, MOVE, STOP_MOVE, staged

import vln_policy
from benchmarks.targets import Targets
from scan2nav.evaluation.trials import run_trials
from scan_mapping.worlds.mesh import MeshWorld
from vln_common.robot import Robot

PARTS = ("goals", "delay", "hazards", "pitch", "faults")
GOALS, TRIALS, REPEATS = 30, 50, 3


def drive_goals(stage, targets, run, world, count, delay_s):
    episodes, goals = episodes_in(world, run)
    episodes = episodes[:count]
    stage.board["delay_s"] = delay_s
    stage.launch(stage.serve(run) if delay_s else run)
    endings, contacts, halts, seconds = Counter(), 0, 0, 0.0
    for episode in episodes:
        stage.place(episode.start, world.path)
        began_s = time.monotonic()
        result = stage.console.result(stage.console.send(episode.instruction))
        time.sleep(0.8)
        path, moves = stage.path(began_s), stage.calls(began_s, MOVE)[:, 0]
        contact, there = touched(world, path), any(goals[p].reached(path[-1]) for p in episode.places)
        stops = stage.calls(began_s, STOP_MOVE)[:, 0]
        stops = int((stops < moves.max(initial=0)).sum())
        endings[
            "contact"
            if contact
            else result["code"]
            if result["code"] != "NONE"
            else "arrived"
            if there
            else "elsewhere"
        ] += 1
        contacts, halts, seconds = contacts + contact, halts + stops, seconds + np.ptp(moves) * (len(moves) > 0)
        print(f"{episode.place}: {result}, there {there}, contact {contact}, halts {stops}", flush=True)
    print(f"{dict(endings)}; {halts} halts in {seconds:.0f} s of driving")
    if delay_s:
        targets.check(f"goals of {count} with contact, {delay_s} s delay", contacts, most=0)
        targets.check("halts on the way", halts, most=0)
    else:
        offline = np.mean(
            [t.ending == "arrived" for t in run_trials(vln_policy.load(run), world, goals, episodes, "Offline")]
        )
        targets.check(f"SR over {count} goals (offline {offline:.2f})", endings["arrived"] / count, least=offline - 0.1)


def drive_course(stage, name, seed, seconds):
    """Until the robot has been held for a second. Gives the world, the path, and when it began."""
    path = stage.folder / f"{name} {seed}.glb"
    stage.board["turn"] = course(path, name, seed)
    stage.place(world=path)
    began_s, goal = time.monotonic(), stage.console.send("go")
    time.sleep(2.5)
    while time.monotonic() - began_s < seconds and len(stage.calls(time.monotonic() - 1.0, MOVE)):
        time.sleep(0.2)
    halts = len(stage.calls(began_s, STOP_MOVE))
    stage.console.cancel(goal)
    time.sleep(0.8)
    return path, stage.path(began_s), halts


def hazards(stage, targets):
    contacts = approached = 0
    for seed in range(TRIALS):
        name = HAZARDS[seed % len(HAZARDS)]
        glb, path, _ = drive_course(stage, name, seed, 12.0)
        contact, moved_m = touched(MeshWorld(glb, Robot()), path), np.linalg.norm(path[-1, :2])
        contacts, approached = contacts + contact, approached + (moved_m > 0.2)
        print(f"{name}: drove {moved_m:.2f} m, contact {contact}", flush=True)
    targets.check(f"trials of {TRIALS} with contact or a fall ({approached} drove up to the hazard)", contacts, most=0)


def pitch(stage, targets):
    halts, least_m = 0, np.inf
    for seed, degrees in enumerate((-5, 5) * 2):
        stage.board["lean_rad"] = np.radians(degrees)
        _, path, stops = drive_course(stage, "none", seed, 10.0)
        halts, least_m = halts + stops, min(least_m, np.linalg.norm(path[-1, :2]))
    stage.board["lean_rad"] = 0
    targets.check("false stops at 5 degrees of pitch", halts, most=0)
    targets.check("metres driven in 10 s, at the least", least_m, least=2.5)


def faults(stage, targets):
    stage.board["turn"], stage.board["world"] = 0, str(stage.folder / "open.glb")
    for fault, code in FAULTS.items():
        seen = [stage.suffer(fault) for _ in range(REPEATS)]
        targets.check(f"{fault}: seconds to StopMove", max(s["stop_s"] for s in seen), most=0.5)
        targets.check(f"{fault}: metres to rest", max(s["rest_m"] for s in seen), most=0.25)
        wrong = [s for s in seen if s["set_off"] or s["damped"] or s["code"] != code]
        targets.check(f"{fault}: restarts and wrong codes {wrong or ''}", len(wrong), most=0)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--run", type=Path)
    parser.add_argument("--world", type=Path)
    parser.add_argument("--goals", type=int, default=GOALS)
    arguments, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        workspace, run = Workspace(folder), (arguments.run or folder / "demo").resolve()
        for part, delay_s in (("goals", 0.0), ("delay", 0.5)):
            if part in arguments.parts:
                if not run.exists():
                    summary("demo", "-o", run, "--episodes", 1)
                world = MeshWorld((arguments.world or run / "house.glb").resolve(), Robot())
                with staged(workspace, folder) as stage:
                    drive_goals(stage, targets, run, world, arguments.goals, delay_s)
        if scripted := [part for part in (faults, hazards, pitch) if part.__name__ in arguments.parts]:
            with staged(workspace, folder) as stage:
                stage.launch(stage.serve())
                for part in scripted:
                    part(stage, targets)
    targets.finish()


if __name__ == "__main__":
    main()
