import gzip
import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from helpers import shared

from scan2nav.cli.evaluation import score
from scan2nav.evaluation.vlnce.dataset import read_tasks
from scan2nav.evaluation.vlnce.driving import run_tasks
from scan2nav.evaluation.vlnce.scoring import summary
from scan2nav.evaluation.vlnce.surface import Surface
from scan2nav.evaluation.vlnce.trajectories import read_trajectories
from scan_mapping.worlds.caster import Caster
from scan_mapping.worlds.glb import WORLD_FROM_GLTF, load_glb
from scan_mapping.worlds.shading import UNLIT
from vln_common.camera import camera_pose
from vln_common.errors import InputError
from vln_common.plan import Plan
from vln_common.robot import Robot

AHEAD = [[0, 0, -z / 4] for z in range(25)]
"""Six metres the way that a rotation of zero faces."""


def episode(number, **changes):
    return {
        "episode_id": number,
        "scene_id": "mp3d/home/home.glb",
        "start_position": [0, 0, 0],
        "start_rotation": [0, 0, 0, 1],
        "info": {"geodesic_distance": 6.0},
        "goals": [{"position": AHEAD[-1], "radius": 3.0}],
        "instruction": {"instruction_text": "Walk on. "},
    } | changes


def dataset(folder, episodes, locations=AHEAD, actions=(1,) * 24 + (0,)):
    reference = {str(e["episode_id"]): {"locations": locations, "actions": actions} for e in episodes}
    for name, content in (("val", {"episodes": episodes}), ("val_gt", reference)):
        (folder / f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(content).encode()))
    return folder / "val.json.gz"


def test_replaying_r2r_ends_where_its_reference_does():
    errors_m = np.array([task.replay_error_m() for task in read_tasks(shared("r2r_ce/val_unseen.json.gz"))])
    assert (len(errors_m), (errors_m < 0.01).sum()) == (1839, 1077) and np.percentile(errors_m, 90) < 0.08


def test_scores_on_worked_cases(tmp_path, capsys):
    drives = {
        "0": AHEAD,
        "1": AHEAD[:13],  # Exactly 3 m short, which is not under 3 m.
        "2": [{"position": p, "heading": 0, "stop": False} for p in AHEAD],
        "3": [*AHEAD, AHEAD[16]],  # 8 m driven, and 2 m back from the goal.
        "4": {"path": [{"position": p, "distance_to_goal": 7, "collision": True} for p in AHEAD[1:]]},  # Walled off.
    }
    (tmp_path / "drives.json").write_text(json.dumps(drives), encoding="utf-8-sig")
    score(dataset(tmp_path, [episode(i) for i in range(6)]), tmp_path / "drives.json", as_json=True)
    found = json.loads(capsys.readouterr().out)
    # The way back is cheapest matched to the reference's last point, as it must be: 2 m.
    warps = [0, sum(range(13)) / 4, 0, 2, 0]
    expected = {"episodes": 5, "missing": 1, "measured_straight": 4, "sr": 0.4, "os": 0.6, "collision_rate": 0.2}
    expected |= {"spl": (1 + 6 / 8) / 5, "ne_m": (3 + 2 + 7) / 5, "ndtw": sum(math.exp(-w / 75) for w in warps) / 5}
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=6e-4)


def test_rxr_turns_30_degrees_and_is_scored_by_instruction_id(tmp_path):
    said = {"instruction_text": "बाएँ मुड़ें", "instruction_id": "77", "language": "hi-IN", "timed_instruction": []}
    left = [[-x / 4, 0, 0] for x in range(5)]
    rxr = episode("1", instruction=said, goals=[{"position": left[-1]}], info=None)
    (task,) = read_tasks(dataset(tmp_path, [rxr], left, [2, 4, 2, 2, 1, 1, 5, 1, 1, 0]))
    assert task.replay_error_m() < 1e-9
    (tmp_path / "drives.jsonl").write_text(f"\n{json.dumps({'instruction_id': 77, 'path': left})}\r\n", "utf-8-sig")
    assert summary(read_trajectories(tmp_path / "drives.jsonl", [task]), [task])["by_type"]["hi-IN"]["spl"] == 1


def test_files_that_do_not_belong_together_are_refused(tmp_path):
    for change, cause in (({"start_rotation": [0, 1, 0, 0]}, "headings"), ({"start_position": [5, 0, 0]}, "no path")):
        with pytest.raises(InputError, match=f"{cause}.*same split and version"):
            read_tasks(dataset(tmp_path, [episode(1, **change)]))
    tasks = read_tasks(dataset(tmp_path, [episode(1)]))
    cases = [({"2": AHEAD}, "no id 2"), ({"1": AHEAD[::-1]}, "own frame"), ({}, "no traj"), ({"1": []}, "at least 1")]
    for drives, cause in [*cases, ({"1": [[0, math.nan, 0]]}, "position")]:
        (tmp_path / "drives.json").write_text(json.dumps(drives))
        with pytest.raises(InputError, match=cause):
            read_trajectories(tmp_path / "drives.json", tasks)


def test_the_agent_climbs_stairs_and_distances_go_by_them(tmp_path):
    """An upper floor over the first 2 m of a 7 x 2 m hall, reached by stairs along one side. A table stands below."""
    boxes = [[(0, 0, -0.1), (7, 2, 0)], [(0, 0, 2.3), (2, 2, 2.4)], [(3, 1.5, 0.6), (4, 2, 0.7)]]
    boxes += [[(2 + 0.25 * i, 0, 0), (2.25 + 0.25 * i, 1, 2.4 - 0.16 * (i + 1))] for i in range(14)]
    trimesh.Scene([trimesh.creation.box(bounds=box) for box in boxes]).export(tmp_path / "hall.glb")
    surface = Surface(Caster(load_glb(tmp_path / "hall.glb", np.eye(4))), np.zeros(2), np.full(2, 9))
    below, above = np.array([1, 0.5, 0]), np.array([1, 0.5, 2.4])
    assert 9 < surface.distances_m(above, below[None])[0] < 12
    starts, ways = (
        np.array([[6, 0.5, 0], [5, 1.8, 0], [1, 0.2, 0], [1, 0.2, 0]]),
        [(-5, 0), (-3, 0), (1.5, 0.6), (1.5, 0.6)],
    )
    ends, touched = surface.move(starts, np.array(ways), np.array([True, False, True, False]))
    np.testing.assert_allclose(ends, [above, (4.1, 1.8, 0), (1.9, 0.8, 0), (1.9, 0.56, 0)], atol=0.06)
    assert touched.tolist() == [False, True, True, True]


def test_a_policy_drives_in_a_house_that_is_written_as_matterports_are(house, tmp_path):
    scene, spot = trimesh.load_scene(house.path), house.grid.centres.reshape(-1, 2)[house.grid.clearance_m.argmax()]
    (tmp_path / "mp3d/home").mkdir(parents=True)
    scene.apply_transform(WORLD_FROM_GLTF).apply_translation((0, 0, 3)).export(tmp_path / "mp3d/home/home.glb")
    west = [[spot[0] - x / 4, 3.1, -spot[1]] for x in range(4)]
    own = {"start_position": west[0], "start_rotation": [0, 0.5**0.5, 0, 0.5**0.5], "info": None}
    own |= {"goals": [{"position": west[-1], "radius": 0.2}]}
    episodes = [episode(n, instruction={"instruction_text": str(n)}, **own) for n in (3, 1)]
    tasks, frames = read_tasks(dataset(tmp_path, episodes, west, [1, 1, 1, 0])), []

    def step_many(states, rgb, odom):
        frames.append(rgb[0])
        return [Plan(np.outer(range(1, 9), (0.125 * (on := next(s, 0)), 0, 0)), not on) for s in states]

    policy = SimpleNamespace(
        config=SimpleNamespace(robot=Robot()),
        model=SimpleNamespace(backbone=SimpleNamespace(frame_width_px=64)),
        begin=lambda text: iter([1] * int(text)),
        step_many=step_many,
    )
    driven = run_tasks(policy, tasks, tmp_path, tmp_path / "out.json", 8)
    eye = camera_pose(np.append(spot, 0.4)[None], np.array([np.pi]))
    assert (frames[0] == Caster(house.mesh).render(Robot().camera.resized(64), eye, UNLIT).rgb[0]).mean() > 0.98
    found = summary(driven, tasks)
    assert (found["sr"], found["spl"], found["ne_m"]) == pytest.approx((0.5, 0.5, 0.25), abs=0.04)
    assert found["measured_straight"] == 0
    written = json.loads((tmp_path / "out.json").read_text())["3"][-1]
    assert written["position"] == pytest.approx(west[-1], abs=1e-4) and written["stop"]
    assert written["heading"] == pytest.approx(np.pi / 2, abs=1e-4)
    (tmp_path / "mp3d/home/home.glb").write_bytes(house.path.read_bytes())
    with pytest.raises(InputError, match="Z up"):
        run_tasks(policy, tasks, tmp_path, tmp_path / "out.json", 8)
