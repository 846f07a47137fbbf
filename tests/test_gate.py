from unittest.mock import MagicMock

import numpy as np
import pytest

from go2_bridge import bridge
from go2_bridge.gate import Gate


class Driver:
    def __init__(self):
        self.gate, self.now_s, self.x = Gate(0.6, 1.0), 0.0, 0.0
        self.drive(None, 0.4)

    def drive(self, speed, seconds=0.1, healthy=True, mode=1, state=0, obeys=True):
        """Gives the last speed that the gate let through."""
        for _ in range(round(seconds / 0.02)):
            self.now_s += 0.02
            if speed is not None:
                self.gate.on_command(np.array([speed, 0, 0.0]), self.now_s)
            self.gate.on_state(np.array([self.x, 0, 0]), mode, state)
            sent = self.gate.step(self.now_s, healthy)[0]
            self.x += 0.02 * sent * obeys
        return sent


def test_a_command_is_limited_and_lapses():
    driver = Driver()
    assert (driver.drive(5.0), driver.drive(None, 0.2), driver.drive(None, 0.14)) == (0.6, 0.6, 0)


@pytest.mark.parametrize("cause", ["stop", "remote", "fault", "lying", "locked", "held up"])
@pytest.mark.parametrize("neutral", [0.0, None])
def test_after_any_fault_a_running_command_stays_out_until_it_has_been_zero_or_silent(cause, neutral):
    driver = Driver()
    gate = driver.gate
    assert driver.drive(0.3) == 0.3
    if cause in ("stop", "remote"):
        gate.emergency_stop() if cause == "stop" else gate.on_remote(driver.now_s)
        assert (gate.rearm(driver.now_s) if cause == "remote" else "held") and driver.drive(0.0, 1) == driver.drive(
            0.3
        ) == 0
        assert gate.fault(driver.now_s).code == "EMERGENCY_STOP" and gate.rearm(driver.now_s) is None
    elif cause == "held up":
        driver.now_s += 2
    else:
        assert (
            driver.drive(0.3, healthy=cause != "fault", mode=5 * (cause == "lying"), state=1002 * (cause == "locked"))
            == 0
        )
    assert driver.drive(0.3, 3) == 0
    driver.drive(neutral, 0.4)
    assert driver.drive(0.3) == 0.3


def test_a_new_firmwares_state_is_no_fault_but_an_ignored_command_is():
    driver = Driver()
    assert driver.drive(0.3, 5, state=100) == 0.3
    assert driver.drive(0.3, 2, obeys=False) == 0 and "did not move" in driver.gate.fault(driver.now_s).message


def test_a_stale_state_does_not_fail_a_change_of_posture(monkeypatch):
    monkeypatch.setattr(bridge, "SdkProcess", lambda *_: MagicMock())
    robot = bridge.Bridge("lo", 0, Gate(0.6, 1.0), 0.0)
    robot._answer = answer = MagicMock()
    robot._link.received.return_value = [("state", 9.0, [0, 0, 0, 0, 0, 0, 1], 1, 0)]
    assert robot.receive(10.0) is None and not answer.called
