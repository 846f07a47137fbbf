"""Notice a robot that is getting nowhere."""

import numpy as np

from vln_common.freshness import Reason
from vln_common.planar import relative

CELL = np.array([0.3, 0.3, np.pi / 6])
STILL = np.array([0.06, 0.06, 0.12])
STALL_S, STALE_S = 6.0, 20.0


class Headway:
    """Headway is reaching a place or a heading that is new for this goal."""

    def __init__(self) -> None:
        self._visited: set[tuple[int, ...]] = set()
        self._rest: np.ndarray | None = None
        self._moved_s = self._new_s = 0.0
        self._turned_rad = 0.0

    def check(self, pose: np.ndarray, now_s: float) -> Reason | None:
        step = None if self._rest is None else relative(self._rest, pose)
        if step is None or (np.abs(step) > STILL).any():
            self._rest, self._moved_s = pose, now_s
            self._turned_rad += 0.0 if step is None else step[2]
            if (cell := tuple(np.floor(pose / CELL).astype(int))) not in self._visited:
                self._visited.add(cell)
                self._new_s, self._turned_rad = now_s, 0.0
        if now_s - self._moved_s > STALL_S:
            return Reason("STALLED", f"The robot has not moved for {STALL_S:g} s.")
        if abs(self._turned_rad) > 2 * np.pi or (now_s - self._new_s > STALE_S and abs(self._turned_rad) > np.pi):
            return Reason("SPINNING", "The robot keeps turning round. The policy may not know where it is.")
        if now_s - self._new_s > STALE_S:
            return Reason("OSCILLATING", f"The robot has gone to and fro for {STALE_S:g} s.")
        return None
