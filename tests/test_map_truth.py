"""What the map must get right in a room that is awkward in one way."""

from dataclasses import replace

import numpy as np
import pytest
from scans import Scan, block, circuit, likeness, mapped, room, state

from scan_mapping.coverage import find_gaps
from scan_mapping.mapping import fused, survey
from vln_common.camera import Camera
from vln_common.errors import InputError


def around(grid, x, y, reach_m=0.06):
    return {state(grid, x + dx, y + dy) for dx in (-reach_m, 0, reach_m) for dy in (-reach_m, 0, reach_m)}


def test_thin_legs_and_low_things_stay_even_with_rough_poses(tmp_path):
    legs = [(x, y) for x in (1.0, 1.7) for y in (0.4, 1.2)]
    table = [block((x - 0.012, x + 0.012), (y - 0.012, y + 0.012), (0, 0.72)) for x, y in legs]
    world = room(
        tmp_path / "room.glb",
        *table,
        block((1, 1.2), (-0.9, -0.7), (0, 0.11)),
        block((-1.5, -0.9), (-0.8, 0), (0, 0.02)),
    )
    scan = Scan.of(world, circuit(), Camera.centred(480, 360, 360.0))
    scan.poses[:, :2, 3] += np.random.default_rng(0).normal(0, 0.012, (70, 2))
    grid = mapped(scan.capture())
    assert all("occupied" in around(grid, *leg, 0.04) for leg in legs)
    assert (state(grid, 1.1, -0.8), state(grid, -1.2, -0.4), state(grid, 1.35, 0.8)) == ("occupied", "free", "free")


def test_somebody_who_stood_for_a_third_of_the_scan_and_left_is_dropped(tmp_path, parlour, scan):
    person = [block((1.2, 1.35), (y, y + 0.15), (0, 0.9)) for y in (-0.3, -0.05)] + [
        block((1.15, 1.4), (-0.35, 0.15), (0.9, 1.7))
    ]
    busy = room(tmp_path / "busy.glb", *person)
    assert "occupied" in around(mapped(Scan.of(busy, circuit()).capture()), 1.22, -0.22)
    passed = Scan.of([busy] * 35 + [parlour] * 70, np.concatenate([circuit()[:35], circuit()])).capture()
    assert around(mapped(passed), 1.25, -0.1, 0.1) == {"free"}
    left, fused_in = (
        (np.abs(found.surface.points - (1.27, -0.1, 0.9)) < (0.2, 0.3, 0.6)).all(1).sum()
        for found in (survey(passed), fused(passed, np.eye(4)))
    )
    assert left < 0.1 * fused_in


def test_a_stair_going_down_is_an_obstacle_and_its_landing_is_not_the_floor(tmp_path):
    steps = [block((0.9, 1.15), (-1.6, 1.6), (-3, -0.18)), block((1.15, 2), (-1.6, 1.6), (-3, -0.36))]
    world = room(tmp_path / "room.glb", *steps, floor=((-2, 0.9), (-1.6, 1.6)))
    grid = mapped(Scan.of(world, circuit(radius_m=0.6)).capture())
    assert (state(grid, 0.7, 0), state(grid, 1.5, 0)) == ("free", "occupied")
    assert not grid.free[grid.centres[..., 0] > 0.96].any()


def test_two_storeys_are_refused_unless_one_is_chosen(tmp_path, scan):
    upstairs = Scan.of(room(tmp_path / "room.glb", block((1, 1.5), (0, 0.5), (0, 0.4))), circuit())
    upstairs.poses[:, 2, 3] += 2.8
    both = Scan(np.concatenate([scan.poses, upstairs.poses]), scan.rgb + upstairs.rgb, scan.depth_m + upstairs.depth_m)
    for storey in (None, 3):
        with pytest.raises(InputError, match=r"2 storeys, with floors at 0\.0, 2\.8 m"):
            survey(both.capture(), storey)
    assert [state(mapped(both.capture(), storey=n), 1.25, 0.25) for n in (1, 2)] == ["free", "occupied"]


def test_floor_that_gave_no_depth_is_never_free_and_is_where_to_scan_again(scan):
    def dark(depth_m, pose):
        points = (scan.camera.rays() * depth_m[..., None]) @ pose[:3, :3].T + pose[:3, 3]
        return depth_m * (np.linalg.norm(points - (1.1, 0.3, 0), axis=-1) > 0.4)

    grid = mapped(replace(scan, depth_m=list(map(dark, scan.depth_m, scan.poses))).capture())
    gap = find_gaps(grid)[0]
    assert around(grid, 1.1, 0.3, 0.2) == {"unseen"} and (gap.x, gap.y, gap.area_m2) == pytest.approx(
        (1.1, 0.3, 0.45), abs=0.15
    )


def test_a_faster_camera_gives_the_same_map_from_no_more_frames(scan):
    slow = scan.capture()
    fast = replace(slow, frames=[frame for frame in slow.frames for _ in range(8)])
    assert len(survey(fast).capture.frames) == 70 and likeness(mapped(fast), mapped(slow)) == 1
