"""The whole path against its targets: the demo, then a real scan through to the ROS nodes. Always from scratch."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from helpers import DATA
from ros_workspace import Workspace
from stand_in.stage import STATUS, wait_for

from benchmarks.house import scan2nav
from benchmarks.targets import Targets
from scan2nav.episodes.episode import read_episodes
from scan2nav.episodes.stage import site_of
from scan2nav.run import Run
from vln_common.camera import transform

ABOUT_TEN_MINUTES_S = 660
CABINET = np.array([-1.53, 0.46, 0.0])


def demo(folder, targets):
    result = scan2nav("demo", "-o", folder / "demo")
    found = result["evaluations"]
    targets.check("Demo: seconds", result["seconds"], most=ABOUT_TEN_MINUTES_S)
    targets.check("Demo: SR in the house", found["mesh"]["sr"], least=0.8)
    targets.check("Demo: SR with other light and tint", found["relit"]["sr"], least=0.6)
    targets.check("Demo: SR with shuffled instructions", found["shuffled"]["sr"], most=0.29)
    targets.check("Demo: SR by true names", found["true_names"]["sr"])


def cabinet(folder, targets):
    run = Run(folder / "cabinet")
    result = scan2nav("adapt", DATA / "captures/tum_fr3_cabinet", "-o", run.folder)
    centre = transform(np.array(run.scene.info().map_from_capture), CABINET)
    outline = next(np.array(place.outline) for place in run.scene.places() if place.name == "cabinet")
    error_m = np.linalg.norm((outline.min(0) + outline.max(0)) / 2 - centre[:2])
    targets.check("Cabinet: seconds", result["seconds"], most=ABOUT_TEN_MINUTES_S)
    targets.check("Cabinet: error of the floor, m", abs(centre[2]), most=0.03)
    targets.check("Cabinet: error of its centre, m", error_m, most=0.05)
    targets.check("Cabinet: free floor, m2", result["free_area_m2"], 25, 32)
    targets.check("Cabinet: SR in the twin", result["sr"], least=0.85)
    targets.check("Cabinet: share of starts that face away", result["evaluations"]["twin"]["facing_away"], least=0.5)

    workspace, goal = Workspace(folder / "ros"), site_of(run).goals["cabinet"]
    for episode in read_episodes(run.episodes["test"])[:3]:
        with workspace.processes() as nodes, workspace.console("sim") as console:
            nodes.launch("sim.launch.xml", policy=run.folder, start=" ".join(map(str, episode.start)))
            console.listen("contact", "std_msgs/msg/Bool")
            wait_for(lambda: (console.latest("shield/status", STATUS) or {}).get("fault") == "", 180)
            code = console.result(console.send("go to the cabinet"))["code"]
            end = console.latest("odom", "nav_msgs/msg/Odometry")["pose"]["pose"]["position"]
            stopped = code == "NONE" and not any(message["data"] for message in console.take("contact"))
        distance_m = float(goal.straight_m(np.array([end["x"], end["y"]]))) if stopped else np.inf
        targets.check("Cabinet: distance at which the nodes stop, untouched, m", distance_m, most=1.0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["demo", "cabinet"])
    only = parser.parse_args().only
    Path("runs").mkdir(exist_ok=True)
    folder, targets = Path(tempfile.mkdtemp(prefix="bench-", dir="runs")).resolve(), Targets()
    print(f"Writing to {folder}")
    for part in (demo, cabinet):
        if only in (None, part.__name__):
            part(folder, targets)
    targets.finish()
