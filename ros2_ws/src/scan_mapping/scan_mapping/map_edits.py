"""A user's edits to the map: the cells in which map.pgm differs from scanned.pgm. They outlive a remaking of it."""

from dataclasses import replace

import numpy as np

from scan_mapping.grid import Grid
from scan_mapping.nav2_map import read_map, write_map
from scan_mapping.scene import Scene
from vln_common.files import Versioned, read_data, write_data

JOURNAL = "edits.json"
"""It exists only while the two maps are being rewritten, when their difference means nothing."""


class Edits(Versioned):
    cells: list[tuple[float, float, bool, bool]]
    """x, y, whether free, and whether occupied."""


def find_edits(scene: Scene) -> Edits | None:
    """None if they cannot be told: the map was not written here, or has been moved or resized."""
    if (scene.folder / JOURNAL).is_file():
        return read_data(scene.folder / JOURNAL, Edits)
    if not all(path.is_file() for path in scene.map_paths):
        return None if scene.map_paths[1].is_file() else Edits(cells=[])
    if not scene.scanned_path.is_file():
        return None
    own, scanned = read_map(scene.map_paths[0]), read_map(scene.scanned_path)
    if not np.array_equal(own.centres, scanned.centres):
        return None
    changed = (own.free != scanned.free) | (own.occupied != scanned.occupied)
    return Edits(cells=np.dstack([own.centres.round(4), own.free, own.occupied])[changed].tolist())


def rewrite_map(scene: Scene, grid: Grid, edits: Edits) -> None:
    write_data(scene.folder / JOURNAL, edits)
    cells = np.array(edits.cells, float).reshape(-1, 4)
    edited = replace(grid, free=grid.free.copy(), occupied=grid.occupied.copy())
    edited.free[grid.cells(cells)], edited.occupied[grid.cells(cells)] = cells[:, 2], cells[:, 3]
    write_map(scene.scanned_path, grid)
    write_map(scene.map_paths[0], edited)
    (scene.folder / JOURNAL).unlink()
