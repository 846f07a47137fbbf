"""Where the robot is: the pose on which the frames of the history agree, once odometry has carried them to now."""

import math

import numpy as np
from numba import njit

from vln_common.planar import compose, relative
from vln_policy.history import Seen

SPREAD_M, SPREAD_RAD = 0.2, 0.11
OUTLIER = 0.02
"""A frame's chance of being wrong altogether, which bounds what any one frame can veto."""
CANDIDATES_PER_FRAME = 4
RIVAL_M, RIVAL_RAD = 0.7, 0.45


def believe(frames: list[Seen], camera_ahead_m: float) -> np.ndarray:
    """The robot's x, y and yaw in the map, and the evidence (in nats) by which that beats the best rival."""
    hypotheses = np.stack([frame.features for frame in frames])
    cameras = compose(np.stack([frame.pose for frame in frames]), np.array([camera_ahead_m, 0.0, 0.0]))
    poses = compose(hypotheses[..., :3], relative(cameras, frames[-1].pose)[:, None])
    drift = frames[-1].drift - np.array([frame.drift for frame in frames])
    return _consensus(poses, np.ascontiguousarray(hypotheses[..., 3]), drift)


@njit(cache=True, fastmath=True)
def _support(poses: np.ndarray, chances: np.ndarray, drift: np.ndarray, at: np.ndarray) -> tuple[float, np.ndarray]:
    """The evidence for one pose, and the mean of the hypotheses that give it."""
    evidence, pull, total = 0.0, np.zeros(3), 1e-9
    for t in range(len(poses)):
        per_m2, per_rad2 = (SPREAD_M + drift[t]) ** -2, (SPREAD_RAD + drift[t]) ** -2
        mass = x = y = yaw = 0.0
        for k in range(poses.shape[1]):
            dx, dy, turn = poses[t, k, 0] - at[0], poses[t, k, 1] - at[1], poses[t, k, 2] - at[2]
            turn -= 2 * np.pi * np.rint(turn / (2 * np.pi))
            distance2 = (dx * dx + dy * dy) * per_m2 + turn * turn * per_rad2
            if distance2 < 12:
                weight = chances[t, k] * math.exp(-distance2 / 2)
                mass, x, y, yaw = mass + weight, x + weight * dx, y + weight * dy, yaw + weight * turn
        trust = per_m2 * SPREAD_M**2
        evidence += trust * math.log1p(mass / OUTLIER)
        share = trust / (mass + 0.2)
        pull[0], pull[1], pull[2] = pull[0] + share * x, pull[1] + share * y, pull[2] + share * yaw
        total += share * mass
    return evidence, at + pull / total


@njit(cache=True, fastmath=True)
def _consensus(poses: np.ndarray, chances: np.ndarray, drift: np.ndarray) -> np.ndarray:
    candidates = poses[:, :CANDIDATES_PER_FRAME].copy().reshape(-1, 3)
    evidence = np.array([_support(poses, chances, drift, candidate)[0] for candidate in candidates])
    best, lead = candidates[evidence.argmax()], 0.0
    for _ in range(4):
        lead, best = _support(poses, chances, drift, best)
    rival = 0.0
    for i, (x, y, yaw) in enumerate(candidates):
        if math.hypot(x - best[0], y - best[1]) > RIVAL_M or math.cos(yaw - best[2]) < math.cos(RIVAL_RAD):
            rival = max(rival, evidence[i])
    return np.array([best[0], best[1], best[2], lead - rival])
