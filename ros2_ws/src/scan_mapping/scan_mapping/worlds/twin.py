"""The twin: the splat and the map made from a scan."""

import numpy as np
import torch

from scan_mapping.grid import Grid
from scan_mapping.splat.gaussians import Gaussians
from scan_mapping.splat.rasterise import best_device, rasterise
from scan_mapping.worlds.world import Views
from vln_common.camera import Camera

UNSEEN_GREY = 0.5


class Twin:
    def __init__(self, gaussians: Gaussians, grid: Grid) -> None:
        self.grid = grid
        self.walls = grid.occupied  # A scan need not reach high enough to tell walls from furniture.
        self._splat = Gaussians(gaussians.table.to(best_device()))
        self._gaussians = self._splat.activated()[:4]

    def render(self, camera: Camera, world_from_camera: np.ndarray) -> Views:
        """What the scan never saw is grey, and has no depth."""
        if self._splat.has_sheen:
            means, covariances, opacities, colours = self._gaussians
            lit = ((colours + self._splat.sheen(pose[:3, 3]), pose[None]) for pose in world_from_camera)
            image = torch.cat([rasterise(means, covariances, opacities, seen, camera, pose) for seen, pose in lit])
        else:
            image = rasterise(*self._gaussians, camera, world_from_camera)
        alpha = image[..., 4:]
        shown = (2 * alpha).clamp(max=1)  # A surface that is half covered is a surface.
        image = image[..., :4] / alpha.clamp(min=1e-6)
        rgb = (image[..., :3] * shown + UNSEEN_GREY * (1 - shown)).clamp(0, 1) * 255
        depth_m = image[..., 3] * (shown[..., 0] == 1)
        return Views(rgb.round().to(torch.uint8).cpu().numpy(), depth_m.cpu().numpy())
