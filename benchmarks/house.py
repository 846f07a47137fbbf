"""The run of `small_house` that several benchmarks share. It is made once, and a rerun resumes."""

import json
import subprocess
import sys
from pathlib import Path

from helpers import DATA

WORLD = DATA / "worlds/small_house/small_house.glb"
TRUTH = WORLD.with_name("truth.json")


def scan2nav(*arguments):
    command = [Path(sys.executable).with_name("scan2nav"), *map(str, arguments), "--json"]
    return json.loads(subprocess.check_output(command))


def adapted(world, folder, seed=0):
    """The run's folder, and the seconds that its first whole `adapt` took."""
    if not (folder / "scan/transforms.json").exists():
        scan2nav("scan", world, "-o", folder / "scan", "--seed", seed)
    timing = folder / "seconds.txt"
    if not timing.exists():
        timing.write_text(str(scan2nav("adapt", folder / "scan", "-o", folder / "run")["seconds"]))
    return folder / "run", float(timing.read_text())
