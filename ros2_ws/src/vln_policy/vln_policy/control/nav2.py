"""Hand paths or goals to Nav2, through nav2_simple_commander's BasicNavigator."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Literal

import numpy as np

from vln_common.freshness import Reason
from vln_policy.card import Card
from vln_policy.control.senses import Senses
from vln_policy.destinations import Leg, UnknownPlace

PATH_PERIOD_S = 0.4
ANSWER_S = 5.0
Kind = Literal["followPath", "goToPose"]


class Commander:
    """The navigator's calls wait with no time-out, so they run on a thread of their own. The newest order wins."""

    def __init__(self, navigator: Any) -> None:
        self._navigator = navigator
        self._order: tuple[Kind, Any] | None = None
        self._sent: object = None
        self._outcome: tuple[object, Reason] | None = None
        self._alive_s = time.monotonic()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def order(self, kind: Kind, message: Any) -> None:
        self._order = kind, message

    def cancel(self) -> None:
        self._order = None

    @property
    def behind(self) -> bool:
        """Whether the standing order has yet to be sent. One that replaced it would hide its refusal."""
        return self._order is not None and self._order is not self._sent

    def outcome(self) -> Reason | None:
        """How the standing order ended, if it has."""
        if time.monotonic() - self._alive_s > ANSWER_S:
            return Reason("NAV2_FAILED", "Nav2 stopped answering. Restart it, and then the policy node.")
        outcome = self._outcome
        return outcome[1] if outcome and outcome[0] is self._order else None

    def close(self) -> None:
        self._order = None
        self._closed.set()
        self._thread.join(1.0)

    def _serve(self) -> None:
        running = False
        while not self._closed.is_set() or running:
            self._alive_s, order = time.monotonic(), self._order
            if order is None and running:
                self._navigator.cancelTask()
                running = False
            elif order and order is not self._sent:
                refusal = self._send(*order)
                if refusal:
                    self._outcome = order, refusal
                self._sent, running = order, running or not refusal
            elif not running:
                self._closed.wait(0.02)
            elif self._navigator.isTaskComplete():
                result = self._navigator.getResult().name
                failure = Reason("NAV2_FAILED", f"Nav2's task ended as {result}. Its log says why.")
                running, self._outcome = False, (self._sent, Reason("NONE") if result == "SUCCEEDED" else failure)

    def _send(self, kind: Kind, message: Any) -> Reason | None:
        client = self._navigator.follow_path_client if kind == "followPath" else self._navigator.nav_to_pose_client
        if not client.wait_for_server(timeout_sec=2.0):
            return Reason("NAV2_FAILED", f"No Nav2 server answers {kind}. Start Nav2 in this namespace.")
        # Jazzy gives a bool, and Kilted a task or None.
        accepted = getattr(self._navigator, kind)(message)
        if accepted is None or accepted is False:
            return Reason("NAV2_FAILED", f"Nav2 rejected {kind}. Check that its servers are active.")
        return None


class Nav2Tracker:
    """The policy's paths, followed by Nav2's controller."""

    def __init__(self, commander: Commander, path_message: Callable[[np.ndarray], Any]) -> None:
        self._commander, self._message = commander, path_message
        self._waiting: np.ndarray | None = None
        self._sent_s = -np.inf

    def follow(self, path: np.ndarray) -> None:
        self._waiting = path

    def halt(self) -> None:
        self._waiting, self._sent_s = None, -np.inf
        self._commander.cancel()

    def steer(self, pose: np.ndarray, moving: np.ndarray, now_s: float) -> Reason | None:
        # The end of one path is not the end of the goal.
        if (outcome := self._commander.outcome()) and outcome.code != "NONE":
            return outcome
        if self._waiting is not None and now_s - self._sent_s >= PATH_PERIOD_S and not self._commander.behind:
            self._commander.order("followPath", self._message(self._waiting))
            self._waiting, self._sent_s = None, now_s
        return None


class PlacePilot:
    """Sends Nav2 to each place that the instruction visits, and to the nearest where several would do."""

    needs_camera = False

    def __init__(
        self,
        card: Card,
        itinerary: "Future[list[Leg]]",
        commander: Commander,
        locate: Callable[[], np.ndarray | None],
        pose_message: Callable[[np.ndarray], Any],
    ) -> None:
        self.decisions, self.under_way = 0, False
        self._card, self._itinerary, self._commander = card, itinerary, commander
        self._locate, self._message = locate, pose_message
        self._visits: list[Leg] = []

    def think(self, senses: Senses, now_s: float, paused: bool) -> Reason | None:
        if self.under_way or paused or not self._itinerary.done():
            return None
        if not self._card.approaches:
            return Reason("NAV2_FAILED", "This checkpoint holds no poses for its places. Use a policy from `adapt`.")
        if error := self._itinerary.exception():
            return Reason("UNKNOWN_PLACE" if isinstance(error, UnknownPlace) else "POLICY_FAILED", str(error))
        self._visits = self._visits or [leg for leg in self._itinerary.result() if not leg.passing]
        here = self._locate()
        if here is None:
            return Reason("NAV2_FAILED", "TF does not put the robot on the map. Localise it on the run's map first.")
        poses = np.array([pose for label in self._visits[0].labels for pose in self._card.approaches[label]])
        self._commander.order("goToPose", self._message(poses[np.linalg.norm(poses[:, :2] - here, axis=1).argmin()]))
        self.decisions, self.under_way = self.decisions + 1, True
        return None

    def steer(self, senses: Senses, now_s: float) -> Reason | None:
        outcome = self._commander.outcome()
        if outcome and outcome.code == "NONE" and len(self._visits) > 1:
            del self._visits[0]
            self.halt()
            return None
        return outcome

    def halt(self) -> None:
        self.under_way = False
        self._commander.cancel()
