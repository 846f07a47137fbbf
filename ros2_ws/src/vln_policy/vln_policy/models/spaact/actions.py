"""The four actions, by their numbers in VLN-CE."""

import numpy as np

from vln_common.plan import STEP_RAD, Plan

ACTIONS = ("STOP", "MOVE_FORWARD", "TURN_LEFT", "TURN_RIGHT")
STOP, FORWARD, LEFT, RIGHT = range(4)
FORWARD_M = 0.25


def motions(turn_rad: float = STEP_RAD) -> np.ndarray:
    """(actions, 3): where each leads."""
    return np.array([(0, 0, 0), (FORWARD_M, 0, 0), (0, 0, turn_rad), (0, 0, -turn_rad)])


def plan_of(action: int) -> Plan:
    return Plan(motions()[[action]], stop=bool(action == STOP), discrete=True)


def nearest_actions(steps: np.ndarray) -> np.ndarray:
    """For motions (N, 3), the action most like each."""
    return np.linalg.norm((steps[:, None] - motions()) / (FORWARD_M, FORWARD_M, STEP_RAD), axis=2).argmin(1)
