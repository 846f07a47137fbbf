"""Both ends of an SDK process."""

import importlib.util
import select
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from vln_common.errors import InputError

CALL_S = 0.15
"""No call may hold up a stop for longer."""


class SdkProcess:
    """It has a session of its own, so that Ctrl-C leaves it time to stop the robot. It ends when this end closes."""

    def __init__(self, module: str, interface: str, domain: int) -> None:
        names = [name for _, name in socket.if_nameindex()]
        if interface not in names:  # Given none, the SDK would choose one itself.
            cause = f"There is no network interface {interface!r}" if interface else "No network interface is named"
            raise InputError(f"{cause}. Set `interface` to the one that is cabled to the robot: {', '.join(names)}.")
        if not importlib.util.find_spec("unitree_sdk2py"):
            raise InputError("unitree_sdk2py is not installed. Install it from Unitree's unitree_sdk2_python.")
        self.pipe, theirs = Pipe()
        command = [sys.executable, "-m", f"go2_bridge.sdk.{module}", str(theirs.fileno()), interface, str(domain)]
        # The SDK prints a line for every read that finds nothing.
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()], start_new_session=True, **quiet)  # type: ignore[call-overload]
        theirs.close()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, *message: Any) -> None:
        """Never waits: what a hung process has no room for is dropped."""
        with suppress(OSError):
            if select.select([], [self.pipe], [], 0)[1]:
                self.pipe.send(message)

    def received(self) -> Iterator[tuple[Any, ...]]:
        with suppress(EOFError, OSError):
            while self.pipe.poll():
                yield self.pipe.recv()

    def close(self) -> None:
        self.pipe.close()
        try:
            self._process.wait(3)
        except subprocess.TimeoutExpired:
            self._process.kill()


def join() -> Connection:
    """In the new process: join the robot's network, and give the pipe to the node."""
    from unitree_sdk2py.core.channel import ChannelFactoryInitialize

    descriptor, interface, domain = sys.argv[1:]
    try:
        ChannelFactoryInitialize(int(domain), interface)
    except Exception:  # The SDK raises nothing narrower.
        sys.exit(f"The Unitree SDK cannot use {interface}. Check that it is up and has an address.")
    return Connection(int(descriptor))


def sport_client() -> Any:
    from unitree_sdk2py.go2.sport.sport_client import SportClient

    client = SportClient()
    client.SetTimeout(CALL_S)
    client.Init()
    return client
