from dataclasses import replace

import bags
import numpy as np
import pytest
from helpers import shared
from scans import Scan, circuit, trajectory_error_m

from scan_mapping.captures import open_capture
from scan_mapping.consistency import revisit_conflicts
from scan_mapping.tracking import trajectory
from scan_mapping.tracking.trajectory import estimate_poses
from scan_mapping.worlds.handheld import tracked
from vln_common.camera import Camera
from vln_common.errors import InputError


@pytest.fixture(scope="module")
def twice(parlour):
    return Scan.of(parlour, np.concatenate([circuit(63)] * 2), Camera.centred(320, 240, 240.0))


def error_m(found, scan):
    return trajectory_error_m(
        found.trajectory, scan.poses[np.searchsorted(scan.stamps, [f.stamp_s for f in found.frames])]
    )


def test_a_real_scan_is_tracked_without_its_poses():
    cabinet = open_capture(shared("captures/tum_fr3_cabinet"))
    found = estimate_poses(cabinet.posed(np.tile(np.eye(4), (58, 1, 1))), guided=False)
    assert trajectory_error_m(found.trajectory, cabinet.trajectory) < 0.04


def test_drift_is_noticed_and_taken_out_in_the_captures_own_frame(twice):
    drifted = replace(twice, poses=tracked(twice.poses, np.random.default_rng(0), 0.04)).capture()
    assert revisit_conflicts(drifted) > 0.3 and revisit_conflicts(twice.capture()) == 0
    assert np.abs(estimate_poses(drifted, guided=True).trajectory - twice.poses).max() < 0.05


def test_a_map_that_stays_bent_is_refused(twice, monkeypatch):
    drifted = replace(twice, poses=tracked(twice.poses, np.random.default_rng(0), 0.04)).capture()
    monkeypatch.setattr(trajectory, "close_loops", lambda views, poses, edges: poses)
    with pytest.raises(InputError, match="bent"):
        estimate_poses(drifted, guided=True)


def test_tracking_is_picked_up_again_after_the_lens_is_covered(twice):
    covered = replace(twice, depth_m=[d * (not 50 <= i < 60) for i, d in enumerate(twice.depth_m)])
    found = estimate_poses(covered.capture(poses="none"), guided=False)
    assert len(found.frames) == 116 and error_m(found, twice) < 0.03 and "too little depth" in found.problems[0]


def test_parts_that_cannot_be_joined_are_refused_with_when(twice, house):
    x, y = house.grid.centres.reshape(-1, 2)[house.grid.clearance_m.argmax()]
    elsewhere = Scan.of(house, circuit(63, (x, y), 0.3)[:20], twice.camera)
    joined = Scan(
        twice.poses[:60], twice.rgb[:40] + elsewhere.rgb, twice.depth_m[:40] + elsewhere.depth_m, twice.camera
    )
    with pytest.raises(InputError, match=r"lost from 10\.0 to 14\.8"):
        estimate_poses(joined.capture(poses="none"), guided=False)


@pytest.mark.parametrize("leap_m", [0.0, 20.0])
def test_a_late_correction_from_map_to_odom_reaches_the_frames_before_it(tmp_path, scan, leap_m):
    """With a leap, the robot is also put on the map late, which must move the earlier frames as one."""
    odometry = tracked(scan.poses, np.random.default_rng(0), 0.02)
    bag, leap = bags.record("mcap", replace(scan, poses=odometry)), np.eye(4)
    leap[0, 3] = leap_m
    for i, stamp_s in enumerate(scan.stamps):
        closed = scan.poses[65] @ np.linalg.inv(odometry[65])
        bag.link("map", "odom", np.eye(4) if i < 20 else leap if i < 66 else leap @ closed, stamp_s - 0.01)
    capture = open_capture(bag.write(tmp_path / "bag"))
    assert np.abs(capture.trajectory - leap @ scan.poses).max() < 0.5 * np.abs(odometry - scan.poses)[:66].max()
    assert capture.anchor == -1
