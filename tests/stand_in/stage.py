"""go2.launch.xml's nodes as real processes, driving the stand-in through the real SDK, on loopback."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from ros_workspace import PYTHON

from stand_in.board import open_board, since
from stand_in.body import BALANCE
from stand_in.courses import course

HERE = Path(__file__).parent
STATUS = "vln_interfaces/msg/Status"
DAMP, STOP_MOVE, MOVE = 1001, 1003, 1008
DOMAIN = 101 + os.getpid() % 100
"""Apart from ROS's, as the robot's own network is."""
FAULTS = {
    "camera frozen": "NO_CAMERA",
    "camera unplugged": "NO_CAMERA",
    "depth lost": "NO_RANGE",
    "odometry lost": "NO_ODOMETRY",
    "server killed": "POLICY_FAILED",
    "server sends NaN": "POLICY_FAILED",
    "server hung": "POLICY_TIMEOUT",
    "cancel": "CANCELED",
    "emergency stop": "EMERGENCY_STOP",
    "remote touched": "EMERGENCY_STOP",
    "policy hung": "POLICY_FAILED",
    "bridge hung": "NO_ODOMETRY",
    "camera killed": "NO_CAMERA",
    "shield killed": "NO_SHIELD",
    "bridge killed": "NO_ODOMETRY",
    "link killed": "BASE_FAULT",
    "policy killed": None,
    "Ctrl-C": "CANCELED",
}
"""Each, with the code that ends the goal."""
_ON_THE_BOARD = {
    "camera frozen": "frozen",
    "camera unplugged": "unplugged",
    "depth lost": "no depth",
    "odometry lost": "no odometry",
    "server sends NaN": "nan",
    "remote touched": "remote",
}


def wait_for(condition, limit_s=60.0):
    deadline_s = time.monotonic() + limit_s
    while not (found := condition()):
        assert time.monotonic() < deadline_s, "waited in vain"
        time.sleep(0.02)
    return found


@contextmanager
def staged(workspace, folder, mode=BALANCE, fault=""):
    """The stand-in alone, on open floor."""
    with workspace.processes() as processes, workspace.console() as console:
        yield Stage(processes, console, folder, mode, fault)


class Stage:
    def __init__(self, processes, console, folder, mode, fault):
        self.processes, self.console, self.folder = processes, console, folder
        self.board = open_board(folder / "board", "w+")
        course(folder / "open.glb", "none", 0)
        self.board["world"], self.board["mode"], self.board["fault"] = str(folder / "open.glb"), mode, fault
        paths = [HERE / "fakes", HERE.parent, processes.workspace.env["PYTHONPATH"]]
        processes.env = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "STAND_IN_BOARD": str(folder / "board")}
        processes.env |= {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
        command = [PYTHON, "-m", "stand_in.robot", folder / "board", str(DOMAIN)]
        processes.start("robot", command, stdout=subprocess.DEVNULL)

    def serve(self, *run):
        """Start a server, and give its address."""
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        command = [PYTHON, "-m", "stand_in.server", self.folder / "board", str(port), *run]
        self.processes.start("server", command, stdout=subprocess.PIPE).stdout.readline()
        return f"ws://127.0.0.1:{port}"

    def launch(self, policy, **arguments):
        self.processes.launch("go2.launch.xml", policy=policy, interface="lo", domain=DOMAIN, **arguments)

    def fault_of(self, who):
        return self.console.latest(f"{who}/status", STATUS) or {"fault": "silent"}

    def place(self, pose=(0, 0, 0), world=None):
        """Carry the robot somewhere, and wait until everything would let it drive."""
        self.board["place"], self.board["world"] = (*pose, 1), str(world or self.board["world"])
        wait_for(lambda: not self.board["place"][3] and self.board["world_loaded"] == self.board["world"], 90)
        time.sleep(0.5)
        self.console.call("shield/forget")
        wait_for(lambda: not (self.fault_of("base")["fault"] or self.fault_of("shield")["fault"]), 90)

    def path(self, since_s):
        return since(self.board, "steps", "path", since_s)[:, 1:]

    def calls(self, since_s, *apis):
        rows = since(self.board, "calls", "log", since_s)
        return rows[np.isin(rows[:, 1], apis)]

    def set_off(self):
        """Send a goal, and wait until the robot is at full speed."""
        began_s, goal = time.monotonic(), self.console.send("go")
        wait_for(lambda: len(path := self.path(began_s)) and np.linalg.norm(path[-1, :2] - path[0, :2]) > 0.25, 30)
        return goal

    def suffer(self, fault):
        """Drive, cause a fault, mend it, and watch. Gives what the SDK and the robot did."""
        self.place()
        goal = self.set_off()
        time.sleep(np.random.default_rng().uniform(0, 0.1))  # Any phase of the nodes' cycles.
        began_s = time.monotonic()
        mend = self._cause(fault, goal)
        time.sleep(3.0 if fault == "server hung" else 1.5)
        mended_s = time.monotonic()
        mend()
        result = self.console.result(goal, 10 if FAULTS[fault] else 0) or {"code": None}
        wait_for(lambda: not (self.fault_of("base")["fault"] or self.fault_of("shield")["fault"]), 90)
        time.sleep(0.7)
        if fault == "server hung":
            # The last plan's frame came at most this long before the hang. Counting from there is the stricter.
            began_s += 2.0 - 0.2
        stops, moves, path = self.calls(began_s, STOP_MOVE), self.calls(began_s, MOVE), self.path(began_s)
        final = stops[stops[:, 0] > moves[:, 0].max(initial=0)]
        return {
            "code": result["code"],
            "stop_s": final[0, 0] - began_s if len(final) else np.inf,
            "rest_m": float(np.linalg.norm(path[-1, :2] - path[0, :2])),
            "set_off": bool(len(self.calls(mended_s, MOVE))),
            "damped": bool(len(self.calls(0, DAMP))),
        }

    def _cause(self, fault, goal):
        """Gives what mends it."""
        processes, (name, _, how) = self.processes, fault.partition(" ")
        restarted = []
        if fault in _ON_THE_BOARD:
            self.board["fault"] = _ON_THE_BOARD[fault]
        elif fault == "cancel":
            self.console.cancel(goal)
        elif fault == "emergency stop":
            self.console.call("go2/emergency_stop")
        elif fault == "Ctrl-C":
            restarted = ["policy", "shield", "bridge", "camera"]
            for node in restarted:
                processes[node].send_signal(signal.SIGINT)
        elif fault == "link killed":
            bridge = processes["bridge"].pid
            children = Path(f"/proc/{bridge}/task/{bridge}/children").read_text().split()
            os.kill(next(int(c) for c in children if b"sdk.link" in Path(f"/proc/{c}/cmdline").read_bytes()), 9)
            restarted = ["bridge"]
        else:
            processes[name].send_signal(signal.SIGSTOP if how == "hung" else signal.SIGKILL)
            restarted = [name] * (how == "killed")

        def mend():
            self.board["fault"] = ""
            if how == "hung":
                processes[name].send_signal(signal.SIGCONT)
            if restarted and FAULTS[fault]:
                self.console.result(goal, 10)
            for node in restarted:
                assert fault != "Ctrl-C" or processes[node].wait(15) == 0, node
                if output := processes.restart(node).stdout:
                    output.readline()
            if (
                fault == "policy killed"
            ):  # Its action server lingers in discovery, and hides that the new one is not up.
                wait_for(lambda: self.console.latest("policy/heartbeat", "vln_interfaces/msg/Heartbeat"))
                time.sleep(2.0)
            if FAULTS[fault] == "EMERGENCY_STOP":
                assert self.fault_of("base")["fault"] == "EMERGENCY_STOP"
                wait_for(lambda: self.console.call("go2/rearm")["success"])

        return mend
