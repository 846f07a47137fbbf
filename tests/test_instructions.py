import gzip
import json
import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from flat import flat
from hands import centres_in, wrong_hands

from scan2nav.episodes.checks import facts, fault, satisfying
from scan2nav.episodes.episode import Episode, write_episodes
from scan2nav.episodes.routes import draw_episodes
from scan2nav.episodes.stage import episodes_of
from scan2nav.episodes.wording import WORDS
from scan2nav.run import Run
from vln_common.errors import InputError
from vln_common.files import write_data

pytestmark = pytest.mark.xdist_group("language")
SITE = flat()
CORNERS = np.array([(3.5, 1.2), (3.3, 7.0), (7.0, 7.0), (7.6, 7.9)])
ROUTE = np.concatenate([np.linspace(a, b, 60) for a, b in pairwise(CORNERS)])
"""From the TV north past the table, right into the bedroom, and left to the bed."""
EPISODE = Episode("", "bed", np.append(ROUTE[0], np.pi), ROUTE, "route", author="a model")


@pytest.fixture(scope="module")
def episodes():
    return draw_episodes(SITE, "train", 150, 1)


def test_twins_are_told_apart_and_a_huddle_is_one_target():
    twins = {label: len(t.outlines) for label, t in SITE.targets.items() if t.name in ("table", "chair")}
    assert twins.pop("chair in the kitchen") == 2
    assert twins == {"chair by the wardrobe": 1, "table in the living room": 1, "table in the kitchen": 1}


def test_a_room_is_reached_only_within_it():
    reached = SITE.goals["kitchen"].reached(np.array([[5.4, 3], [8, 4], [4.7, 3], [7, 5.3]]))
    assert reached.tolist() == [True, True, False, False]


def test_each_start_has_all_three_types_in_varied_words_of_the_right_length(episodes):
    kinds = Counter(e.kind for e in episodes)
    assert len(episodes) == 450 and all(kinds[kind] >= 145 for kind in WORDS)
    assert len({tuple(e.start) for e in episodes[:150]}) == 150 and len({e.kind for e in episodes[:3]}) == 3
    assert len({e.instruction for e in episodes}) > 400
    assert np.mean([WORDS[e.kind][0] <= len(e.instruction.split()) <= WORDS[e.kind][1] for e in episodes]) > 0.93
    for episode in episodes:
        assert fault(episode, SITE) is None and all(
            SITE.goals[p].straight_m(episode.start) >= 2 for p in episode.places
        )
        assert episode.kind != "demand" or SITE.targets[episode.place].name not in episode.instruction.split()
    assert any(e.also for e in episodes if e.kind == "goal") and any(e.also for e in episodes if e.kind == "demand")


def test_an_independent_check_agrees_with_every_left_and_right_and_catches_a_mirror(episodes, tmp_path):
    write_episodes(tmp_path / "e.json.gz", [e for e in episodes if e.kind == "route"])
    records = json.loads(gzip.decompress((tmp_path / "e.json.gz").read_bytes()))["episodes"]
    counts, wrong = zip(*(wrong_hands(record, centres_in(SITE)) for record in records), strict=True)
    assert sum(counts) > 80 and not any(wrong)
    for said in (record["instruction"] for record in records):
        said["instruction_text"] = re.sub(
            "left|right", lambda m: "right" if m[0] == "left" else "left", said["instruction_text"]
        )
    assert sum(bool(wrong_hands(record, centres_in(SITE))[1]) for record in records) > 0.6 * np.count_nonzero(counts)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Turn right, pass the table on your left, turn right, enter the bedroom and stop at the bed.", None),
        ("Turn left and walk to the bed.", "does not set off"),
        ("Go straight ahead to the bed.", "does not set off"),
        ("Turn right, walk on, turn right, then turn right again to the bed.", "does not turn right"),
        ("Pass the table on your right and stop at the bed.", "not on the right"),
        ("Go through the bedroom, pass the table and stop at the bed.", "does not pass the table"),
        ("Pass the fridge and stop at the bed.", "does not pass the refrigerator"),
        ("Hug the left wall up to the bed.", "cannot be checked"),
        ("Walk past the table to the wardrobe.", "ends at the wardrobe"),
        ("Walk on and stop.", "no known place"),
    ],
)
def test_a_text_is_checked_against_its_turns_landmarks_and_goal(text, cause):
    found = fault(replace(EPISODE, instruction=text), SITE)
    assert cause in found if cause else found is None


def test_the_facts_and_the_places_that_satisfy():
    assert re.match("turn right; pass the table in the living room on your left; .*turn right; ", facts(EPISODE, SITE))
    asked = replace(EPISODE, instruction="Find a table.", place="table in the kitchen", kind="goal")
    assert satisfying(asked, SITE).also == ("table in the living room",)
    assert fault(replace(EPISODE, instruction="I want my bed.", kind="demand"), SITE) == "it names the goal"


def test_an_episode_of_format_1_allows_every_place_of_its_name(tmp_path):
    record = {"episode_id": 0, "trajectory_id": 0, "scene_id": "scene", "goals": [], "start_rotation": [0, 0, 0, 1]}
    record |= {"start_position": [3, 0, -7], "reference_path": [[3, 0, -7], [7.5, 0, -2.5]]}
    record |= {"instruction": {"instruction_text": "Find a table"}, "info": {"geodesic_distance": 7, "place": "table"}}
    run = Run(tmp_path)
    write_data(run.episodes["test"], {"format_version": 1, "episodes": [record]})
    (episode,) = episodes_of(run, "test", SITE)
    assert (episode.kind, episode.places) == ("goal", ("table in the kitchen", "table in the living room"))
    record["info"]["place"] = "piano"
    write_data(run.episodes["test"], {"format_version": 1, "episodes": [record]})
    with pytest.raises(InputError, match="piano, which is gone"):
        episodes_of(run, "test", SITE)
