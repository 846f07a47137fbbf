"""Replay R2R-CE's reference actions, plan on the Willow map beside scikit-image, and draw a mesh beside ray casting."""

import time

import numpy as np
import open3d as o3d
from helpers import DATA
from skimage.graph import route_through_array

from benchmarks.targets import Targets
from scan2nav.episodes.goals import least_clearance_m
from scan2nav.evaluation.vlnce.dataset import read_tasks
from scan2nav.evaluation.vlnce.scoring import summary
from scan2nav.evaluation.vlnce.trajectories import Trajectory
from scan_mapping.nav2_map import read_map
from scan_mapping.search import astar, cost_per_metre
from scan_mapping.worlds.mesh import MeshWorld
from vln_common.robot import Robot

ROUTES, VIEWS = 100, 100


def timed(call, *arguments):
    started = time.process_time()
    return call(*arguments), 1000 * (time.process_time() - started)


def r2r(targets):
    tasks = read_tasks(DATA / "r2r_ce/val_unseen.json.gz")
    errors_m = np.array([task.replay_error_m() for task in tasks])
    targets.check("R2R-CE: episodes", len(tasks), 1839, 1839)
    targets.check("R2R-CE: replays that end within 1 cm", (errors_m < 0.01).sum(), 1077, 1077)
    targets.check("R2R-CE: 90th percentile of the replays' error, m", np.percentile(errors_m, 90), most=0.08)
    found = summary([Trajectory(task, task.reference, True, False) for task in tasks], tasks)
    for key, least in (("sr", 1), ("os", 1), ("ndtw", 1), ("spl", 0.9)):
        targets.check(f"R2R-CE: {key} of the reference paths", found[key], least)


def willow(targets):
    """scikit-image is handed its array of costs. Ours makes that within the time that is counted."""
    grid, least_m = read_map(DATA / "maps/willow-2010-02-18-0.10.yaml"), least_clearance_m(Robot())
    cost = np.where(grid.clearance_m >= least_m, cost_per_metre(grid), np.inf).astype(float)
    astar(grid, grid.origin, grid.free, least_m)  # Compiles.
    times_ms, differences = [], []
    for start, end in np.random.default_rng(0).choice(np.argwhere(grid.largest_region(least_m)), (ROUTES, 2)):
        goal = np.zeros_like(grid.free)
        goal[tuple(end)] = True
        route, ours_ms = timed(astar, grid, grid.centres[tuple(start)], goal, least_m)
        (_, total), theirs_ms = timed(route_through_array, cost, start, end)
        along, cells = cost[grid.cells(route)], np.linalg.norm(np.diff(route, axis=0), axis=1) / grid.resolution_m
        differences.append(abs((cells * (along[1:] + along[:-1]) / 2).sum() / total - 1))
        times_ms.append((ours_ms, theirs_ms))
    ours_ms, theirs_ms = np.mean(times_ms, 0)
    targets.check("Willow: a route, ms", ours_ms)
    targets.check("Willow: a route by scikit-image, ms", theirs_ms)
    targets.check("Willow: times as fast", theirs_ms / ours_ms, least=2)
    targets.check("Willow: largest relative difference in a route's cost", max(differences), most=1e-6)


def mesh(targets):
    robot, rng = Robot(), np.random.default_rng(0)
    world, camera = MeshWorld(DATA / "worlds/small_house/small_house.glb", robot), robot.camera.resized(160)
    spots = rng.choice(world.grid.centres[world.grid.largest_region(robot.turning_radius_m)], VIEWS)
    poses = robot.camera_poses(np.column_stack([spots, rng.uniform(-np.pi, np.pi, VIEWS)]))
    corners, scene = world.mesh.triangles.reshape(-1, 3), o3d.t.geometry.RaycastingScene()
    scene.add_triangles(corners, np.arange(len(corners), dtype=np.uint32).reshape(-1, 3))
    rays = np.broadcast_arrays(poses[:, None, None, :3, 3], np.einsum("bij,hwj->bhwi", poses[:, :3, :3], camera.rays()))
    rays = o3d.core.Tensor(np.concatenate(rays, -1).astype(np.float32))
    scene.cast_rays(rays[:1])  # Builds its tree.
    world.render(camera, poses[:1])
    (depth_m, ours_ms), (hits, theirs_ms) = timed(world.depth, camera, poses), timed(scene.cast_rays, rays)
    differ = np.abs(np.nan_to_num(hits["t_hit"].numpy(), posinf=0) - depth_m) > 1e-3
    targets.check("small_house: a view in colour, ms", timed(world.render, camera, poses)[1] / VIEWS)
    targets.check("small_house: its depth, ms", ours_ms / VIEWS)
    targets.check("small_house: its depth by Open3D's ray casting, ms", theirs_ms / VIEWS)
    targets.check("small_house: share of pixels whose depths differ by 1 mm", differ.mean(), most=1e-4)


if __name__ == "__main__":
    targets = Targets()
    for part in (r2r, willow, mesh):
        part(targets)
    targets.finish()
