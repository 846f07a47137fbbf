"""Best-first search on a map: clearance-penalised A* routes, and costs to a goal from everywhere."""

import heapq
import math

import numpy as np
import skfmm
from numba import njit

from scan_mapping.grid import Grid

CLEARANCE_WEIGHT_M = 0.15
_EIGHT_WAYS = np.array([[[0, r, c] for r in (-1, 0, 1) for c in (-1, 0, 1) if r or c]])


def astar(grid: Grid, start: np.ndarray, goal: np.ndarray, least_clearance_m: float) -> np.ndarray | None:
    """(N, 2): the cheapest route from a point into the cells of the mask `goal`, or None if there is none.

    An edge costs its length x (1 + 0.15 m / clearance).
    """
    passable = grid.clearance_m >= least_clearance_m
    cost = np.where(passable, 1 + CLEARANCE_WEIGHT_M / np.maximum(grid.clearance_m, 1e-3), np.inf)[None]
    row, column = grid.cells(start)
    target = int(row) * grid.free.shape[1] + int(column)
    lengths = np.linalg.norm(_EIGHT_WAYS, axis=-1)
    # Searching from the goal's cells to the start gives the heuristic a single point to aim at.
    total, onward = search(cost, _EIGHT_WAYS, lengths, np.flatnonzero(goal & passable), target)
    if not np.isfinite(total.flat[target]):
        return None
    route = [target]
    while onward[route[-1]] >= 0:
        route.append(onward[route[-1]])
    return grid.centres.reshape(-1, 2)[route]


def geodesic_m(grid: Grid, goal: np.ndarray, least_clearance_m: float) -> np.ndarray:
    """The length of the shortest way from each cell into the mask `goal`; infinite where there is none."""
    closed = grid.clearance_m < least_clearance_m
    try:
        distance = skfmm.distance(np.ma.masked_array(np.where(goal, -1.0, 1.0), closed), dx=grid.resolution_m)
    except ValueError:  # The goal borders on no open cell.
        return np.where(goal & ~closed, 0.0, np.inf)
    return np.ma.filled(distance, np.inf).clip(0)


@njit(cache=True, nogil=True)
def search(
    cost: np.ndarray, moves: np.ndarray, lengths: np.ndarray, sources: np.ndarray, target: int
) -> tuple[np.ndarray, np.ndarray]:
    """A* from flat indices `sources` to `target` through a volume (layers, rows, columns); Dijkstra if `target` < 0.

    From layer l, `moves[l]` are the steps (layer, row, column), and layers wrap round. A step costs its length times
    the mean `cost`, at least 1, of its ends. Gives each state's total, and the flat index that it was reached from.
    """
    layers, rows, columns = cost.shape
    flat_cost = cost.ravel()
    total, parent = np.full(cost.size, np.inf), np.full(cost.size, -1, np.int32)
    done = np.zeros(cost.size, np.bool_)
    total[sources] = 0.0
    heap = [(0.0, np.int64(source)) for source in sources]
    heapq.heapify(heap)
    while heap:
        _, here = heapq.heappop(heap)
        if done[here]:
            continue
        done[here] = True
        if here == target:
            break
        layer, row, column = here // (rows * columns), here // columns % rows, here % columns
        for m in range(moves.shape[1]):
            r, c = row + moves[layer, m, 1], column + moves[layer, m, 2]
            if 0 <= r < rows and 0 <= c < columns:
                there = ((layer + moves[layer, m, 0]) % layers * rows + r) * columns + c
                reached = total[here] + lengths[layer, m] * (flat_cost[here] + flat_cost[there]) / 2
                if reached < total[there]:
                    total[there], parent[there] = reached, here
                    ahead = math.hypot(r - target // columns % rows, c - target % columns) if target >= 0 else 0.0
                    heapq.heappush(heap, (reached + ahead, there))
    return total.reshape(cost.shape), parent
