"""Rays cast at a mesh: its pictures, and what it blocks."""

import numpy as np
import open3d as o3d
from open3d.core import Tensor

from scan_mapping.worlds.glb import Mesh
from scan_mapping.worlds.shading import Light, shade
from scan_mapping.worlds.world import Views
from vln_common.camera import Camera


class Caster:
    def __init__(self, mesh: Mesh) -> None:
        self._mesh, self._textures = mesh, mesh.textures[mesh.node]
        corners = mesh.triangles.reshape(-1, 3)
        self.low, self.high = corners.min(0), corners.max(0)
        self._scene = o3d.t.geometry.RaycastingScene()
        self._scene.add_triangles(Tensor(corners), Tensor(np.arange(len(corners), dtype=np.uint32).reshape(-1, 3)))

    def depth(self, camera: Camera, world_from_camera: np.ndarray) -> np.ndarray:
        depth_m = np.nan_to_num(self._cast(camera, world_from_camera)[1]["t_hit"], posinf=0.0)
        return depth_m.reshape(-1, camera.height, camera.width)

    def render(self, camera: Camera, world_from_camera: np.ndarray, light: Light) -> Views:
        rays, hits = self._cast(camera, world_from_camera)
        depth_m = np.nan_to_num(hits["t_hit"], posinf=0.0)
        where = hits["primitive_ids"], hits["primitive_uvs"], hits["primitive_normals"]
        paint = self._mesh.colours, self._mesh.uvs, self._textures, self._mesh.texels
        rgb = shade(rays, depth_m, *where, *paint, light.volume, self.low, light.sky)
        shape = (len(world_from_camera), camera.height, camera.width)
        return Views(rgb.reshape(*shape, 3), depth_m.reshape(shape))

    def blocked(self, segments: np.ndarray) -> np.ndarray:
        """Which segments (..., 6: start and offset) meet the mesh."""
        return self._scene.test_occlusions(Tensor(segments.astype(np.float32)), tfar=1.0).numpy()

    def layers(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every crossing of the verticals through points (N, 2): which point's, and at what height."""
        top = self.high[2] + 1
        rays = np.hstack([xy, np.tile([top, 0, 0, -1], (len(xy), 1))]).astype(np.float32)
        hits = self._scene.list_intersections(Tensor(rays))
        return hits["ray_ids"].numpy(), top - hits["t_hit"].numpy()

    def _cast(self, camera: Camera, world_from_camera: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        rays: np.ndarray = np.empty((len(world_from_camera), camera.height * camera.width, 6), np.float32)
        rays[..., :3] = world_from_camera[:, None, :3, 3]
        rays[..., 3:] = camera.rays().reshape(-1, 3) @ world_from_camera[:, :3, :3].astype(np.float32).swapaxes(1, 2)
        rays = rays.reshape(-1, 6)
        return rays, {name: hit.numpy() for name, hit in self._scene.cast_rays(Tensor.from_numpy(rays)).items()}
