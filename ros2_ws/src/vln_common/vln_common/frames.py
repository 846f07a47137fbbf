"""A tree of coordinate frames over time, as TF describes it. It needs no ROS, so bags and nodes share it."""

import bisect
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from vln_common.messages import stamp_s


def rigid(row: np.ndarray) -> np.ndarray:
    """(..., 7) x, y, z, qx, qy, qz, qw -> (..., 4, 4)."""
    matrix = np.broadcast_to(np.eye(4), (*row.shape[:-1], 4, 4)).copy()
    matrix[..., :3, :3], matrix[..., :3, 3] = Rotation.from_quat(row[..., 3:]).as_matrix(), row[..., :3]
    return matrix


def as_row(pose: np.ndarray) -> np.ndarray:
    """The inverse of `rigid`."""
    return np.concatenate([pose[..., :3, 3], Rotation.from_matrix(pose[..., :3, :3]).as_quat()], -1)


def pose_row(position: Any, q: Any) -> np.ndarray:
    return np.array([position.x, position.y, position.z, q.x, q.y, q.z, q.w])


def fill_row(position: Any, q: Any, row: np.ndarray) -> None:
    """The inverse of `pose_row`."""
    position.x, position.y, position.z, q.x, q.y, q.z, q.w = map(float, row)


def is_pose(row: np.ndarray) -> bool:
    return bool(np.isfinite(row).all() and abs(np.linalg.norm(row[3:]) - 1) < 0.1)


def _between(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    """At a steady speed and rate of turn. SciPy's Slerp gives the same, too slowly for every lookup."""
    a, b = (row[3:] / np.linalg.norm(row[3:]) for row in (first, second))
    shares = np.array([1 - share, share])
    weights = shares * np.sinc(shares * np.arccos(min(1.0, abs(a @ b))) / np.pi)
    return np.append(shares @ (first[:3], second[:3]), weights @ (a, b * np.copysign(1, a @ b)))


class Trajectory:
    """Stamped poses, each x, y, z, qx, qy, qz, qw. They may come in any order; those that are no pose are left out."""

    def __init__(self) -> None:
        self.stamps: list[float] = []
        self.rows: list[np.ndarray] = []

    def add(self, stamp: float, row: np.ndarray) -> None:
        if np.isfinite(stamp) and is_pose(row):
            index = bisect.bisect(self.stamps, stamp)
            self.stamps.insert(index, stamp)
            self.rows.insert(index, row)

    def forget(self, before_s: float) -> None:
        count = max(0, min(bisect.bisect(self.stamps, before_s), len(self.stamps) - 1))
        del self.stamps[:count], self.rows[:count]

    def at(self, stamp: float, reach_s: float) -> np.ndarray | None:
        """The 4x4 pose, if one is known within `reach_s`. No gap over twice that is interpolated."""
        after = bisect.bisect(self.stamps, stamp)
        near = [i for i in (after - 1, after) if 0 <= i < len(self.stamps)]
        if len(near) == 2 and (self.rows[after - 1] == self.rows[after]).all() and reach_s > 0.2:
            return rigid(self.rows[after])  # A fixed link, repeated slowly.
        if len(near) == 2 and self.stamps[after] - self.stamps[after - 1] <= 2 * reach_s:
            share = (stamp - self.stamps[after - 1]) / (self.stamps[after] - self.stamps[after - 1])
            return rigid(_between(self.rows[after - 1], self.rows[after], share))
        nearest = min(near, key=lambda i: abs(self.stamps[i] - stamp), default=None)
        if nearest is None or abs(self.stamps[nearest] - stamp) > min(reach_s, max(0.02, reach_s / 5)):
            return None
        return rigid(self.rows[nearest])


class FrameTree:
    def __init__(self, keep_s: float = np.inf) -> None:
        self.parents: dict[str, str] = {}
        self.moving: dict[str, Trajectory] = {}
        """By child frame."""
        self._fixed: dict[str, np.ndarray] = {}
        self._keep_s = keep_s

    def add(self, parent: str, child: str, row: np.ndarray, stamp: float | None) -> None:
        """With no stamp, it holds for ever."""
        parent, child = parent.lstrip("/"), child.lstrip("/")
        if not is_pose(row) or child in self.ancestors(parent):
            return
        if self.parents.get(child) != parent:
            self.detach(child)
        self.parents[child] = parent
        if stamp is None:
            self._fixed[child] = rigid(row)
        else:
            trajectory = self.moving.setdefault(child, Trajectory())
            trajectory.add(stamp, row)
            trajectory.forget(stamp - self._keep_s)

    def add_message(self, message: Any, static: bool) -> None:
        """A tf2_msgs/TFMessage."""
        for edge in message.transforms:
            row = pose_row(edge.transform.translation, edge.transform.rotation)
            self.add(edge.header.frame_id, edge.child_frame_id, row, None if static else stamp_s(edge.header))

    def detach(self, child: str) -> None:
        for links in (self.parents, self.moving, self._fixed):
            links.pop(child, None)

    def history(self, child: str) -> tuple[np.ndarray, np.ndarray]:
        """The times (N,) and poses (N, 4, 4) of a frame in its parent."""
        if child in self._fixed:
            return np.zeros(1), self._fixed[child][None]
        return np.array(self.moving[child].stamps), rigid(np.array(self.moving[child].rows))

    def moves(self, child: str) -> bool:
        """ROS 1 repeats fixed links on /tf, so being there says nothing."""
        return child in self.moving and bool(np.ptp(self.moving[child].rows, axis=0).max() > 1e-6)

    def moves_within(self, frame: str, ancestor: str) -> bool:
        chain = self.ancestors(frame)
        return any(map(self.moves, chain[: chain.index(ancestor)]))

    def ancestors(self, frame: str) -> list[str]:
        """The frame, its parent, and so on to the root."""
        chain = [frame.lstrip("/")]
        while chain[-1] in self.parents:
            chain.append(self.parents[chain[-1]])
        return chain

    def lookup(self, target: str, source: str, stamp: float, reach_s: float) -> np.ndarray | None:
        """target_from_source, or None if the frames are not joined at that time."""
        chains = self.ancestors(target), self.ancestors(source)
        if chains[0][-1] != chains[1][-1]:
            return None
        poses = [np.eye(4), np.eye(4)]
        for side in (0, 1):
            for frame in chains[side]:
                if frame in chains[1 - side]:
                    break
                edge = self._fixed[frame] if frame in self._fixed else self.moving[frame].at(stamp, reach_s)
                if edge is None:
                    return None
                poses[side] = edge @ poses[side]
        return np.linalg.inv(poses[0]) @ poses[1]
