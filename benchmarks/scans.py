"""The targets for maps, poses and twins: `make bench NAME=scans ARGS="[real] [house] [poses] [speed] [twin]"`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path

import numpy as np
from helpers import DATA
from scans import trajectory_error_m
from scipy import ndimage

from benchmarks.targets import Targets
from benchmarks.twin import from_the_robot_db, held_out, tsdf_mesh_db
from scan2nav.episodes.goals import drivable, least_clearance_m
from scan_mapping.captures import nerfstudio, open_capture
from scan_mapping.mapping import build_map, survey
from scan_mapping.search import astar
from scan_mapping.splat.fit import fit_splat
from scan_mapping.tracking.trajectory import estimate_poses
from scan_mapping.worlds.handheld import carry, photograph, simulate_scan, tracked
from scan_mapping.worlds.mesh import MeshWorld
from scan_mapping.worlds.twin import Twin
from vln_common.camera import Camera, transform
from vln_common.lens import Lens
from vln_common.robot import Robot

ROUTES, VIDEO_FRAMES, MANY_FRAMES = 1000, 1800, 20_000


def real(targets, _):
    for name, least_db in (("tum_fr3_cabinet", 23.5), ("nerfstudio_kitchen", 21.0)):
        capture = open_capture(DATA / "captures" / name)
        found = held_out(capture)
        targets.check(f"{name}: held-out dB", found["db"], least=least_db)
        targets.check("  with the capture's own intrinsics", found["given_db"])
        targets.check("  with each frame's exposure fitted to it", found["exposed_db"])
        targets.check("  Open3D's TSDF mesh", tsdf_mesh_db(capture))
        targets.check("  median depth error, m", found["depth_m"], most=0.02)
        targets.check("  seconds", found["seconds"], most=300)
        print(f"  {found['lens']}")


def house(targets, shared):
    world, surveyed, robot = shared.world, shared.survey, Robot()
    grid, truth = build_map(surveyed.surface.points, surveyed.sightings, robot), world.grid
    # Floor that the body can cover: within half its width of somewhere that its centre can get to.
    reach_m = ndimage.distance_transform_edt(~truth.largest_region(robot.width_m / 2)) * truth.resolution_m
    points = np.insert(truth.centres[truth.free & (reach_m <= robot.width_m / 2)], 2, 0, 1)
    targets.check(
        "House: share of the reachable floor that is free",
        grid.free[grid.cells(transform(surveyed.map_from_capture, points))].mean(),
        least=0.95,
    )
    rng, spots, touching = np.random.default_rng(0), np.argwhere(drivable(grid, robot)), 0
    for start, end in rng.choice(spots, (ROUTES, 2)):
        goal = np.zeros_like(grid.free)
        goal[tuple(end)] = True
        route = astar(grid, grid.centres[tuple(start)], goal, least_clearance_m(robot))
        route = transform(np.linalg.inv(surveyed.map_from_capture), np.insert(route, 2, 0, 1))
        touching += truth.clearance_m[truth.cells(route)].min() < robot.width_m / 2
    targets.check(f"House: routes of {ROUTES} on which the robot's width meets the mesh", touching, most=0)


def poses(targets, shared):
    kitchen, scan = open_capture(DATA / "captures/nerfstudio_kitchen"), shared.capture
    drifted = tracked(scan.trajectory, np.random.default_rng(0), 0.02)
    targets.check("House: error of 2% drift, uncorrected, m", trajectory_error_m(drifted, scan.trajectory))
    for what, capture, given, most_m in [
        ("Kitchen, no poses", kitchen, None, 0.05),
        ("House, no poses", scan, None, 0.15),
        ("House, 2% drift", scan, drifted, 0.15),
    ]:
        began_s, truth = time.monotonic(), {frame.stamp_s: frame.world_from_camera for frame in capture.frames}
        found = estimate_poses(
            capture.posed(capture.trajectory * np.nan if given is None else given), given is not None
        )
        error_m = trajectory_error_m(found.trajectory, np.array([truth[frame.stamp_s] for frame in found.frames]))
        targets.check(f"{what}: trajectory error, m ({time.monotonic() - began_s:.0f} s)", error_m, most=most_m)


def speed(targets, shared):
    """A minute at 30 Hz; then its frames again and again, each time in a further copy of the house."""
    camera, rng, folder = Camera.centred(640, 480, 480.0), np.random.default_rng(1), shared.folder / "video"
    times_s, path = (values[:VIDEO_FRAMES] for values in carry(shared.world, rng, 30.0))
    writer = nerfstudio.Writer(folder, Lens(camera))
    for time_s, pose in zip(times_s, path, strict=True):
        writer.add(*photograph(shared.world, camera, pose, 1.0, rng), float(time_s))
    writer.finish(path)
    index = json.loads((folder / "transforms.json").read_text())
    for count in (VIDEO_FRAMES, MANY_FRAMES):
        frames = [dict(index["frames"][i % VIDEO_FRAMES], timestamp=i / 30) for i in range(count)]
        for i, frame in enumerate(frames):
            frame["transform_matrix"] = np.array(frame["transform_matrix"])
            frame["transform_matrix"][:2, 3] += 20 * np.array(divmod(i // VIDEO_FRAMES, 4))
        (folder / "transforms.json").write_text(json.dumps(index | {"frames": frames}, default=np.ndarray.tolist))
        began_s, command = time.monotonic(), Path(sys.executable).with_name("scan2nav")
        process = subprocess.Popen([command, "map", folder, "-o", shared.folder / f"run{count}"])
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        targets.check(f"{count} frames: times as fast as recording", count / 30 / (time.monotonic() - began_s), least=5)
        targets.check(f"{count} frames: peak GB", usage.ru_maxrss / 2**20, most=4)


def twin(targets, shared):
    began_s, surveyed = time.monotonic(), shared.survey
    fitted = Twin(fit_splat(surveyed)[0], shared.world.grid)
    what = f"House: dB from the robot's height ({time.monotonic() - began_s:.0f} s to fit)"
    targets.check(what, from_the_robot_db(fitted, surveyed.map_from_capture, shared.world), least=25)


class Shared:
    def __init__(self, folder, scan):
        self.folder, self._scan = folder, scan or folder / "scan"

    @cached_property
    def world(self):
        return MeshWorld(DATA / "worlds/small_house/small_house.glb", Robot())

    @cached_property
    def capture(self):
        if not self._scan.exists():
            simulate_scan(self.world, self._scan)
        return open_capture(self._scan)

    @cached_property
    def survey(self):
        return survey(self.capture)


if __name__ == "__main__":
    parts, parser = {part.__name__: part for part in (real, house, poses, speed, twin)}, argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--scan", type=Path, help="where to keep the house's scan between runs")
    arguments, all_targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as temporary:
        common = Shared(Path(temporary), arguments.scan)
        for name in arguments.parts:
            parts[name](all_targets, common)
    all_targets.finish()
