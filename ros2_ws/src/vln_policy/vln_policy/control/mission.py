"""One goal, from its instruction to the reason that it ended."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vln_common.messages import rgb_from_message
from vln_common.plan import Plan
from vln_policy.control.driver import Driver
from vln_policy.destinations import UnknownPlace

POLL_S = 0.01


class Steppable(Protocol):
    def reset(self, instruction: str) -> None: ...

    def step(self, rgb: np.ndarray, odom: np.ndarray) -> Plan: ...


@dataclass(frozen=True)
class Ending:
    code: str
    """The name of a constant in FollowInstruction's result."""
    message: str = ""


def pursue(
    policy: Steppable,
    driver: Driver,
    instruction: str,
    time_limit_s: float,
    interruption: Callable[[], Ending | None],
    report: Callable[[int, float], None],
) -> Ending:
    """Plan on each new frame until the goal ends. However it ends, the driver is left with no plan."""
    started_s, decisions, distance_m, last = time.monotonic(), 0, 0.0, None
    try:
        policy.reset(instruction)
        while (ending := interruption()) is None:
            now_s = time.monotonic()
            if lost := driver.lost_input(now_s, started_s):
                return Ending(f"NO_{lost.upper()}", f"Nothing new from the {lost}. Check its driver and topic.")
            if now_s - started_s > time_limit_s:
                return Ending("TIMEOUT", f"Not there after {time_limit_s:g} s.")
            observation = driver.take_observation(now_s)
            if observation is None:
                time.sleep(POLL_S)
                continue
            plan = policy.step(rgb_from_message(observation.image), observation.pose)
            if plan.stop:
                return Ending("NONE")
            driver.follow(plan, observation)
            distance_m += 0.0 if last is None else float(np.linalg.norm(observation.pose[:2] - last))
            decisions, last = decisions + 1, observation.pose[:2]
            report(decisions, distance_m)
        return ending
    except UnknownPlace as error:
        return Ending("UNKNOWN_PLACE", str(error))
    except (ValueError, RuntimeError) as error:
        return Ending("POLICY_FAILED", str(error))
    finally:
        driver.halt()
