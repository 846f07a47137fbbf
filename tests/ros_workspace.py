"""Build the ROS packages with colcon, and start a launch file's nodes as separate processes, on loopback only."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).parents[1]
VENV = ROOT / ".venv-ros"
PYTHON = VENV / "bin/python"


class Workspace:
    def __init__(self, folder):
        self.folder, self.install = folder, folder / "install"
        self.env = os.environ | {
            "PATH": f"{VENV / 'bin'}:{os.environ['PATH']}",
            "VIRTUAL_ENV": str(VENV),
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
            "ROS_LOCALHOST_ONLY": "1" if os.environ.get("ROS_DISTRO") == "humble" else "",
            "ROS_STATIC_PEERS": "",
            "ROS_DISCOVERY_SERVER": "",
            "ROS_DOMAIN_ID": str(1 + os.getpid() % 100),
            "ROS_PYTHON_CHECK_FIELDS": "1",
            "ROS_LOG_DIR": str(folder / "log"),
        }
        if "ROS_DISTRO" not in os.environ:
            self.env |= {"AMENT_PREFIX_PATH": str(VENV), "CMAKE_PREFIX_PATH": str(VENV)}
        self.colcon(ROOT, "build", "--build-base", folder / "build", "--install-base", self.install)
        sourced = ["bash", "-c", 'source "$0" && env -0', self.install / "setup.bash"]
        lines = subprocess.check_output(sourced, env=self.env, text=True).split("\0")
        self.env = dict(line.split("=", 1) for line in lines if line)

    def colcon(self, where, *arguments):
        command = [PYTHON, "-m", "colcon", "--log-base", self.folder / "log", *arguments]
        result = subprocess.run(command, cwd=where, env=self.env, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    @contextmanager
    def launch(self, name, **arguments):
        """What `ros2 launch` would start, which is not on PyPI. Gives the processes by executable."""
        root = ElementTree.parse(self.install / "scan2nav_bringup/share/scan2nav_bringup/launch" / name).getroot()

        def value(text):
            return re.sub(r"\$\(var (\w+)\)", lambda found: str(arguments[found[1]]), text)

        for argument in root.iter("arg"):
            if argument.get("name") not in arguments:
                arguments[argument.get("name")] = value(argument.get("default"))
        processes = {}
        try:
            for node in root.iter("node"):
                command = [self.install / node.get("pkg") / "lib" / node.get("pkg") / node.get("exec"), "--ros-args"]
                command += ["-r", f"__ns:=/{value(node.get('namespace'))}"]
                for parameter in node.iter("param"):
                    command += ["-p", f"{parameter.get('name')}:={json.dumps(value(parameter.get('value')))}"]
                processes[node.get("exec")] = subprocess.Popen(command, env=self.env, cwd=self.folder)
            yield processes
        finally:
            for process in processes.values():
                process.send_signal(signal.SIGINT)
            for process in processes.values():
                try:
                    process.wait(15)
                except subprocess.TimeoutExpired:
                    process.kill()

    def goal(self, instruction, then="wait", pid=0):
        """Send a goal from a third process, and give what it saw. See ros_client.py."""
        command = [PYTHON, ROOT / "tests/ros_client.py", instruction, then, str(pid)]
        return json.loads(subprocess.check_output(command, env=self.env, timeout=400).splitlines()[-1])
