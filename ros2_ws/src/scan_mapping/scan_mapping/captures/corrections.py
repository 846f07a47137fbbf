"""A camera's poses from TF. A late correction from `map` to `odom` is carried back to the frames before it."""

import numpy as np
from scipy.spatial.transform import Rotation

from vln_common.frames import FrameTree

REACH_S = 0.25
DRIFT = 0.02
"""The error that odometry is taken to gather for each metre, which says how far back a correction reaches."""
LEAP = 0.15
"""A correction of more than this for each metre so far is no drift: the robot was put on the map."""
TURN_M = 0.5
"""The distance that a radian of turning counts as."""
TRUSTED_M = 0.15
"""Beyond this, spreading a correction is too rough a guess, and loops are closed on the depth as well."""


def world_poses(tree: FrameTree, frame: str, stamps: list[float]) -> tuple[list[np.ndarray | None], bool, bool]:
    """A pose or None for each stamp, whether they are on a map, and whether they still drift."""
    chain = tree.ancestors(frame)
    root = next((link for link in chain[1:] if link.endswith("map")), chain[-1])
    odom = chain[chain.index(root) - 1]
    if not (odom.endswith("odom") and root.endswith("map")):
        return [tree.lookup(root, frame, stamp, REACH_S) for stamp in stamps], root.endswith("map"), "odom" in root
    local = [tree.lookup(odom, frame, stamp, REACH_S) for stamp in stamps]
    known = [i for i, pose in enumerate(local) if pose is not None]
    if not known:
        return local, True, True
    times, corrections = tree.history(odom)
    poses, largest_m = corrected(np.array(stamps)[known], np.array([local[i] for i in known]), times, corrections)
    by_index = dict(zip(known, poses, strict=True))
    return [by_index.get(i) for i in range(len(stamps))], True, not 0 < largest_m < TRUSTED_M


def corrected(
    stamps: np.ndarray, odom_from_camera: np.ndarray, times: np.ndarray, map_from_odom: np.ndarray
) -> tuple[np.ndarray, float]:
    """Poses on the map, and the largest correction in metres that was spread. Stamps and times are sorted."""
    steps = np.linalg.inv(odom_from_camera[:-1]) @ odom_from_camera[1:]
    turns = np.arccos(((np.trace(steps[:, :3, :3], axis1=1, axis2=2) - 1) / 2).clip(-1, 1))
    gone_m = np.append(0, np.cumsum(np.linalg.norm(steps[:, :3, 3], axis=1) + 0.2 * TURN_M * turns))
    poses = map_from_odom[(np.searchsorted(times, stamps, "right") - 1).clip(0)] @ odom_from_camera
    largest_m, last_m = 0.0, 0.0
    for k in np.flatnonzero(np.abs(np.diff(map_from_odom, axis=0)).max((1, 2), initial=0) > 1e-6) + 1:
        end = int(np.searchsorted(stamps, times[k]))
        if not end:
            continue
        jump, pivot = map_from_odom[k] @ np.linalg.inv(map_from_odom[k - 1]), poses[end - 1, :3, 3].copy()
        shift, turn = jump[:3, :3] @ pivot + jump[:3, 3] - pivot, Rotation.from_matrix(jump[:3, :3]).as_rotvec()
        size_m, here_m = np.linalg.norm(shift) + TURN_M * np.linalg.norm(turn), gone_m[end - 1]
        if size_m > LEAP * here_m + 0.1:
            poses[:end] = jump @ poses[:end]
        else:
            span_m = max(min(max(here_m - last_m, size_m / DRIFT), here_m), 1e-6)
            start = int(np.searchsorted(gone_m, here_m - span_m))
            share = (1 - (here_m - gone_m[start:end, None]) / span_m).clip(0, 1)
            # The heading's share turns each step of the path. What that leaves of the shift is shared out too.
            rotations = Rotation.from_rotvec(share * turn).as_matrix()
            moves = np.diff(poses[start:end, :3, 3], axis=0, prepend=poses[start : start + 1, :3, 3])
            path = poses[start, :3, 3] + np.cumsum((rotations @ moves[..., None])[..., 0], 0)
            poses[start:end, :3, :3] = rotations @ poses[start:end, :3, :3]
            poses[start:end, :3, 3] = path + share * (pivot + shift - path[-1])
            largest_m = max(largest_m, size_m)
        last_m = here_m
    return poses, float(largest_m)
