"""Ways through a map: clearance-penalised A* routes, and distances to a goal from everywhere."""

import heapq
import math

import numpy as np
import skfmm
from numba import njit

from scan_mapping.grid import Grid

CLEARANCE_WEIGHT_M = 0.15


def cost_per_metre(grid: Grid) -> np.ndarray:
    return 1 + CLEARANCE_WEIGHT_M / np.maximum(grid.clearance_m, 1e-3)


def astar(grid: Grid, start: np.ndarray, goal: np.ndarray, least_clearance_m: float) -> np.ndarray | None:
    """(N, 2): the cheapest route from a point into the cells of the mask `goal`, or None if there is none."""
    passable = grid.clearance_m >= least_clearance_m
    row, column = map(int, grid.cells(start))
    route = _astar(np.where(passable, cost_per_metre(grid), np.inf), np.flatnonzero(goal & passable), row, column)
    return grid.centres.reshape(-1, 2)[route] if len(route) else None


def geodesic_m(grid: Grid, goal: np.ndarray, least_clearance_m: float, cost: np.ndarray | float = 1.0) -> np.ndarray:
    """The least length, weighted by `cost`, of a way from each cell into the mask `goal`; infinite if there is none."""
    closed = grid.clearance_m < least_clearance_m
    front = np.ma.masked_array(np.where(goal, -1.0, 1.0), closed)
    try:
        total = np.ma.filled(skfmm.travel_time(front, np.ones(goal.shape) / cost, grid.resolution_m), np.inf)
    except ValueError:  # The goal borders on no open cell.
        total = np.full(goal.shape, np.inf)
    return np.where(goal & ~closed, 0.0, total)


@njit(cache=True)
def _astar(cost: np.ndarray, sources: np.ndarray, target_row: int, target_column: int) -> np.ndarray:
    """Flat indices from the target to a source. Searching from the many sources gives the heuristic one point."""
    rows, columns = cost.shape
    target = target_row * columns + target_column
    total, onward, done = np.full(cost.size, np.inf), np.full(cost.size, -1), np.zeros(cost.size, np.bool_)
    total[sources] = 0.0
    heap = [(0.0, source) for source in sources]
    heapq.heapify(heap)
    while heap and not done[target]:
        _, here = heapq.heappop(heap)
        if done[here]:
            continue
        done[here] = True
        row, column = divmod(here, columns)
        for r in range(max(row - 1, 0), min(row + 2, rows)):
            for c in range(max(column - 1, 0), min(column + 2, columns)):
                there = r * columns + c
                reached = total[here] + math.hypot(r - row, c - column) * (cost[row, column] + cost[r, c]) / 2
                if reached < total[there]:
                    total[there], onward[there] = reached, here
                    heapq.heappush(heap, (reached + math.hypot(r - target_row, c - target_column), there))
    route = [target] * int(done[target])
    while route and onward[route[-1]] >= 0:
        route.append(onward[route[-1]])
    return np.array(route)
