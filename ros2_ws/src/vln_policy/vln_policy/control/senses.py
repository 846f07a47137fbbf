"""What the policy node hears: frames, odometry, and whether the shield and the base would let the robot drive."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from vln_common.freshness import Feed, Reason, Times
from vln_common.odometry import Track
from vln_common.planar import relative

STILL, SLOW = 0.02, 0.1
"""In metres or radians, and the same a second."""


@dataclass(frozen=True)
class Observation:
    image: Any
    info: Any
    stamp_s: float
    received_s: float


class Senses:
    def __init__(self) -> None:
        self.track = Track()
        self.observation: Observation | None = None
        self._camera = Feed("the camera", "NO_CAMERA")
        self._shield = Feed("the shield", "NO_SHIELD")
        self._base = Feed("the base", "BASE_FAULT")
        self._shield_says: Reason | None = None
        self._base_says: Reason | None = None
        self._checksum = -1
        self._repeated_at: np.ndarray | None = None

    def on_frame(self, image: Any, info: Any, times: Times) -> None:
        def use() -> None:
            if info is None:
                raise ValueError("no camera_info comes with it.")
            self._check_change(zlib.crc32(image.data))
            self.observation = Observation(image, info, times.stamp_s, times.now_s)

        self._camera.offer(times, use)

    def _check_change(self, checksum: int) -> None:
        """A hung driver may give one picture new stamps for ever. So does a simulator, but only at rest."""
        if checksum != self._checksum or not self.track:
            self._checksum, self._repeated_at = checksum, None
            return
        if self._repeated_at is None:
            self._repeated_at = self.track.pose
        moved, moving = relative(self._repeated_at, self.track.pose), self.track.velocity
        if np.abs(moved).max() > STILL or np.abs(moving).max() > SLOW:
            raise ValueError("its picture has stayed the same while the robot moved.")

    def on_shield(self, says: Reason | None, times: Times) -> None:
        self._shield_says = says
        self._shield.offer(times)

    def on_base(self, says: Reason | None, times: Times) -> None:
        self._base_says = says
        self._base.offer(times)

    def fault(self, now_s: float, camera: bool, drives: bool) -> Reason | None:
        """The cause before its effects: a killed shield stalls the camera that was sending to it, for one."""
        odometry, blind = self.track.feed.fault(now_s), self._camera.fault(now_s) if camera else None
        if not drives:
            return odometry or blind
        base = None if self._base.fault(now_s) else self._base_says  # Most bases give no status.
        return base or odometry or self._shield.fault(now_s) or blind or self._shield_says
