"""Where VLN-CE's agent can stand in a scene, on every storey and stair. It stands in for Habitat's navmesh."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from scan_mapping.grid import Grid
from scan_mapping.worlds.caster import Caster

CELL_M = 0.05
RADIUS_M, HEIGHT_M, CLIMB_M = 0.1, 1.5, 0.25
RIM = [(RADIUS_M * np.cos(angle), RADIUS_M * np.sin(angle)) for angle in np.arange(8) * np.pi / 4]
BODY = [(0.0, 0.0, z, x, y, 0.0) for x, y in RIM for z in (CLIMB_M, 0.9)]
BODY += [(x, y, CLIMB_M, 0, 0, HEIGHT_M - CLIMB_M) for x, y in RIM]
"""A cage of segments, each a start and an offset: spokes, and then bars."""
LEAST_ISLAND_M2 = 1.0
FLATTENED = np.array([1.0, 1.0, 0.1])
"""Under this scale the next stair is near, and the next storey is not."""


class Surface:
    def __init__(self, caster: Caster, low: np.ndarray, high: np.ndarray) -> None:
        """Between two corners on the floor plan."""
        corners = np.array([low[:2], high[:2]]).clip(caster.low[:2], caster.high[:2])
        spots = np.concatenate([_standing(caster, row) for row in Grid.around(corners, CELL_M).centres])
        # Neighbours up to two cells away give 16 directions, so that a length is within 3% of the true one.
        a, b = KDTree(spots / (2.1 * CELL_M, 2.1 * CELL_M, CLIMB_M)).query_pairs(1, np.inf, output_type="ndarray").T
        graph = coo_array((np.linalg.norm(spots[a] - spots[b], axis=1), (a, b)), (len(spots),) * 2).tocsr()
        island = connected_components(graph, directed=False)[1]
        kept = np.bincount(island)[island] * CELL_M**2 >= LEAST_ISLAND_M2
        self.spots, self._graph = spots[kept], (graph + graph.T)[kept][:, kept]
        self._tree, self._flat_tree = KDTree(self.spots), KDTree(self.spots * FLATTENED)

    def nearest(self, positions: np.ndarray) -> np.ndarray:
        """The nearest place to stand."""
        return _within_cell(self.spots[self._tree.query(positions)[1]], positions)

    def distances_m(self, goal: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Along the floor; infinite where there is no way."""
        return dijkstra(self._graph, indices=self._tree.query(goal)[1])[self._tree.query(positions)[1]]

    def move(self, positions: np.ndarray, offsets: np.ndarray, slide: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Move positions (B, 3) by level offsets (B, 2), and say which met something. Those slide along it, or halt."""
        counts = 1 + np.linalg.norm(offsets, axis=1) // (CELL_M / 2)
        steps, touched = np.pad(offsets / counts[:, None], ((0, 0), (0, 1))), np.zeros(len(positions), bool)
        for step in range(int(counts.max())):
            wanted = positions + steps * (step < counts)[:, None]
            reached = _within_cell(self.spots[self._flat_tree.query(wanted * FLATTENED)[1]], wanted)
            ledge = np.abs(reached - positions)[:, 2] > CLIMB_M
            touched |= ledge | (np.abs(reached - wanted)[:, :2].max(1) > CELL_M / 5)
            positions = np.where((ledge | (touched & ~slide))[:, None], positions, reached)
        return positions, touched


def _standing(caster: Caster, xy: np.ndarray) -> np.ndarray:
    """(N, 3): the surfaces on these verticals that have room for the agent's body."""
    column, z = caster.layers(xy)
    order = np.lexsort((z, column))
    column, z = column[order], z[order]
    headroom = (np.diff(z, append=np.inf) >= HEIGHT_M) | (np.diff(column, append=len(xy)) != 0)
    spots = np.column_stack([xy[column], z])[headroom]
    return spots[~caster.blocked(np.pad(spots, ((0, 0), (0, 3)))[:, None] + BODY).any(1)] if len(spots) else spots


def _within_cell(spots: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return spots + (positions - spots).clip(-CELL_M / 2, CELL_M / 2) * (1, 1, 0)
