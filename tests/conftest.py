import fcntl

import pytest
from helpers import summary
from ros_workspace import PYTHON, Workspace
from scans import Scan, circuit, room

from scan2nav.houses import generate_house
from scan_mapping.worlds.mesh import MeshWorld
from vln_common.robot import Robot

SMALL_DEMO = ("--rooms", 2, "--effort", 0.3, "--episodes", 20, "--seed", 3)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker gets all that needs the demo or ROS, each of which takes long to make. Real time comes last."""
    for item in items:
        if {"demo", "workspace"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group("built"))
    items.sort(key=lambda item: bool(item.get_closest_marker("real_time")))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with item.config.inipath.open() as turn:
        fcntl.flock(turn, fcntl.LOCK_EX if item.get_closest_marker("real_time") else fcntl.LOCK_SH)
        return (yield)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A small run of the whole pipeline: its folder and its summary. Tests must not change the folder."""
    folder = tmp_path_factory.mktemp("demo") / "my run"
    return folder, summary("demo", "-o", folder, *SMALL_DEMO)


@pytest.fixture(scope="session")
def house(tmp_path_factory):
    path = tmp_path_factory.mktemp("house") / "house.glb"
    generate_house(path, 3, rooms=2)
    return MeshWorld(path, Robot())


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    if not PYTHON.exists():
        pytest.skip("needs the ROS environment that `make test` sets up")
    return Workspace(tmp_path_factory.mktemp("ros"))


@pytest.fixture(scope="session")
def parlour(tmp_path_factory):
    return room(tmp_path_factory.mktemp("room") / "room.glb")


@pytest.fixture(scope="session")
def scan(parlour):
    return Scan.of(parlour, circuit())
