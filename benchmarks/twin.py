"""A twin's pictures beside real frames that it never saw, and beside the mesh from the robot's height."""

import time
from dataclasses import replace

import numpy as np
import open3d as o3d
from helpers import two_rooms
from open3d.core import Tensor

from scan_mapping.mapping import survey
from scan_mapping.splat.fit import fit_splat
from scan_mapping.worlds.twin import Twin
from vln_common.robot import Robot

HELD_OUT = 8


def psnr(a, b):
    return -10 * np.log10(np.mean((a / 255 - b / 255) ** 2))


def held_out(capture, **options):
    """Every 8th frame from the first is drawn at 320x240, at its given pose, by a splat fitted to the others."""
    began_s = time.monotonic()
    surveyed = survey(replace(capture, frames=[frame for i, frame in enumerate(capture.frames) if i % HELD_OUT]))
    gaussians, lens = fit_splat(surveyed, **options)
    seconds, twin, scores, errors = time.monotonic() - began_s, Twin(gaussians, two_rooms()), [], []
    for frame in capture.frames[::HELD_OUT]:
        (camera, rgb, depth_m), pose = frame.load(320), (surveyed.map_from_capture @ frame.world_from_camera)[None]
        given = twin.render(camera, pose)
        drawn = twin.render(lens.apply(camera), pose).rgb[0]
        exposed = (drawn * rgb.mean((0, 1)) / drawn.mean((0, 1))).clip(0, 255)
        scores.append([psnr(picture, rgb) for picture in (drawn, given.rgb[0], exposed)])
        errors.append(np.abs(given.depth_m[0] - depth_m)[depth_m > 0])
    figures = dict(zip(("db", "given_db", "exposed_db"), np.mean(scores, 0), strict=True))
    error_m = np.median(np.concatenate(errors))
    return figures | {"depth_m": error_m, "seconds": seconds, "lens": lens, "twin": twin}


def tsdf_mesh_db(capture):
    """The same frames, from Open3D's 2 cm TSDF mesh, with grey in its holes."""
    floats, limits = (o3d.core.float32,) * 3, {"depth_scale": 1.0, "depth_max": 5.0, "trunc_voxel_multiplier": 4.0}
    volume = o3d.t.geometry.VoxelBlockGrid(("tsdf", "weight", "color"), floats, (1, 1, 3), 0.02, 8, 20_000)
    for frame in (frame for i, frame in enumerate(capture.frames) if i % HELD_OUT):
        camera, rgb, depth_m = frame.load(640)
        depth, colour = (o3d.t.geometry.Image(Tensor(a)) for a in (depth_m, rgb / np.float32(255)))
        view = Tensor(camera.matrix), Tensor(np.linalg.inv(frame.world_from_camera))
        volume.integrate(
            volume.compute_unique_block_coordinates(depth, *view, **limits), depth, colour, *view, **limits
        )
    mesh, scene, scores = volume.extract_triangle_mesh(0.5), o3d.t.geometry.RaycastingScene(), []
    scene.add_triangles(mesh)
    colours = 255 * mesh.vertex.colors.numpy()[mesh.triangle.indices.numpy()]
    for frame in capture.frames[::HELD_OUT]:
        (camera, rgb, _), pose = frame.load(320), frame.world_from_camera
        rays = np.dstack([np.broadcast_to(pose[:3, 3], rgb.shape), camera.rays() @ pose[:3, :3].T]).astype(np.float32)
        hits = {name: values.numpy() for name, values in scene.cast_rays(rays).items()}
        hit, drawn = np.isfinite(hits["t_hit"]), np.full(rgb.shape, 127.5)
        uv = hits["primitive_uvs"][hit]
        drawn[hit] = (colours[hits["primitive_ids"][hit]] * np.column_stack([1 - uv.sum(1), uv])[..., None]).sum(1)
        scores.append(psnr(drawn, rgb))
    return np.mean(scores)


def robot_views(world, count=100):
    """The robot's camera at 320x180, at random poses where it could turn round."""
    rng, robot = np.random.default_rng(0), Robot()
    spots = rng.choice(world.grid.centres[world.grid.largest_region(robot.turning_radius_m)], count)
    return robot.camera.resized(320), robot.camera_poses(np.column_stack([spots, rng.uniform(-np.pi, np.pi, count)]))


def from_the_robot_db(twin, map_from_world, world):
    camera, poses = robot_views(world)
    pairs = zip(twin.render(camera, map_from_world @ poses).rgb, world.render(camera, poses).rgb, strict=True)
    return np.mean([psnr(*pair) for pair in pairs])
