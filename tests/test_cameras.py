import threading
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers import shared
from stand_in.body import DEPTH_CAMERA
from stand_in.rig import camera_messages

from go2_bridge.cameras import shots
from go2_bridge.cameras.profile import measured_profile
from go2_bridge.cameras.realsense import RealSense
from scan_mapping.worlds.handheld import sense_depth
from vln_common.camera import Camera, camera_pose
from vln_common.errors import InputError
from vln_common.lens import Lens, Resampler
from vln_common.messages import depth_from_message, info_fields, millimetres, rgb_from_message
from vln_common.robot import Robot


def test_the_real_sdk_plays_a_recording():
    playing = RealSense("", str(shared("captures/realsense_d435.bag")), "1x1x1", "1x1x1").shots()
    seen = {}
    while len(seen) < 2:
        shot = next(playing)
        seen[shot.stream] = shot
    playing.close()
    colour, depth = seen["color"], seen["depth"]
    assert colour.image.shape == (480, 640, 3) and colour.lens.camera.fx == pytest.approx(613.2, abs=0.1)
    assert 300 < np.median(depth.image[depth.image > 0]) < 9000 and depth.lens.camera.fx == pytest.approx(
        390.4, abs=0.1
    )
    assert colour.depth_from_stream[0, 3] == pytest.approx(-0.015, abs=0.002)


def test_a_camera_is_opened_again_after_each_unplugging(monkeypatch):
    monkeypatch.setattr(shots, "RETRY_S", 0)
    used, warned, closed = [], [], threading.Event()

    def flaky():
        yield len(used)
        closed.set() if len(used) == 3 else None
        raise RuntimeError("Gone.")

    shots.keep_shooting(flaky, used.append, warned.append, closed)
    assert used == [0, 1, 2] and len(warned) == 3


@pytest.mark.parametrize(("height_m", "pitch_rad"), [(0.4, 0.0), (0.25, 0.1), (1.1, 0.45)])
def test_a_profile_measures_height_and_pitch_from_the_floor(house, height_m, pitch_rad):
    centre = house.grid.centres.reshape(-1, 2)[house.grid.clearance_m.argmax()]
    views = house.depth(
        DEPTH_CAMERA, camera_pose(np.tile([*centre, height_m], (8, 1)), np.arange(8) * np.pi / 4, pitch_rad)
    )
    furthest = views[np.median(views[:, 100:140, 150:270], (1, 2)).argmax()]
    depths = [
        camera_messages(millimetres(sense_depth(furthest, np.random.default_rng(i))), DEPTH_CAMERA) for i in range(3)
    ]
    info = SimpleNamespace(**info_fields(Lens(Camera.centred(1280, 720, 910.0))))
    robot = measured_profile(Robot(), info, depths, None, 0.1)
    assert (robot.camera_height_m, robot.camera_pitch_down_rad) == pytest.approx((height_m, pitch_rad), abs=0.01)
    assert (robot.camera, robot.camera_ahead_m) == (Camera.centred(640, 360, 455.0), 0.1)
    with pytest.raises(InputError, match="too little floor"):
        measured_profile(
            Robot(), info, [camera_messages(np.full((240, 424), 900, np.uint16), DEPTH_CAMERA)], None, None
        )


@pytest.mark.parametrize(
    "lens",
    [
        Lens(Camera.centred(1280, 960, 800.0), (-0.2, 0.05, 0, 0, 0)),
        Lens(Camera.centred(640, 480, 300.0), (0.05, 0, 0, 0), True),
    ],
)
def test_resampling_puts_a_point_where_the_trained_camera_would_see_it(lens):
    point, camera, wanted = np.array([[[0.5, -0.25, 1.0]]]), lens.camera, Robot().camera
    library, rest = (
        cv2.fisheye if lens.fisheye else cv2,
        (np.zeros(3), np.zeros(3), camera.matrix, np.array(lens.distortion)),
    )
    frame = np.zeros((camera.height, camera.width, 3), np.uint8)
    cv2.circle(frame, library.projectPoints(point, *rest)[0].ravel().round().astype(int).tolist(), 6, (255,) * 3, -1)
    out = Resampler(lens, wanted)(frame)
    expected = wanted.resized(out.shape[1]).project(point).ravel()
    np.testing.assert_allclose(np.argwhere(out[..., 0] > 127).mean(0)[::-1], expected, atol=1.5)


def test_compressed_colour_and_depth_read_as_the_raw_ones_do():
    def packed(form, image, ending, header=b""):
        return SimpleNamespace(format=form, data=header + cv2.imencode(ending, image)[1].tobytes())

    assert (
        np.abs(
            rgb_from_message(packed("jpeg", np.full((8, 8, 3), (9, 99, 199), np.uint8), ".jpg")) - (199, 99, 9)
        ).max()
        < 4
    )
    depth = np.array([[0, 1500, 65535]], np.uint16)
    np.testing.assert_allclose(
        depth_from_message(packed("16UC1; compressedDepth png", depth, ".png", bytes(12))), [[0, 1.5, 0]], 1e-6
    )
    header = bytes(4) + np.array([10100, -1009], "<f4").tobytes()
    inverse = np.array([[0, 10100 / 2 - 1009]], np.uint16)
    np.testing.assert_allclose(
        depth_from_message(packed("32FC1; compressedDepth", inverse, ".png", header)), [[0, 2.0]]
    )
    for read in (rgb_from_message, depth_from_message):
        with pytest.raises(ValueError, match="decoded"):
            read(SimpleNamespace(format="jpeg", data=b"cut short"))
