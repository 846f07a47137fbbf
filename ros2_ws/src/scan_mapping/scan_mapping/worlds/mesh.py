"""A mesh that stands in for reality: its pictures, and free space taken from the triangles themselves."""

import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import ndimage

from scan_mapping.grid import Grid
from scan_mapping.worlds.caster import Caster
from scan_mapping.worlds.glb import Mesh, load_glb
from scan_mapping.worlds.shading import Lighting, bake
from scan_mapping.worlds.world import Views
from vln_common.camera import Camera
from vln_common.errors import InputError
from vln_common.robot import Robot

RESOLUTION_M = 0.02
WALL_BANDS_M = ((1.1, 1.3), (1.5, 1.9))
"""A wall fills some height in both. A worktop with cupboards over it leaves the first empty."""
LAMP_SPACING_M = 3.2


class MeshWorld:
    def __init__(self, path: Path, robot: Robot) -> None:
        self.path, self.robot = path, robot
        self._build(load_glb(path))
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

    def rearranged(self, triangles: np.ndarray) -> "MeshWorld":
        """The same world under the same lamps, with its triangles moved to these."""
        world = copy.copy(self)
        vars(world).pop("walls", None)
        world._build(replace(self.mesh, triangles=triangles))
        world._light_with(self._lighting)
        return world

    @cached_property
    def walls(self) -> np.ndarray:
        """Whatever is both in the robot's way and as tall as a person."""
        low, high = (covered(self.grid, self.mesh.triangles, *band) for band in WALL_BANDS_M)
        return self.grid.occupied & low & high

    def free_space(self, step_m: float, top_m: float) -> Grid:
        """Free cells have floor within a step of 0, and nothing from there up to `top_m`."""
        grid = Grid.around(self.mesh.triangles.reshape(-1, 3), RESOLUTION_M)
        down = np.broadcast_to([step_m, 0, 0, -2 * step_m], (*grid.free.shape, 4))
        floor = self._caster.blocked(np.concatenate([grid.centres, down], -1))
        occupied = covered(grid, self.mesh.triangles, step_m, top_m)
        return replace(grid, free=floor & ~occupied, occupied=occupied)

    def depth(self, camera: Camera, world_from_camera: np.ndarray) -> np.ndarray:
        """(B, H, W): a render's depth, for less work."""
        return self._caster.depth(camera, world_from_camera)

    def render(self, camera: Camera, world_from_camera: np.ndarray) -> Views:
        return self._caster.render(camera, world_from_camera, self._light)

    def _build(self, mesh: Mesh) -> None:
        self.mesh, self._caster = mesh, Caster(mesh)
        self.grid = self.free_space(self.robot.step_height_m, self.robot.body_height_m)

    def _light_with(self, lighting: Lighting) -> None:
        self._lighting = lighting
        self._light = bake(lighting, self._caster.low, self._caster.high, self._caster.blocked)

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


def covered(grid: Grid, triangles: np.ndarray, low_m: float, high_m: float) -> np.ndarray:
    """The cells over which some triangle passes between two heights."""
    triangles = triangles[(triangles[..., 2].max(1) > low_m) & (triangles[..., 2].min(1) < high_m)]
    # Clipping each edge to the band leaves six points in order round the part of the triangle within it.
    start, edge = triangles, np.roll(triangles, -1, 1) - triangles
    rise = np.where(np.abs(edge[..., 2]) < 1e-9, 1e-9, edge[..., 2])
    shares = np.sort(np.stack([(low_m - start[..., 2]) / rise, (high_m - start[..., 2]) / rise], -1), -1)
    crosses = (shares[..., 0] <= 1) & (shares[..., 1] >= 0)
    ends = start[:, :, None, :2] + shares.clip(0, 1)[..., None] * edge[:, :, None, :2]
    return grid.fill([points[kept].reshape(-1, 2) for points, kept in zip(ends, crosses, strict=True)])
