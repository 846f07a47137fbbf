"""What one laser scan or point cloud says about the surroundings."""

import numpy as np

from vln_common.camera import transform
from vln_common.planar import relative
from vln_policy.control.shield.surroundings import DROP, FLOOR, SENSE_M, Surroundings

BINS = 180
SCAN_THICKNESS_M = 0.04


def integrate_beams(
    known: Surroundings,
    source: str,
    ends: np.ndarray,
    hit: np.ndarray,
    pose: np.ndarray,
    state: np.ndarray,
    now_s: float,
) -> None:
    """`ends` (N, 3) are in the sensor's frame, `pose` is odometry_from_sensor, and `state` the robot's."""
    robot, sensor, planar = known.robot, pose[:3, 3], not ends[:, 2].any()
    points = transform(pose, ends)
    on_body = np.abs(relative(state, points)[:, :2]) < (robot.length_m / 2, robot.width_m / 2)
    ends, hit, points = (a[~on_body.all(1)] for a in (ends, hit, points))
    window, centres = known.window(state, SENSE_M)

    old = transform(np.linalg.inv(pose), known.remembered(source))
    nearest_m = np.full(BINS * BINS, np.inf)
    np.minimum.at(nearest_m, _direction(ends, planar), np.linalg.norm(ends, axis=1))
    reached_m = nearest_m[_direction(old, planar)]
    cleared = np.isfinite(reached_m) & (reached_m > np.linalg.norm(old, axis=1) - 0.03)
    if planar:
        cleared &= np.abs(old[:, 2]) < SCAN_THICKNESS_M
    known.replace_points(source, cleared, points[hit], sensor)

    range_m = np.hypot(*(points[:, :2] - sensor[:2]).T)
    step_m, near = known.step_m(range_m), hit & (range_m < SENSE_M)
    known.ground[known.cells(points[near & (np.abs(points[:, 2]) <= step_m)])] = FLOOR
    below = points[hit & (points[:, 2] < -step_m)]
    crossings = sensor + (below - sensor) * sensor[2] / (sensor[2] - below[:, 2:])
    # Beams are sparse, so each marks a patch as wide as the least drop.
    rows, columns = known.cells(crossings[np.hypot(*(crossings[:, :2] - sensor[:2]).T) < SENSE_M])
    for up, across in np.ndindex(3, 3):
        known.ground[rows + up - 1, columns + across - 1] = DROP

    bearing, low = _bearing(points - sensor), (points[:, 2] < robot.body_height_m) | planar
    stops = low & (points[:, 2] > step_m)
    open_m = np.zeros(BINS)
    np.maximum.at(open_m, bearing[low], range_m[low])
    np.minimum.at(open_m, bearing[stops], range_m[stops])
    offsets = centres - sensor[:2]
    known.seen_s[window][np.hypot(offsets[..., 0], offsets[..., 1]) < open_m[_bearing(offsets)]] = now_s


def _bin(angle_rad: np.ndarray) -> np.ndarray:
    return np.rint(angle_rad * BINS / (2 * np.pi)).astype(int) % BINS


def _bearing(offsets: np.ndarray) -> np.ndarray:
    return _bin(np.arctan2(offsets[..., 1], offsets[..., 0]))


def _direction(points: np.ndarray, planar: bool) -> np.ndarray:
    return _bearing(points) + (0 if planar else BINS * _bin(np.arctan2(points[:, 2], np.hypot(*points[:, :2].T))))
