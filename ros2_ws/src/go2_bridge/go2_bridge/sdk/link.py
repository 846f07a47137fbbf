"""The process that talks to the robot: it sends what the bridge orders, and reports what the robot says."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from unitree_sdk2py.core.channel import ChannelSubscriber
from unitree_sdk2py.idl.unitree_go.msg.dds_ import LowState_, SportModeState_, WirelessController_

from go2_bridge.sdk.process import join, sport_client

ORDER_LIFE_S = 0.2
STICK = 0.08


class Link:
    """One thread makes every channel and every call: Cyclone's Python serialiser shares a buffer between threads."""

    def __init__(self) -> None:
        self._pipe, self._sending = join(), threading.Lock()
        self._sport = sport_client()
        self._remote = ChannelSubscriber("rt/wirelesscontroller", WirelessController_)
        self._remote.Init(self._on_remote, 10)
        for topic, kind, period_s, handle in (
            ("rt/sportmodestate", SportModeState_, 0.015, self._on_state),
            ("rt/lowstate", LowState_, 1.0, self._on_battery),
        ):
            subscriber = ChannelSubscriber(topic, kind)
            subscriber.Init()
            threading.Thread(target=_sample, args=(subscriber, kind, period_s, handle), daemon=True).start()

    def obey(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                call, ordered_s, *arguments = self._pipe.recv()
                # Orders pile up behind a call that blocked, and only a stop is still wanted then.
                if call == "StopMove" or time.monotonic() - ordered_s < ORDER_LIFE_S:
                    result = getattr(self._sport, call)(*arguments)
                    if call != "Move":
                        self._report(call, result[0] if isinstance(result, tuple) else result)

    def _on_state(self, state: Any) -> None:
        w, x, y, z = state.imu_state.quaternion
        row = [*state.position[:2], state.body_height, x, y, z, w]
        self._report("state", time.monotonic(), row, state.mode, state.error_code)

    def _on_battery(self, state: Any) -> None:
        self._report("battery", state.bms_state.soc / 100, state.power_v, state.bms_state.current / 1000)

    def _on_remote(self, remote: Any) -> None:
        if remote.keys or max(map(abs, (remote.lx, remote.ly, remote.rx, remote.ry))) > STICK:
            self._report("remote")

    def _report(self, *message: Any) -> None:
        with self._sending, suppress(OSError):
            self._pipe.send(message)


def _sample(subscriber: Any, kind: type, period_s: float, handle: Callable[[Any], None]) -> None:
    """The robot publishes at hundreds of hertz, which is too many to decode in Python."""
    while True:
        if isinstance(sample := subscriber.Read(0.01), kind):
            handle(sample)
            time.sleep(period_s)


if __name__ == "__main__":
    Link().obey()
    os._exit(0)  # The SDK's listeners crash an interpreter that is shutting down.
