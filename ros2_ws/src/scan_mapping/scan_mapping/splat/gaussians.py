"""A splat's parameters, and the usual 3DGS PLY file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from plyfile import PlyData, PlyElement, PlyParseError
from torch import Tensor

from scan_mapping.fusion import Surface
from vln_common.errors import InputError
from vln_common.files import atomic

MEANS, COLOURS, LOGIT, LOG_SCALES, QUATERNIONS = slice(0, 3), slice(3, 6), slice(6, 7), slice(7, 10), slice(10, 14)
PLY_FIELDS = (
    *("x", "y", "z", "f_dc_0", "f_dc_1", "f_dc_2", "opacity"),
    *("scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3"),
)
SH_ZERO = 0.28209479177387814


@dataclass(frozen=True)
class Gaussians:
    table: Tensor
    """(14, N), a row for each of `PLY_FIELDS`, but with colours from 0 to 1. Quaternions are w, x, y, z."""

    @classmethod
    def on_surface(cls, surface: Surface, spacing_m: float) -> "Gaussians":
        """Overlapping discs that lie in the surface, with their third axis along its normal."""
        sample = surface.thinned(spacing_m)
        x, y, z = sample.normals.T
        table = np.empty((len(PLY_FIELDS), len(x)), np.float32)
        table[MEANS], table[COLOURS], table[LOGIT] = sample.points.T, sample.colours.T, 2.5
        table[LOG_SCALES] = np.log([[0.6 * spacing_m], [0.6 * spacing_m], [0.05 * spacing_m]])
        halfway = np.stack([1 + z, 1e-6 - y, x, np.zeros_like(x)])
        table[QUATERNIONS] = halfway / np.linalg.norm(halfway, axis=0)
        return cls(torch.from_numpy(table))

    def activated(self) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Means, covariances, opacities and colours, as `rasterise` takes them, and the third axes (N, 3)."""
        means, colours, logit, log_scales, (w, x, y, z) = self.table.split([3, 3, 1, 3, 4])
        s = 2 / (w * w + x * x + y * y + z * z)
        rotation = torch.stack(
            [
                *(1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)),
                *(s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)),
                *(s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)),
            ]
        ).view(3, 3, -1)
        rows = (rotation * log_scales.exp()).unbind()
        covariances = torch.stack([(rows[i] * rows[j]).sum(0) for i in range(3) for j in range(i, 3)], 1)
        return means.T.contiguous(), covariances, logit[0].sigmoid(), colours.T.contiguous(), rotation[:, 2].T

    def save(self, path: Path) -> None:
        table = self.table.detach().cpu().numpy().copy()
        table[COLOURS] = (table[COLOURS] - 0.5) / SH_ZERO
        vertices = np.zeros(table.shape[1], [(n, "<f4") for n in (*PLY_FIELDS[:3], "nx", "ny", "nz", *PLY_FIELDS[3:])])
        for name, values in zip(PLY_FIELDS, table, strict=True):
            vertices[name] = values
        with atomic(path) as scratch:
            PlyData([PlyElement.describe(vertices, "vertex")]).write(str(scratch))

    @classmethod
    def load(cls, path: Path) -> "Gaussians":
        try:
            vertices = PlyData.read(str(path))["vertex"]
            table = np.stack([vertices[name] for name in PLY_FIELDS]).astype(np.float32)
        except (OSError, PlyParseError, KeyError, ValueError) as error:
            raise InputError(f"{path}: not a readable splat ({error}). Delete it and run `scan2nav adapt`.") from error
        table[COLOURS] = table[COLOURS] * SH_ZERO + 0.5
        return cls(torch.from_numpy(table[:, np.isfinite(table).all(0)].copy()))
