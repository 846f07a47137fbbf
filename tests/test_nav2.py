"""The Nav2 modes, against a mock of the calls that they make on BasicNavigator."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from stand_in.stage import wait_for

import vln_policy
from scan2nav.episodes.stage import site_of
from scan2nav.run import Run
from scan_mapping.worlds.motion import touches
from vln_common.robot import Robot
from vln_policy.card import Card
from vln_policy.control import nav2
from vln_policy.control.nav2 import Commander, Nav2Tracker, PlacePilot
from vln_policy.language.building import Building
from vln_policy.language.interpreter import Interpreter

APPROACHES = {"sofa": [(0, 0, 1), (5, 0, 2)], "bed": [(9, 9, 0)], "tv": [(1, 1, 0)]}
CARD = Card(robot=Robot(), places={"sofa": ["couch"], "bed": [], "tv": []}, approaches=APPROACHES)


class Navigator:
    def __init__(self, served=True, answer=True):
        self.calls, self.result, self._answer = [], None, answer
        self.follow_path_client = self.nav_to_pose_client = SimpleNamespace(wait_for_server=lambda timeout_sec: served)

    def goToPose(self, message):
        self.calls.append(message)
        return time.sleep(1) if self._answer == "never" else self._answer

    followPath = goToPose

    def cancelTask(self):
        self.calls.append("cancel")

    def isTaskComplete(self):
        return time.sleep(0.005) or bool(self.result)

    def getResult(self):
        return SimpleNamespace(name=self.result)


def pilot(navigator, instruction="to the couch", here=(4, 1)):
    itinerary = ThreadPoolExecutor(1).submit(Interpreter(Building(CARD.places, {})).itinerary, instruction)
    itinerary.exception()
    return PlacePilot(CARD, itinerary, Commander(navigator), lambda: here, tuple)


@pytest.mark.parametrize(("result", "code"), [("SUCCEEDED", "NONE"), ("FAILED", "NAV2_FAILED")])
@pytest.mark.parametrize("answer", [True, object()], ids=["jazzy", "kilted"])
def test_an_instruction_sends_nav2_to_the_nearest_of_its_places(answer, result, code):
    navigator = Navigator(answer=answer)
    driver = pilot(navigator)
    assert driver.think(None, 0, False) is None and wait_for(lambda: navigator.calls) == [(5, 0, 2)]
    assert driver.steer(None, 0) is None
    navigator.result = result
    assert wait_for(lambda: driver.steer(None, 0)).code == code


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"served": False}, "No Nav2"),
        ({"answer": False}, "rejected"),
        ({"answer": None}, "rejected"),
        ({"answer": "never"}, "stopped answering"),
    ],
)
def test_a_missing_refusing_or_hung_nav2_ends_the_goal(monkeypatch, options, cause):
    monkeypatch.setattr(nav2, "ANSWER_S", 0.3 if cause == "stopped answering" else 60)
    driver = pilot(Navigator(**options))
    driver.think(None, 0, False)
    assert cause in wait_for(lambda: driver.steer(None, 0)).message


def test_nav2_visits_places_in_order_and_chooses_its_own_way():
    navigator = Navigator()
    navigator.result = "SUCCEEDED"
    driver = pilot(navigator, "Go to the bed, then past the TV to the sofa")
    assert wait_for(lambda: driver.think(None, 0, False) or driver.steer(None, 0)).code == "NONE"
    assert navigator.calls == [(9, 9, 0), (5, 0, 2)]


def test_nothing_is_sent_for_an_unknown_place_or_an_unlocalised_robot():
    navigator = Navigator()
    assert pilot(navigator, "the garage").think(None, 0, False).code == "UNKNOWN_PLACE"
    assert "Localise" in pilot(navigator, here=None).think(None, 0, False).message and not navigator.calls


def test_paths_go_to_the_controller_at_a_bounded_rate_and_a_halt_cancels():
    navigator = Navigator()
    tracker = Nav2Tracker(Commander(navigator), int)
    for step in range(10):
        tracker.follow(step)
        assert tracker.steer(None, None, step / 8) is None
        wait_for(lambda step=step: len(navigator.calls) == 1 + step // 4)
        time.sleep(0.02)
    tracker.halt()
    assert wait_for(lambda: navigator.calls[3:] and navigator.calls) == [0, 4, 8, "cancel"]


def test_a_checkpoint_has_a_free_pose_within_reach_of_each_place(demo):
    card, site = vln_policy.load(demo[0]).card, site_of(Run(demo[0]))
    assert card.approaches.keys() == card.targets.keys()
    for name, poses in card.approaches.items():
        assert (
            site.goals[name].reached(np.array(poses)).all()
            and not touches(site.grid, card.robot, np.array(poses)).any()
        )
