import json

import numpy as np
import pytest
from helpers import refusal, shared, summary
from PIL import Image
from scipy.spatial.transform import Rotation

from scan_mapping.captures import nerfstudio, open_capture
from vln_common.camera import Camera, camera_pose, transform
from vln_common.errors import InputError
from vln_common.files import write_data
from vln_common.lens import Lens

CAMERA = Camera(width=16, height=12, fx=20, fy=21, cx=7.2, cy=5.6)
POSES = camera_pose(np.array([[0, 0, 1], [1, 2, 1.5], [2, 2, 1]]), np.array([0.0, 0.5, 1.0]), 0.3)


@pytest.fixture
def nerf(tmp_path):
    rgb = np.full((12, 16, 3), (200, 100, 50), np.uint8)
    writer = nerfstudio.Writer(tmp_path, Lens(CAMERA))
    for number in range(len(POSES)):
        writer.add(rgb, np.full((12, 16), 1.5), float(number))
    writer.finish(POSES)
    return tmp_path


@pytest.fixture
def tum(tmp_path):
    Image.new("RGB", (16, 12), "red").save(tmp_path / "a colour.png")
    Image.fromarray(np.full((12, 16), 7500, np.uint16)).save(tmp_path / "depth.png")
    write_data(tmp_path / "camera.yaml", CAMERA)
    (tmp_path / "rgb.txt").write_text("# colour\n1.01 a colour.png\n2.0 a colour.png\n5.0 a colour.png\n")
    (tmp_path / "depth.txt").write_text("1.0 depth.png\n2.5 depth.png\n5.0 depth.png\n")
    turned = " ".join(map(str, Rotation.from_euler("z", 0.4).as_quat()))
    (tmp_path / "groundtruth.txt").write_text(f"0.975 0 0 0 0 0 0 1\n1.075 4 0 0 {turned}\n9.0 0 0 0 0 0 0 1\n")
    return tmp_path


def edit(folder, change):
    transforms = json.loads((folder / "transforms.json").read_text())
    change(transforms)
    (folder / "transforms.json").write_text(json.dumps(transforms))


def test_nerfstudio_round_trip_and_axes(nerf):
    frames = open_capture(nerf).frames
    camera, rgb, depth_m = frames[1].load(640)
    np.testing.assert_allclose(camera.matrix, CAMERA.matrix)
    np.testing.assert_allclose([frame.world_from_camera for frame in frames], POSES)
    assert np.abs(rgb - np.array([200, 100, 50])).max() < 3 and (depth_m == 1.5).all()
    stored = np.array(json.loads((nerf / "transforms.json").read_text())["frames"][0]["transform_matrix"])
    assert stored[0, 2] < 0 < stored[2, 1]  # OpenGL: z points back from a camera that faces +x, and y up.


def test_nerfstudio_frames_may_have_their_own_lens(nerf):
    edit(nerf, lambda transforms: transforms["frames"][1].update(fl_x=30, k1=0.1))
    frames = open_capture(nerf).frames
    assert [(frame.camera.fx, frame.distortion[0]) for frame in frames] == [(20, 0), (30, 0.1), (20, 0)]


def test_unusable_frames_are_skipped_and_counted(nerf):
    (nerf / "depth/00000.png").unlink()
    edit(nerf, lambda transforms: transforms["frames"][1]["transform_matrix"][0].__setitem__(3, float("nan")))
    found = summary("inspect", nerf)
    assert (found["format"], found["frames"], len(found["problems"])) == ("nerfstudio", 1, 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t.pop("fl_x"), "no fl_x"),
        (lambda t: t.update(camera_model="EQUIRECTANGULAR"), "camera_model"),
        (lambda t: t.update(w=32, h=24), "intrinsics are for 32x24"),
        (lambda t: t.update(w=10**6), "w: "),
        (lambda t: [frame.pop("depth_file_path") for frame in t["frames"]], "no depth_file_path"),
        (lambda t: t["frames"][0].update(depth_file_path="images/00000.jpg"), "16-bit"),
    ],
)
def test_bad_nerfstudio_captures_name_the_cause(nerf, change, cause):
    edit(nerf, change)
    with pytest.raises(InputError, match=cause):
        open_capture(nerf).frames[0].load(640)


def test_tum_associates_three_clocks_and_interpolates(tum):
    capture = open_capture(tum)
    (frame,) = capture.frames
    np.testing.assert_allclose(frame.world_from_camera[:3, 3], [1, 0, 0], atol=1e-9)
    np.testing.assert_allclose(Rotation.from_matrix(frame.world_from_camera[:3, :3]).as_rotvec(), [0, 0, 0.1])
    assert (frame.load(640)[2] == 1.5).all() and len(capture.problems) == 2


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n\n".join(reversed(text.splitlines())),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", ", "),
    ],
)
def test_tum_poses_read_the_same_however_they_were_saved(tum, resave):
    before = open_capture(tum).fingerprint()
    (tum / "groundtruth.txt").write_text(resave((tum / "groundtruth.txt").read_text()))
    assert open_capture(tum).fingerprint() == before


def test_bad_tum_captures_name_the_cause(tum):
    (tum / "groundtruth.txt").write_text("1.0 0 0 0 0 0 0 1\n2,0 0,5 0 0 0 0 0 1")
    assert "groundtruth.txt, line 2" in refusal("inspect", tum)
    (tum / "camera.yaml").unlink()
    assert "camera.yaml" in refusal("inspect", tum)


def test_a_cut_off_image_and_a_wrong_folder_are_refused(nerf):
    (nerf / "depth/00001.png").write_bytes((nerf / "depth/00001.png").read_bytes()[:50])
    assert "00001.png" in refusal("map", nerf, "-o", nerf / "run")
    assert "not a capture" in refusal("map", nerf / "depth", "-o", nerf / "run")
    assert not (nerf / "run").exists()


def test_real_captures_are_read_whole():
    assert len(open_capture(shared("captures/tum_fr3_cabinet")).frames) == 58
    kitchen = open_capture(shared("captures/nerfstudio_kitchen"))
    assert len(kitchen.frames) == 100 and max(frame.read_depth_m().max() for frame in kitchen.frames) < 10
    office = open_capture(shared("captures/stray_office"))
    assert (office.format, len(office.frames), office.has_colour) == ("stray", 145, False)


def test_the_real_record3d_door_is_flat_with_our_axes():
    clouds = []
    for frame in open_capture(shared("captures/record3d_door")).frames:
        camera, _, depth_m = frame.load(96)
        clouds.append(transform(frame.world_from_camera, (camera.rays() * depth_m[..., None])[depth_m > 0]))
    points = kept = np.concatenate(clouds)
    for _ in range(10):
        apart_m = np.abs((points - kept.mean(0)) @ np.linalg.eigh(np.cov(kept.T))[1][:, 0])
        kept = points[apart_m <= np.median(apart_m)]
    assert len(clouds) == 12 and np.median(apart_m) < 0.006


def test_the_real_realsense_bag_is_aligned_as_its_sdk_aligns_it():
    import pyrealsense2 as rs

    path, config, pipeline = shared("captures/realsense_d435.bag"), rs.config(), rs.pipeline()
    config.enable_device_from_file(str(path), True)
    pipeline.start(config)
    while not ((frames := pipeline.wait_for_frames()).get_color_frame() and frames.get_depth_frame()):
        pass
    theirs = np.asarray(rs.align(rs.stream.color).process(frames).get_depth_frame().get_data()) / 1000
    pipeline.stop()
    (frame,) = open_capture(path).frames
    camera, _, ours = frame.load(640)
    both = (ours > 0) & (theirs > 0)
    assert camera.fx == pytest.approx(613.2, abs=0.1) and both.sum() > 0.8 * (ours > 0).sum()
    assert np.median(np.abs(ours - theirs)[both] / theirs[both]) < 0.01


@pytest.mark.parametrize(
    ("name", "command", "cause"),
    [
        ("stray_office", "adapt", "no rgb.mp4"),
        ("record3d_door", "map", "no floor"),
        ("realsense_d435.bag", "map", "no poses, and too few frames"),
    ],
)
def test_real_captures_that_lack_something_are_told_what(tmp_path, name, command, cause):
    assert cause in refusal(command, shared(f"captures/{name}"), "-o", tmp_path)
