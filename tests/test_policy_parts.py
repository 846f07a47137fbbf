import numpy as np
import pytest
import torch

from scan2nav.compact.panoramas import MARGIN_ROWS, render_panoramas
from vln_common.camera import Camera
from vln_common.planar import compose, relative
from vln_common.robot import Robot
from vln_policy.history import History, Seen
from vln_policy.models.compact.belief import believe
from vln_policy.models.compact.optics import PIXEL_RAD, Optics
from vln_policy.models.head import FORWARD, LEFT, REACH, RIGHT, STOP, WaypointHead


def shown(rule, steps):
    history = History(rule, 18)
    return history, [[frame.index for frame in history.add(i, np.array([0.25 * i, 0, 0]), True)] for i in range(steps)]


def test_uniform_history_spreads_from_the_first_frame_to_the_newest():
    history, indices = shown("uniform", 2000)
    assert indices[17] == list(range(18)) and indices[34] == list(range(0, 35, 2))
    assert np.abs(np.array(indices[-1]) - np.linspace(0, 1999, 18)).max() <= 16 and indices[-1][-1] == 1999
    assert len(history._kept) <= 8 * 18


def test_streaming_history_appends_and_evicts_in_blocks():
    _, indices = shown("streaming", 60)
    evictions = [step for step in range(1, 60) if indices[step][:-1] != indices[step - 1]]
    assert evictions == list(range(18, 60, 6)) and max(map(len, indices)) == 18 and indices[18] == list(range(6, 19))


@pytest.mark.parametrize(("measured", "features"), [(True, [4]), (False, [0, 1, 2, 3, 4])])
def test_history_advances_by_motion_or_else_once_a_call(measured, features):
    history = History("streaming", 18)
    frames = [history.add(i, np.array([0.001 * i, 0, 0]), measured) for i in range(5)][-1]
    assert [frame.features for frame in frames] == features


def test_odometry_tells_apart_places_that_look_alike():
    poses = np.array([[1, 1, 0], [1.5, 1, 0.3], [2, 1.2, 3.1]])
    decoys = np.array([[5, 5, 0], [-3, 2, 1], [0, 7, 2]])
    frames = []
    for pose, decoy in zip(poses, decoys, strict=True):
        hypotheses = np.zeros((4, 4))
        hypotheses[:2] = [*decoy, 0.6], [*compose(pose, np.array([0.3, 0, 0])), 0.4]
        frames.append(Seen(hypotheses, 0, relative(np.array([7, -2, 1.0]), pose), 0.0))
    alone, together = believe(frames[-1:], 0.3), believe(frames, 0.3)
    np.testing.assert_allclose(together[:3], poses[-1], atol=1e-6)
    assert alone[3] < 1 and together[3] > 5


@pytest.mark.parametrize("robot", [Robot(), Robot(camera=Camera.centred(640, 480, 380), camera_pitch_down_rad=0.2)])
def test_a_frame_is_a_slice_of_the_panorama_taken_at_its_camera(house, robot):
    optics = Optics(robot)
    spot = house.grid.centres.reshape(-1, 2)[house.grid.clearance_m.argmax()]
    panorama = render_panoramas(house, robot, optics, spot[None])[0, :3, MARGIN_ROWS:-MARGIN_ROWS].permute(1, 2, 0)
    pose = compose(np.array([*spot, -(50 + optics.width_px / 2) * PIXEL_RAD]), np.array([-0.3, 0, 0]))
    frame = optics.unroll(house.render(robot.camera, robot.camera_poses(pose[None])).rgb[0]).astype(int)
    errors = [np.abs(frame - panorama[:, at : at + optics.width_px].numpy()).mean() for at in range(200)]
    assert np.argmin(errors) == 50 and errors[50] < 6


@pytest.mark.parametrize("modes", [True, False])
def test_plans_survive_the_trip_through_actions(modes):
    head = WaypointHead(8, (8, 8), modes)
    waypoints = np.stack([REACH * (1, 0.1, 0.2), REACH * (0, 0, 1), REACH * (0, 0, -1), REACH * 0])
    action = head.action(waypoints, np.array([False, False, False, True]))
    plans = head.plans(action)
    assert action.mode.tolist() == ([FORWARD, LEFT, RIGHT, STOP] if modes else [0] * 4)
    assert [plan.stop for plan in plans] == [False, False, False, True]
    np.testing.assert_allclose([plan.waypoints for plan in plans], waypoints, atol=1e-6)


def test_sampling_follows_the_log_probability():
    torch.manual_seed(0)
    prediction = WaypointHead(8, (8, 8), modes=True)(torch.randn(1, 3, 8).expand(4000, -1, -1))
    action = prediction.sample(0.2)
    shares = torch.bincount(action.mode) / 4000
    torch.testing.assert_close(shares, prediction.logits[0].softmax(0), atol=0.03, rtol=0)
    gaussian = prediction.log_probability(action, 0.2) - prediction.logits[0].log_softmax(0)[action.mode]
    assert gaussian[action.mode != STOP].mean().item() == pytest.approx(-3, abs=0.15)  # Six executed numbers.
