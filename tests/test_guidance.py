"""The guide, with the planner standing in for a network that knows the flat."""

import numpy as np
import pytest
from flat import flat, planner_as_network

from scan2nav.episodes.forks import forks
from scan2nav.episodes.routes import draw_episodes
from scan2nav.evaluation.metrics import ndtw, paced
from vln_common.planar import compose
from vln_policy.guidance import Guide, Progress
from vln_policy.language.interpreter import Interpreter

pytestmark = pytest.mark.xdist_group("language")
SITE = flat()
NETWORK = planner_as_network(SITE)


def drive(text, start, targets=SITE.targets, network=NETWORK, site=SITE):
    guide, progress = Guide(targets, network), Progress(Interpreter(site.building).itinerary(text))
    path = [np.array(start, float)]
    for _ in range(300):
        (plan,) = network([guide.label(progress, path[-1])], path[-1][None])
        while plan.stop and not progress.on_last_leg:
            (plan,) = network([guide.label(progress, path[-1], stopped=True)], path[-1][None])
        if plan.stop:
            return np.array(path)[:, :2]
        path.append(compose(path[-1], plan.waypoints[1]))
    raise AssertionError(f"{text!r} never ends")


def test_a_bare_name_leads_to_the_twin_that_is_nearest_to_drive_to():
    assert SITE.goals["chair by the wardrobe"].reached(drive("find a chair", (2, 6, 0))[-1])
    assert SITE.goals["chair in the kitchen"].reached(drive("find a chair", (4, 3, 0))[-1])


def test_the_side_decides_the_way_round_a_table():
    for side, south in (("left", False), ("right", True)):
        path = drive(f"Pass the table on your {side} and stop by the sofa", (3.8, 2.5, np.pi))
        assert (path[np.abs(path[:, 0] - 2.15).argmin(), 1] < 2.5) == south and SITE.goals["sofa"].reached(path[-1])


def test_visits_come_in_order():
    path = drive("Go to the fridge, then the bin, then the sofa", (3.5, 3, 0))
    firsts = [SITE.goals[label].reached(path).argmax() for label in ("refrigerator", "bin", "sofa")]
    assert 0 < firsts[0] < firsts[1] < firsts[2]


def test_of_two_routes_it_takes_the_one_described():
    pairs = forks(SITE, "train", draw_episodes(SITE, "train", 20, 0), 0)
    taken = []
    for described, other in [*pairs, *(pair[::-1] for pair in pairs)]:
        path = drive(described.instruction, described.start)
        assert SITE.goals[described.place].reached(path[-1])
        taken.append(ndtw(path, paced(described.route)) > ndtw(path, paced(other.route)))
    assert len(pairs) >= 4 and np.mean(taken) >= 0.85


def test_a_checkpoint_with_no_zones_goes_straight_to_the_goal():
    assert drive("Pass the bed and stop at the sofa", (3.5, 3.5, 0), targets={})[:, 1].max() < 5


def test_a_corrected_belief_corrects_the_choice():
    guide, progress = Guide(SITE.targets, NETWORK), Progress(Interpreter(SITE.building).itinerary("a chair"))
    labels = [guide.label(progress, np.array(pose)) for pose in ((2, 6, 0.0), (2, 5.8, 0.0), (6, 3, 0.0))]
    assert labels == ["chair by the wardrobe", "chair by the wardrobe", "chair in the kitchen"]
