"""Start `compact`'s grids from the planner's fields, so that cloning need not find each way by trial."""

import numpy as np
import torch
from scipy import ndimage

from scan2nav.episodes.planner import STOP_M, Planner, approach, driving_cost
from scan2nav.episodes.site import Site
from scan_mapping.grid import Grid
from vln_policy.models.compact.backbone import Compact
from vln_policy.models.compact.detours import CELL_M
from vln_policy.models.compact.grids import AHEAD_M


@torch.no_grad()
def prime_grids(compact: Compact, grid: Grid, planners: list[Planner]) -> None:
    """One planner for each request. The first shared arrow points away from whatever is near."""
    nodes = compact.places.nodes.double().numpy()
    for way, planner in zip(compact.places.ways, planners, strict=True):
        stops = planner.goal.within(STOP_M)
        inside_m = (ndimage.distance_transform_edt(stops) - ndimage.distance_transform_edt(~stops)) * grid.resolution_m
        arrows = np.stack([planner.ahead(nodes, ahead_m) / ahead_m for ahead_m in AHEAD_M], 2)
        plain = np.stack([1 + _sampled(grid, inside_m / scale_m, nodes).clip(-1, 1) for scale_m in (0.2, 1.0)], 1)
        way.copy_(torch.from_numpy(np.concatenate([arrows, plain[:, None]], 1)).flatten(1))
    nearness = ((0.7 - _sampled(grid, grid.clearance_m, nodes)) / 0.3).clip(0, 2)
    away_y, away_x = (_sampled(grid, slope, nodes) for slope in np.gradient(grid.clearance_m, grid.resolution_m))
    shared = compact.places.grids[0].unflatten(1, (3, -1))
    shared[..., 0] = torch.from_numpy(np.column_stack([away_x * nearness, away_y * nearness, nearness]))


def lay_floor(compact: Compact, site: Site) -> None:
    """Give it the map on which it finds detours."""
    grid = site.grid
    cells = compact.floor.low + CELL_M * np.moveaxis(np.indices(compact.cost.shape), 0, -1)
    compact.clearance_m.copy_(torch.from_numpy(_sampled(grid, grid.clearance_m, cells)))
    compact.cost.copy_(torch.from_numpy(_sampled(grid, driving_cost(grid, site.robot), cells)))
    compact.ends.copy_(
        torch.tensor(np.stack([_sampled(grid, 1.0 * approach(g), cells) for g in site.goals.values()])) > 0.2
    )


def _sampled(grid: Grid, field: np.ndarray, xy: np.ndarray) -> np.ndarray:
    at = (xy - grid.origin) / grid.resolution_m - 0.5
    return ndimage.map_coordinates(field, [at[..., 1], at[..., 0]], order=1, mode="nearest")
