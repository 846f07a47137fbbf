"""One scan, written in every format, and then spoilt in the ways that real ones are."""

import zipfile
from dataclasses import replace

import bags
import formats
import numpy as np
import pytest
from helpers import refusal, summary
from scans import CAMERA, Scan, likeness, mapped

from scan_mapping.captures import Choices, open_capture
from scan_mapping.consistency import check_consistency
from scan_mapping.mapping import survey
from vln_common.camera import Camera
from vln_common.errors import InputError
from vln_common.messages import millimetres


@pytest.fixture(scope="module")
def reference(scan):
    return mapped(scan.capture())


@pytest.fixture(scope="module")
def native(parlour, scan):
    beside = np.eye(4)
    beside[0, 3] = 0.05
    return Scan.of(parlour, scan.poses @ beside, Camera.centred(256, 180, 150.0))


def split(folder, scan, native):
    folder.mkdir()
    for number, frames in enumerate((slice(30), slice(30, None))):
        part = bags.record("mcap", scan, frames=frames).write(folder.parent / f"part{number}")
        next(part.glob("*.mcap")).rename(folder / f"scan_{number}.mcap")
    return folder


def with_orb_slam(path, scan, native):
    formats.trajectory(path.parent / "KeyFrameTrajectory.txt", scan)
    return bags.realsense(scan, native).write(path.with_suffix(".bag"))


WRITERS = {
    "nerfstudio": lambda path, scan, _: formats.zipped(scan.write(path)),
    "tum": lambda path, scan, _: formats.tum(path, scan),
    "tum, with a EuRoC trajectory": lambda path, scan, _: formats.tum(path, scan, "CameraTrajectory.txt"),
    "stray": lambda path, scan, _: formats.zipped(formats.stray(path, scan)),
    "stray, old": lambda path, scan, _: formats.stray(path, scan, old=True),
    "record3d": lambda path, scan, _: formats.r3d(path.with_suffix(".r3d"), scan),
    "record3d, EXR": lambda path, scan, _: formats.zipped(formats.record3d_exr(path, scan)),
    "polycam": lambda path, scan, _: formats.zipped(formats.polycam(path, scan)),
    "rosbag, split MCAP with no metadata": split,
    "rosbag, sqlite3 with odometry": lambda path, scan, _: formats.zipped(
        bags.record("db3", scan, "odometry", True).write(path)
    ),
    "rosbag, ROS 1 with no ending": lambda path, scan, _: bags.record("bag", scan, "stamped").write(path),
    "rosbag, unaligned": lambda path, scan, native: bags.record("mcap", scan, native=native).write(path),
    "realsense": with_orb_slam,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_frames_and_map(tmp_path, scan, native, reference, name):
    capture = open_capture(WRITERS[name](tmp_path / "my scan", scan, native))
    assert (capture.format, capture.problems) == (name.split(",")[0], [])
    np.testing.assert_allclose(capture.trajectory, scan.poses, atol=1e-4)
    for index in (50, 3, 4, 69):
        camera, rgb, depth_m = capture.frames[index].load(640)
        both = (depth_m > 0) & (scan.depth_m[index] > 0)
        assert np.allclose(camera.matrix, CAMERA.matrix) and np.abs(rgb.astype(int) - scan.rgb[index]).mean() < 9
        assert np.median(np.abs(depth_m - scan.depth_m[index])[both]) < 0.015
    assert likeness(mapped(capture), reference) > (0.95 if name.endswith(("unaligned", "realsense")) else 0.99)


def test_a_bag_with_several_cameras_names_them(tmp_path, scan):
    bag = bags.record("mcap", scan, frames=slice(4))
    bag.image("/rear/image_raw", "color_optical", scan.stamps[0], scan.rgb[0], CAMERA)
    bag.image("/cam/infra1/image_rect_raw", "infra", scan.stamps[0], scan.rgb[0], CAMERA)
    bag.image("/cam/native/image_rect_raw", "depth_optical", scan.stamps[0], millimetres(scan.depth_m[0]), CAMERA)
    path = bag.write(tmp_path / "bag")
    assert "--color-topic: /cam/color/image_raw, /rear/image_raw." in refusal("inspect", path)
    found = summary("inspect", path, "--color-topic", "cam/color/image_raw")
    assert (found["frames"], found["poses"]) == (4, "odometry")
    with pytest.raises(InputError, match="TF does not join"):
        open_capture(path, Choices(color_topic="/cam/color/image_raw", depth_topic="/cam/native/image_rect_raw"))


def test_a_bag_cut_off_by_a_crash_is_read_as_far_as_it_goes_or_refused_by_name(tmp_path, scan):
    for kind in ("mcap", "db3", "bag"):
        path = bags.record(kind, scan).write(tmp_path / f"scan.{kind}")
        (path / "metadata.yaml").unlink() if path.is_dir() else None
        file = next(path.iterdir()) if path.is_dir() else path
        file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
        if kind == "mcap":
            capture = open_capture(path)
            assert 35 < len(capture.frames) < 50 and "cut off" in capture.problems[0] and mapped(capture).free.any()
        else:
            with pytest.raises(InputError, match="cut off"):
                open_capture(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"), [("../up", b"", "outside"), ("/etc/x", b"", "outside"), ("vast", None, "claims")]
)
def test_an_absurd_zip_is_refused_unread(tmp_path, name, content, cause):
    with zipfile.ZipFile(tmp_path / "scan.zip", "w") as archive:
        archive.writestr(name, content or b"")
        archive.filelist[0].file_size = 2**45 if content is None else 0
    with pytest.raises(InputError, match=cause):
        open_capture(tmp_path / "scan.zip")


def test_a_few_missing_and_damaged_frames_cost_only_themselves(tmp_path, scan, reference):
    folder = formats.stray(tmp_path / "scan", scan)
    (folder / "depth/000005.png").unlink()
    (folder / "depth/000020.png").write_bytes((folder / "depth/000020.png").read_bytes()[:300])
    (folder / "confidence/000040.png").write_bytes(b"")
    text = (folder / "odometry.csv").read_text()
    (folder / "odometry.csv").write_text(
        "\ufeff" + text.replace(str(scan.poses[9, 0, 3]), "nan", 1).replace("\n", "\r\n\r\n")[:-120]
    )
    found = survey(open_capture(folder)).capture
    assert len(found.frames) == 65 and len(found.problems) == 3 and likeness(mapped(found), reference) > 0.97
    (folder / "rgb.mp4").write_bytes((folder / "rgb.mp4").read_bytes()[:9999])
    assert "cut short" in open_capture(folder).problems[0]


@pytest.mark.parametrize(
    "name",
    [
        "nerfstudio",
        "stray",
        "record3d",
        "polycam",
        "rosbag, ROS 1 with no ending",
        "rosbag, unaligned",
        "tum",
        "record3d, EXR",
    ],
)
def test_any_damage_to_any_file_gives_frames_or_a_clear_error(tmp_path, scan, native, name):
    short, other = (Scan(s.poses[:2], s.rgb[:2], s.depth_m[:2], s.camera) for s in (scan, native))
    path, rng = WRITERS[name](tmp_path / "scan", short, other), np.random.default_rng(0)
    if path.suffix == ".zip" and name != "polycam":
        path = tmp_path / "scan"
    files, refused = [path] if path.is_file() else sorted(p for p in path.rglob("*") if p.is_file()), 0
    for _ in range(25):
        file = files[rng.integers(len(files))]
        whole = file.read_bytes()
        at = int(len(whole) * rng.random() ** 3)
        file.write_bytes(whole[:at] + (rng.bytes(8) + whole[at + 8 :]) * int(rng.integers(2)))
        try:
            for frame in open_capture(path).frames:
                assert np.isfinite(frame.load(64)[2] if frame.read_rgb else frame.depth(64)[1]).all()
        except InputError:
            refused += 1
        file.write_bytes(whole)
    assert refused


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: {"depth_m": [5 * d for d in s.depth_m]}, "depth were multiplied by 0.2"),
        (lambda s: {"depth_m": [d / 5 for d in s.depth_m]}, "depth were multiplied by 5"),
        (lambda s: {"depth_m": [10 * d for d in s.depth_m]}, "depth were multiplied by 0.1"),
        (lambda s: {"poses": s.poses @ formats.TO_OPENGL}, "axes were reversed"),
        (lambda s: {"poses": np.linalg.inv(s.poses)}, "inverted"),
        (lambda s: {"camera": Camera.centred(192, 144, 280.0)}, "focal length were multiplied by 0.5"),
        (lambda s: {"poses": np.roll(s.poses, 27, 0)[::-1]}, "disagree"),
    ],
)
def test_frames_that_disagree_are_refused_with_the_likely_cause(scan, change, cause):
    check_consistency(scan.capture())
    with pytest.raises(InputError, match=cause):
        check_consistency(replace(scan, **change(scan)).capture())
