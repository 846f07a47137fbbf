"""The two `ros2` commands of a trial. As on Humble, `run` starts its program as a child, and passes no signal to it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

folder, (verb, *arguments) = Path(os.environ["STAND_IN"]), sys.argv[1:]
signals = []
signal.signal(signal.SIGINT, lambda number, _: signals.append(number))


def wait():
    deadline_s = time.monotonic() + 30
    while not signals and time.monotonic() < deadline_s:
        time.sleep(0.01)


def note(*words):
    with (folder / "calls").open("a") as calls:
        print(json.dumps(words), file=calls)


if verb == "launch":
    note(verb, *arguments)
    if "odom:=/broken" in arguments:
        sys.exit("No such package.")
    shutil.copytree(folder / "bag", arguments[2].removeprefix("output:="))
    wait()
    note("recorded")
elif verb == "run":
    note(verb, *arguments)
    sys.exit(subprocess.call([sys.executable, "-S", __file__, "say", arguments[-1]]))
elif "slowly" in arguments[0]:
    os.kill(int(os.environ["STAND_IN_RUNNER"]), int(arguments[0].split()[-1]))
    wait()
    sys.exit("CANCELED: The goal was cancelled." if signals else "TIMEOUT: Nobody stopped it.")
elif "box" in arguments[0]:
    sys.exit("BLOCKED: Something is in the way.")
elif (folder / "absent").exists():
    sys.exit("No policy node answers in the namespace /.")
else:
    print("Arrived.")
