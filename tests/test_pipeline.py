"""The whole path, through the command line, on a small generated house."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import yaml
from conftest import SMALL_DEMO
from helpers import refusal, summary
from PIL import Image

import vln_policy
from scan2nav.episodes.episode import read_episodes
from scan2nav.episodes.stage import site_of
from scan2nav.evaluation.results import Results
from scan2nav.evaluation.trials import run_trials
from scan2nav.report.page import write_report
from scan2nav.run import Run
from scan_mapping.worlds.mesh import MeshWorld
from scan_mapping.worlds.motion import sweep
from vln_common.errors import InputError
from vln_common.files import read_data


@pytest.fixture
def copy(demo, tmp_path):
    return shutil.copytree(demo[0], tmp_path / "moved")


@pytest.fixture(scope="module")
def policy(demo):
    return vln_policy.load(demo[0])


def modified(folder):
    return {str(path.relative_to(folder)): path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_a_policy_trained_on_the_scan_works_in_the_house(demo):
    folder, result = demo
    found = {name: rates["sr"] for name, rates in result["evaluations"].items()}
    assert result["episodes"] == 20 and result["sr"] == found["mesh"] >= 0.7, found
    assert found["relit"] >= 0.6 and found["shuffled"] <= 0.5 and found["true_names"] >= 0.4, found
    assert {"scene/splat.ply", "episodes/train.json.gz", "policy/model.safetensors"} <= modified(folder).keys()
    page = (folder / "report.html").read_text()
    assert page.count("<svg") >= 7 and "data:image/jpeg" in page and "simulated" in page


def test_the_map_frees_nothing_that_the_house_blocks(demo):
    run = Run(demo[0])
    grid, truth = run.scene.grid(), MeshWorld(demo[0] / "house.glb", run.scene.info().robot).grid
    assert truth.free[truth.cells(grid.centres[grid.clearance_m > 0.1])].mean() > 0.999
    assert grid.free[grid.cells(truth.centres[truth.largest_region(0.3)])].mean() > 0.97


@pytest.mark.parametrize("odometry", [True, False])
def test_the_python_calls_drive_on_full_size_frames(demo, policy, odometry):
    run, robot = Run(demo[0]), policy.config.robot
    world, goals, arrivals = MeshWorld(demo[0] / "house.glb", robot), site_of(run).goals, 0
    for episode in [e for e in read_episodes(run.episodes["test"]) if e.kind != "demand"][:4]:
        policy.reset(episode.instruction)
        pose = episode.start[None]
        for _ in range(60):
            rgb = world.render(robot.camera, robot.camera_poses(pose)).rgb[0]
            plan = policy.step(rgb, tuple(pose[0]) if odometry else None)
            pose, touched = sweep(world.grid, robot, pose, plan.waypoints[None, :2])
            if plan.stop or touched[0]:
                break
        assert plan.waypoints.shape == (8, 3)
        arrivals += plan.stop and any(goals[place].reached(pose[0]) for place in episode.places)
    assert arrivals >= 3


@pytest.mark.parametrize("level", [0, 128, None])
def test_a_blind_policy_only_turns(policy, level):
    policy.reset(f"go to the {next(iter(policy.config.places))}")
    rng, pose = np.random.default_rng(0), np.zeros(3)
    for _ in range(40):
        rgb = rng.integers(256, size=(90, 160, 3)) if level is None else np.full((90, 160, 3), level)
        plan = policy.step(rgb.astype(np.uint8), pose)
        assert not plan.stop and np.abs(plan.waypoints[1, :2]).max() < 0.02
        pose[2] += plan.waypoints[1, 2]


def test_places_are_visited_in_order_with_no_stop_between(demo, policy):
    run, robot = Run(demo[0]), policy.config.robot
    world, goals = MeshWorld(demo[0] / "house.glb", robot), site_of(run).goals
    episode = read_episodes(run.episodes["test"])[0]
    away_m = {label: float(goal.shortest_m(episode.route[::5]).min()) for label, goal in goals.items()}
    first = max(away_m, key=away_m.get)
    detour = replace(episode, instruction=f"Go to the {first}, then to the {episode.place}.")
    (trial,) = run_trials(policy, world, goals, [detour], "")
    assert away_m[first] > 0.3 and trial.ending == "arrived" and goals[first].reached(trial.path).any()


def test_bad_calls_are_refused(policy):
    frame = np.zeros((360, 640, 3), np.uint8)
    policy.reset(next(iter(policy.config.places)))
    for arguments in [(frame / 255,), (frame[:, :480],), (frame[..., 0],), (frame, (0, np.nan, 0)), (frame, (0, 0))]:
        with pytest.raises(ValueError, match=r"must be|trained for"):
            policy.step(*arguments)
    with pytest.raises(vln_policy.UnknownPlace):
        policy.reset("go to the garage")
    with pytest.raises(RuntimeError, match="reset"):  # The refused instruction has ended the earlier one.
        policy.step(frame)


def test_a_rerun_of_a_moved_run_redoes_nothing(copy):
    before = modified(copy)
    assert summary("adapt", copy / "scan", "-o", copy, *SMALL_DEMO[2:])["episodes"] == 20
    assert {name for name, time in modified(copy).items() if before[name] != time} <= {"scene/scene.json"}


def test_edits_are_used_and_never_overwritten(copy):
    places_path, map_path = copy / "scene/places.yaml", copy / "scene/map.pgm"
    places = yaml.safe_load(places_path.read_text())
    places["places"][0]["name"] = name = "<b>küche & co"
    places_path.write_text("# mine\n" + yaml.safe_dump(places))
    image = np.array(Image.open(map_path))
    image[:12] = 0
    Image.fromarray(image).convert("RGB").save(map_path)
    before = modified(copy)

    summary("reconstruct", copy / "scan", "-o", copy, "--effort", 0.3)
    summary("episodes", copy)
    assert name in {episode.place for episode in read_episodes(copy / "episodes/test.json.gz")}
    (copy / "tall.yaml").write_text("body_height_m: 1.2")
    assert "has your edits" in refusal("map", copy / "scan", "-o", copy, "--robot", copy / "tall.yaml")
    assert all(
        modified(copy)[f"scene/{kept}"] == before[f"scene/{kept}"] for kept in ("places.yaml", "map.pgm", "splat.ply")
    )

    write_report(Run(copy), read_data(copy / "results.json", Results))
    assert "&lt;b&gt;küche &amp; co" in (copy / "report.html").read_text(encoding="utf-8")


def test_results_of_two_captures_are_never_mixed(copy):
    (copy / "scan/depth/00000.png").unlink()
    summary("map", copy / "scan", "-o", copy)
    assert "newer capture" in refusal("eval", copy)


def test_folders_of_other_files_are_left_alone(demo, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "not a run's folder" in refusal("map", demo[0] / "scan", "-o", tmp_path)
    assert "not empty" in refusal("scan", demo[0] / "house.glb", "-o", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_damaged_and_newer_checkpoints_are_refused(copy):
    (copy / "policy/model.safetensors").write_bytes(b"cut off")
    with pytest.raises(InputError, match=r"model\.safetensors"):
        vln_policy.load(copy / "policy")
    config = json.loads((copy / "policy/config.json").read_text())
    (copy / "policy/config.json").write_text(json.dumps(config | {"format_version": 99}))
    with pytest.raises(InputError, match="upgrade"):
        vln_policy.load(copy)
