"""A mesh that stands in for reality: ray-cast pictures, and free space taken from the triangles themselves."""

import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import open3d as o3d
from open3d.core import Tensor
from scipy import ndimage

from scan_mapping.grid import Grid
from scan_mapping.worlds.glb import load_glb
from scan_mapping.worlds.shading import Lighting, bake, shade
from scan_mapping.worlds.world import Views
from vln_common.camera import Camera
from vln_common.errors import InputError
from vln_common.robot import Robot

RESOLUTION_M = 0.02
WALL_BAND_M = (1.5, 1.9)
LAMP_SPACING_M = 3.2


class MeshWorld:
    def __init__(self, path: Path, robot: Robot) -> None:
        self.path = path
        self.mesh = load_glb(path)
        corners = self.mesh.triangles.reshape(-1, 3)
        self._low, self._high = corners.min(0), corners.max(0)
        self._caster = o3d.t.geometry.RaycastingScene()
        self._caster.add_triangles(Tensor(corners), Tensor(np.arange(len(corners), dtype=np.uint32).reshape(-1, 3)))
        self._textures = self.mesh.textures[self.mesh.node]
        self.grid = self.free_space(robot.step_height_m, robot.body_height_m)
        if not self.grid.largest_region(robot.turning_radius_m).any():
            raise InputError(f"{path}: has no open floor at height 0. Export it in metres, Y up, with the floor at 0.")
        lamps = self._lamps(np.random.default_rng(0))
        self._light_with(Lighting(lamps, np.tile([0.8, 0.77, 0.7], (len(lamps), 1)), np.full(3, 0.58)))

    def relit(self, seed: int) -> "MeshWorld":
        """The same world with its lamps moved, dimmed and coloured, and another brightness and tint over all."""
        rng = np.random.default_rng([seed, 1])
        lamps = self._lamps(rng)
        tint = rng.uniform(0.65, 1.15) * rng.uniform(0.75, 1.2, 3)
        powers = rng.uniform(0.2, 1.4, (len(lamps), 1)) * rng.uniform(0.75, 1.0, (len(lamps), 3))
        world = copy.copy(self)
        world._light_with(Lighting(lamps, powers * tint, rng.uniform(0.35, 0.65) * tint))
        return world

    @cached_property
    def walls(self) -> np.ndarray:
        """Whatever is both in the robot's way and as tall as a person."""
        return self.grid.occupied & self._slice(self.grid, *WALL_BAND_M)

    def free_space(self, step_m: float, top_m: float) -> Grid:
        """Free cells have floor within a step of 0, and nothing from there up to `top_m`."""
        grid = Grid.around(self.mesh.triangles.reshape(-1, 3), RESOLUTION_M)
        down = np.broadcast_to([step_m, 0, 0, -2 * step_m], (*grid.free.shape, 4))
        floor = self._blocked(np.concatenate([grid.centres, down], -1))
        occupied = self._slice(grid, step_m, top_m)
        return replace(grid, free=floor & ~occupied, occupied=occupied)

    def depth(self, camera: Camera, world_from_camera: np.ndarray) -> np.ndarray:
        """(B, H, W): a render's depth, for less work."""
        depth_m = np.nan_to_num(self._cast(camera, world_from_camera)[1]["t_hit"], posinf=0.0)
        return depth_m.reshape(-1, camera.height, camera.width)

    def render(self, camera: Camera, world_from_camera: np.ndarray) -> Views:
        rays, hits = self._cast(camera, world_from_camera)
        depth_m = np.nan_to_num(hits["t_hit"], posinf=0.0)
        where = hits["primitive_ids"], hits["primitive_uvs"], hits["primitive_normals"]
        paint = self.mesh.colours, self.mesh.uvs, self._textures, self.mesh.texels
        rgb = shade(rays, depth_m, *where, *paint, self._light, self._low, self._sky)
        shape = (len(world_from_camera), camera.height, camera.width)
        return Views(rgb.reshape(*shape, 3), depth_m.reshape(shape))

    def _cast(self, camera: Camera, world_from_camera: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        rays: np.ndarray = np.empty((len(world_from_camera), camera.height * camera.width, 6), np.float32)
        rays[..., :3] = world_from_camera[:, None, :3, 3]
        rays[..., 3:] = camera.rays().reshape(-1, 3) @ world_from_camera[:, :3, :3].astype(np.float32).swapaxes(1, 2)
        rays = rays.reshape(-1, 6)
        return rays, {name: hit.numpy() for name, hit in self._caster.cast_rays(Tensor.from_numpy(rays)).items()}

    def _blocked(self, segments: np.ndarray) -> np.ndarray:
        return self._caster.test_occlusions(Tensor(segments.astype(np.float32)), tfar=1.0).numpy()

    def _light_with(self, lighting: Lighting) -> None:
        self._light = bake(lighting, self._low, self._high, self._blocked)
        self._sky = 400 * lighting.ambient

    def _lamps(self, rng: np.random.Generator) -> np.ndarray:
        """Spread over the open floor, just above head height."""
        clearance_m = self.grid.clearance_m
        inside = ndimage.binary_erosion(self.grid.largest_region(0.1)) & (clearance_m > min(0.6, clearance_m.max() / 2))
        spots = rng.permutation(self.grid.centres[inside])
        lamps = []
        while len(spots):
            lamps.append([*spots[0], rng.uniform(1.8, 2.2)])
            spots = spots[np.linalg.norm(spots - spots[0], axis=1) > LAMP_SPACING_M]
        return np.array(lamps).reshape(-1, 3)

    def _slice(self, grid: Grid, low_m: float, high_m: float) -> np.ndarray:
        """The cells over which some triangle passes between two heights."""
        triangles = self.mesh.triangles
        triangles = triangles[(triangles[..., 2].max(1) > low_m) & (triangles[..., 2].min(1) < high_m)]
        # Clipping each edge to the band leaves six points in order round the part of the triangle within it.
        start, edge = triangles, np.roll(triangles, -1, 1) - triangles
        rise = np.where(np.abs(edge[..., 2]) < 1e-9, 1e-9, edge[..., 2])
        shares = np.sort(np.stack([(low_m - start[..., 2]) / rise, (high_m - start[..., 2]) / rise], -1), -1)
        crosses = (shares[..., 0] <= 1) & (shares[..., 1] >= 0)
        ends = start[:, :, None, :2] + shares.clip(0, 1)[..., None] * edge[:, :, None, :2]
        return grid.fill([points[kept].reshape(-1, 2) for points, kept in zip(ends, crosses, strict=True)])
