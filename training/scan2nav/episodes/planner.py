"""The planner that teaches: from any pose, the next eight waypoints towards a goal."""

import math
from dataclasses import replace

import numpy as np
from numba import njit, prange
from scipy import ndimage

from scan2nav.episodes.goals import Goal, drivable
from scan_mapping.search import cost_per_metre, geodesic_m
from vln_common.plan import STEP_M, STEP_RAD, WAYPOINTS
from vln_common.planar import compose, relative

AIM_M, STOP_M = 0.58, 0.8
"""It drives for the first distance and stops within the second, so that a pupil's small errors change nothing."""
LOOK_AHEAD_M = 0.4
FULL_SPEED_RAD, ON_THE_SPOT_RAD = 0.15, 0.55
MARGIN_M = 0.05


def approach(goal: Goal) -> np.ndarray:
    """The cells at which routes to a goal end. There are none if the robot cannot get near it."""
    open_floor = drivable(goal.grid, goal.robot)
    near, further = (goal.within(distance_m) & open_floor for distance_m in (AIM_M, STOP_M - 0.08))
    return near if near.any() else further


def standing_poses(goal: Goal) -> list[tuple[float, float, float]]:
    """For each object that the robot can get near: x, y and yaw with room to turn, facing it."""
    grid, poses = goal.grid, []
    for outline in goal.outlines:
        near = replace(goal, outlines=[outline]).within(STOP_M - 0.08) & drivable(grid, goal.robot)
        if near.any():
            spots = grid.centres[near]
            room_m = grid.clearance_m[near].clip(max=goal.robot.turning_radius_m + 0.2)
            spot = spots[(room_m - 0.1 * np.linalg.norm(spots - outline.mean(0), axis=1)).argmax()]
            dx, dy = outline.mean(0) - spot
            poses.append((round(float(spot[0]), 3), round(float(spot[1]), 3), round(math.atan2(dy, dx), 3)))
    return poses


class Planner:
    """It follows a field of costs to the goal, which is A*'s cost made steeper where the robot could not turn round."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        grid, radius_m = goal.grid, goal.robot.turning_radius_m
        tightness = ((radius_m + 0.25 - grid.clearance_m) / 0.2).clip(0)
        cost = geodesic_m(grid, approach(goal), 0.0, cost_per_metre(grid) + tightness**3)
        nearest = ndimage.distance_transform_edt(~np.isfinite(cost), return_distances=False, return_indices=True)
        down_y, down_x = np.gradient(-np.nan_to_num(cost[tuple(nearest)], posinf=0.0))
        size = np.hypot(down_x, down_y) + 1e-9
        self._fields = np.stack([down_x / size, down_y / size, grid.clearance_m]).astype(np.float32)
        self._stops = goal.within(STOP_M)

    def plan(self, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For poses (B, 3): waypoints (B, K, 3) relative to each, and whether to stop instead."""
        grid, robot = self.goal.grid, self.goal.robot
        local = poses - np.append(grid.origin, 0)
        paths = _paths(self._fields, grid.resolution_m, robot.length_m / 2, robot.width_m / 2, local)
        return relative(local[:, None], paths), self._stops[grid.cells(poses)]

    def advance(self, poses: np.ndarray, waypoint: np.ndarray) -> np.ndarray:
        """Where each pose's plan has led by its given waypoint."""
        return compose(poses, self.plan(poses)[0][np.arange(len(poses)), waypoint])


LOOK_ROUND = np.arange(1, WAYPOINTS + 1)[:, None] * np.array([0.0, 0.0, STEP_RAD])
"""What a robot that does not know where it is should do."""


@njit(cache=True, fastmath=True)
def _at(field: np.ndarray, cell_m: float, x: float, y: float) -> float:
    column = min(max(x / cell_m - 0.5, 0.0), field.shape[1] - 1.001)
    row = min(max(y / cell_m - 0.5, 0.0), field.shape[0] - 1.001)
    r, c = int(row), int(column)
    below = field[r, c] + (column - c) * (field[r, c + 1] - field[r, c])
    above = field[r + 1, c] + (column - c) * (field[r + 1, c + 1] - field[r + 1, c])
    return below + (row - r) * (above - below)


@njit(cache=True, fastmath=True)
def _room_m(clearance: np.ndarray, cell_m: float, length: float, width: float, x: float, y: float, yaw: float) -> float:
    """The least clearance round the footprint's edge, up to the margin. `length` and `width` are halves."""
    room = MARGIN_M
    if _at(clearance, cell_m, x, y) < math.hypot(length, width) + MARGIN_M:
        cos, sin = math.cos(yaw), math.sin(yaw)
        for i in range(-3, 4):
            for j in range(-1, 2, 1 if abs(i) == 3 else 2):
                along, across = length * i / 3, width * j
                room = min(room, _at(clearance, cell_m, x + cos * along - sin * across, y + sin * along + cos * across))
    return room


@njit(cache=True, fastmath=True, parallel=True)
def _paths(fields: np.ndarray, cell_m: float, half_length: float, half_width: float, poses: np.ndarray) -> np.ndarray:
    paths = np.empty((len(poses), WAYPOINTS, 3))
    for b in prange(len(poses)):
        x, y, yaw = poses[b]
        for k in range(WAYPOINTS):
            aim_x, aim_y = x, y
            for _ in range(6):
                dx, dy = _at(fields[0], cell_m, aim_x, aim_y), _at(fields[1], cell_m, aim_x, aim_y)
                size = max(math.hypot(dx, dy), 0.3) * 6 / LOOK_AHEAD_M
                aim_x, aim_y = aim_x + dx / size, aim_y + dy / size
            distance_m = math.hypot(aim_x - x, aim_y - y)
            if distance_m > 0.02:
                bearing = (math.atan2(aim_y - y, aim_x - x) - yaw + np.pi) % (2 * np.pi) - np.pi
                turn = min(max(bearing, -STEP_RAD), STEP_RAD)
                pace = min(max((ON_THE_SPOT_RAD - abs(bearing)) / (ON_THE_SPOT_RAD - FULL_SPEED_RAD), 0.0), 1.0)
                # The move that it wants, and then ways out of a tight spot: the first with enough room wins.
                best = (-np.inf, x, y, yaw)
                for ahead, spin in ((pace * min(STEP_M, distance_m), turn), (0.0, turn), (STEP_M / 2, turn / 3)):
                    to = x + ahead * math.cos(yaw + spin / 2), y + ahead * math.sin(yaw + spin / 2), yaw + spin
                    room = _room_m(fields[2], cell_m, half_length, half_width, *to)
                    if room > best[0] + 1e-6 and (ahead > 0 or abs(spin) > 0.05):
                        best = (room, to[0], to[1], to[2])
                    if best[0] >= MARGIN_M:
                        break
                _, x, y, yaw = best
            paths[b, k, 0], paths[b, k, 1], paths[b, k, 2] = x, y, yaw
    return paths
