import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from scan_mapping.grid import Grid

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"


def shared(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs the public sample {name} in ../shared/data")
    return DATA / name


def scan2nav(*arguments):
    command = [Path(sys.executable).with_name("scan2nav"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=800)


def summary(*arguments):
    result = scan2nav(*arguments, "--json")
    assert result.returncode == 0, result.stderr[-3000:]
    return json.loads(result.stdout)


def refusal(*arguments):
    result = scan2nav(*arguments)
    assert result.returncode == 2 and "Traceback" not in result.stderr, result.stderr[-3000:]
    return result.stderr


def rectangle(x0, y0, x1, y1):
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], float)


def two_rooms(door_m=0.8):
    """8 x 4 m, with a wall across x = 4 and a door in its middle."""
    x, y = np.meshgrid(np.arange(160) * 0.05 + 0.025, np.arange(80) * 0.05 + 0.025)
    walls = (np.abs(x - 4) < 0.05) & (np.abs(y - 2) > door_m / 2)
    walls |= (np.abs(x - 4) > 3.95) | (np.abs(y - 2) > 1.95)
    return Grid(~walls, walls, np.zeros(2), 0.05)
