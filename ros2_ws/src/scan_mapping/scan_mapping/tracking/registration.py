"""The motion between two views, and how well they fix each of its six directions.

A small motion is a turn and then a shift, applied on the left: target_from_source <- exp(motion) @ target_from_source.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from scan_mapping.tracking.views import View

DENSE_WEIGHT, FEATURE_WEIGHT = 40.0, 8.0
"""How many independent measurements a whole image, and all of its matches, count as. Sensor errors are correlated."""
BLIND = 0.004
"""A direction with less than this share of the best one's information is one that the surfaces slide along."""
kernel = njit(cache=True, fastmath=True, nogil=True)


class Fit(NamedTuple):
    target_from_source: np.ndarray
    information: np.ndarray
    overlap: float
    """The share of the source's points that the target has depth for."""
    agreement: float
    """Of the points that the target could see, the share that lie on its surfaces."""
    matches: int
    fixed: int
    """How many directions the surfaces alone fix."""

    @property
    def is_good(self) -> bool:
        return self.overlap > 0.15 and self.agreement > 0.85


def match(target: View, source: View) -> np.ndarray:
    """(M, 6): the positions of features that look alike, in the source and then in the target."""
    if min(len(target.descriptors), len(source.descriptors)) < 3:
        return np.zeros((0, 6))
    distances, nearest = cv2.batchDistance(
        source.descriptors, target.descriptors, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=2
    )
    kept = (distances[:, 0] < 64) & (distances[:, 0] < 0.9 * distances[:, 1])
    return np.hstack([source.landmarks[kept], target.landmarks[nearest[kept, 0]]])


def register(target: View, source: View, guess: np.ndarray, matches: np.ndarray, reach_m: float) -> Fit:
    """Point-to-plane ICP together with the matches, from a guess that is within about `reach_m`."""
    return Fit(*_register(source.samples, target.depth_m, target.normals, target.lens, matches, guess.copy(), reach_m))


@kernel
def _error_m(z: float) -> float:
    return 0.004 + 0.003 * z * z


@kernel
def _triad(points: np.ndarray) -> np.ndarray:
    x = points[1] - points[0]
    z = np.cross(x, points[2] - points[0])
    x, z = x / (np.sqrt((x * x).sum()) + 1e-9), z / (np.sqrt((z * z).sum()) + 1e-9)
    return np.stack((x, np.cross(z, x), z))


@kernel
def _moved(pose: np.ndarray, row: np.ndarray, shift: float) -> tuple[float, float, float]:
    return (
        pose[0, 0] * row[0] + pose[0, 1] * row[1] + pose[0, 2] * row[2] + shift * pose[0, 3],
        pose[1, 0] * row[0] + pose[1, 1] * row[1] + pose[1, 2] * row[2] + shift * pose[1, 3],
        pose[2, 0] * row[0] + pose[2, 1] * row[1] + pose[2, 2] * row[2] + shift * pose[2, 3],
    )


@kernel
def consensus(
    matches: np.ndarray, guess: np.ndarray, reach_m: float, reach_rad: float
) -> tuple[np.ndarray, np.ndarray]:
    """RANSAC: the motion within reach of the guess that most matches agree on, and those matches."""
    np.random.seed(0)  # noqa: NPY002
    best, kept, pose = guess.copy(), np.zeros(len(matches), np.bool_), np.eye(4)
    for trial in range(1500 if len(matches) >= 5 else 0):
        if trial * (kept.sum() / len(matches)) ** 3 > 12:
            break
        a, b, c = np.random.randint(0, len(matches), 3)  # noqa: NPY002
        alike = True
        for i, j in ((a, b), (b, c), (c, a)):
            here = there = 0.0
            for k in range(3):
                here, there = (
                    here + (matches[i, k] - matches[j, k]) ** 2,
                    there + (matches[i, k + 3] - matches[j, k + 3]) ** 2,
                )
            alike &= here > 0.08**2 and abs(np.sqrt(here) - np.sqrt(there)) < 0.03 + 0.03 * np.sqrt(here)
        if not alike:
            continue
        three = matches[np.array([a, b, c])]
        first, second = _triad(three[:, :3]), _triad(three[:, 3:])
        for r in range(3):
            pose[r, :3] = second[0, r] * first[0] + second[1, r] * first[1] + second[2, r] * first[2]
        pose[:3, 3] = three[:, 3:].sum(0) / 3 - np.array(_moved(pose, three[:, :3].sum(0) / 3, 0.0))
        turned = (pose[:3, :3] * guess[:3, :3]).sum() < 1 + 2 * np.cos(reach_rad)
        if turned or ((pose[:3, 3] - guess[:3, 3]) ** 2).sum() > reach_m**2:
            continue
        agree = np.zeros(len(matches), np.bool_)
        for i in range(len(matches)):
            x, y, z = _moved(pose, matches[i], 1.0)
            apart2 = (x - matches[i, 3]) ** 2 + (y - matches[i, 4]) ** 2 + (z - matches[i, 5]) ** 2
            agree[i] = apart2 < (0.02 + 2 * _error_m(z)) ** 2
        if agree.sum() > kept.sum():
            best, kept = pose.copy(), agree
    return best, matches[kept]


@kernel
def _add(system: np.ndarray, p: tuple, n: tuple, m: tuple, residual: float, weight: float) -> None:
    """One row of Gauss-Newton, for the point p against a plane whose normal was measured twice, as n and m."""
    a = (p[1] * n[2] - p[2] * n[1], p[2] * n[0] - p[0] * n[2], p[0] * n[1] - p[1] * n[0], n[0], n[1], n[2])
    b = (p[1] * m[2] - p[2] * m[1], p[2] * m[0] - p[0] * m[2], p[0] * m[1] - p[1] * m[0], m[0], m[1], m[2])
    for r in range(6):
        for c in range(6):
            system[r, c] += weight * a[r] * b[c]
        system[r, 6] -= weight * b[r] * residual


@kernel
def _dense(
    samples: np.ndarray, depth_m: np.ndarray, normals: np.ndarray, lens: np.ndarray, pose: np.ndarray, gate_m: float
) -> tuple[np.ndarray, float, float]:
    system, overlap, agreed, opposed = np.zeros((6, 7)), 0, 0, 0
    for sample in samples:
        p = _moved(pose, sample, 1.0)
        u, v = lens[0] * p[0] / max(p[2], 1e-3) + lens[2] + 0.5, lens[1] * p[1] / max(p[2], 1e-3) + lens[3] + 0.5
        if not (p[2] > 0.1 and 0 <= u < depth_m.shape[1] and 0 <= v < depth_m.shape[0]):
            continue
        row, column = int(v), int(u)
        n = (normals[row, column, 0] / 127, normals[row, column, 1] / 127, normals[row, column, 2] / 127)
        if n[0] == 0 and n[1] == 0 and n[2] == 0:
            continue
        z, m = depth_m[row, column], _moved(pose, sample[3:], 0.0)
        x, y = (column - lens[2]) / lens[0] * z, (row - lens[3]) / lens[1] * z
        residual, error_m = n[0] * (p[0] - x) + n[1] * (p[1] - y) + n[2] * (p[2] - z), _error_m(max(z, sample[2]))
        overlap += 1
        agreed += abs(residual) < 0.01 + 2.5 * error_m
        # A point behind the target's surface may only be hidden. One in front of it, or just behind, is wrong.
        opposed += abs(residual) >= 0.01 + 2.5 * error_m and residual < 0.15
        if abs(residual) < gate_m + 2.5 * error_m and n[0] * m[0] + n[1] * m[1] + n[2] * m[2] > 0.75:
            scale_m = max(2 * error_m, gate_m / 2)
            _add(system, p, n, m, residual, DENSE_WEIGHT / len(samples) / error_m**2 / (1 + (residual / scale_m) ** 2))
    return system, overlap / max(len(samples), 1), agreed / max(agreed + opposed, overlap / 2, 1)


@kernel
def _register(
    samples: np.ndarray,
    depth_m: np.ndarray,
    normals: np.ndarray,
    lens: np.ndarray,
    matches: np.ndarray,
    pose: np.ndarray,
    reach_m: float,
) -> tuple[np.ndarray, np.ndarray, float, float, int, int]:
    gate_m, information = reach_m, np.zeros((6, 6))
    overlap = agreement = 0.0
    fixed = 0
    for _ in range(16):
        system, overlap, agreement = _dense(samples[:: 1 + 2 * (gate_m > 0.06)], depth_m, normals, lens, pose, gate_m)
        # Noise in one view's normals would seem to fix a slide along a wall. It cancels in the product of two views'.
        values, vectors = np.linalg.eigh((system[:, :6] + system[:, :6].T) / 2)
        sure = values > max(BLIND * values[-1], 1e-6)
        fixed, sparse = sure.sum(), np.zeros((6, 7))
        for row in matches:
            p = _moved(pose, row, 1.0)
            error_m = 2 * _error_m(p[2])
            apart2 = (p[0] - row[3]) ** 2 + (p[1] - row[4]) ** 2 + (p[2] - row[5]) ** 2
            weight = (
                min(1.0, FEATURE_WEIGHT / len(matches)) / error_m**2 / (1 + apart2 / (2 * error_m + gate_m / 4) ** 2)
            )
            for k, axis in enumerate(((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))):
                _add(sparse, p, axis, axis, p[k] - row[3 + k], weight)
        information = (vectors * (values * sure)) @ vectors.T + sparse[:, :6]
        pull = (vectors * sure) @ vectors.T @ system[:, 6].copy() + sparse[:, 6]
        step = np.linalg.solve(information + (1e-4 * values[-1] + 1.0) * np.eye(6), pull)
        half = np.array([[0, -step[2], step[1]], [step[2], 0, -step[0]], [-step[1], step[0], 0]]) / 2
        update = np.eye(4)
        update[:3, :3] += 2 * (half + half @ half) / (1 + (step[:3] ** 2).sum() / 4)
        update[:3, 3] = step[3:]
        pose = update @ pose
        if gate_m <= 0.02 and np.abs(step).max() < 3e-4:
            break
        gate_m = max(0.02, 0.65 * gate_m)
    return pose, information, overlap, agreement, len(matches), fixed
