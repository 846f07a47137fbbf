from types import SimpleNamespace

import numpy as np
import pytest

from vln_common.camera import Camera, transform
from vln_common.errors import InputError
from vln_common.files import atomic, write_data
from vln_common.messages import image_fields, rgb_from_message
from vln_common.planar import compose, relative
from vln_common.robot import Robot, load_robot


def test_relative_undoes_compose():
    base, local = np.random.default_rng(0).uniform(-3, 3, (2, 200, 3))
    np.testing.assert_allclose(relative(base, compose(base, local)), local, atol=1e-9)
    np.testing.assert_allclose(compose(np.array([1, 1, np.pi / 2]), np.array([2, 1, 0])), [0, 3, np.pi / 2], atol=1e-9)


def test_what_is_left_of_and_below_the_camera_is_so_in_the_picture():
    robot = Robot()
    camera_from_map = np.linalg.inv(robot.camera_poses(np.array([1.0, 0.0, np.pi / 2])))
    pixel = robot.camera.project(transform(camera_from_map, np.array([0.5, 2.3, 0.0])))
    np.testing.assert_allclose(pixel, [319.5 - 462 * 0.25, 179.5 + 462 * 0.2])


def test_resizing_keeps_the_view():
    camera = Camera(width=640, height=480, fx=535, fy=539, cx=300, cy=247)
    np.testing.assert_allclose(camera.resized(80).rays()[0, 0], camera.rays()[:8, :8].mean((0, 1)), atol=1e-6)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match="full"), atomic(tmp_path / "a.txt") as scratch:
        scratch.write_text("ne")
        raise OSError("disk full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "base.yml").write_bytes("name: küche\r\nwidth_m: 5e-1 # wide\r\n".encode(encoding))
    assert load_robot(str(tmp_path / "base.yml")) == Robot(name="küche", width_m=0.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("widht_m: 1", "widht_m"),
        ("width_m: 36", "width_m"),
        ("width_m: 0,4", "width_m"),
        ("width_m: .nan", "finite"),
        ("width_m: 0.4\nwidth_m: 0.5", "twice"),
        ("step_height_m: 0.6", "above step_height_m"),
        ("format_version: 2", "upgrade"),
        ("a: [", "parsed"),
    ],
)
def test_a_bad_profile_names_the_cause(tmp_path, text, cause):
    (tmp_path / "base.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_robot(str(tmp_path / "base.yaml"))


def test_a_written_profile_reads_back(tmp_path):
    write_data(tmp_path / "go2.yaml", Robot())
    assert load_robot(str(tmp_path / "go2.yaml")) == load_robot("go2")


def test_images_with_padded_rows_and_other_channel_orders():
    rgb = np.random.default_rng(0).integers(256, size=(4, 5, 3), dtype=np.uint8)
    np.testing.assert_array_equal(rgb_from_message(SimpleNamespace(**image_fields(rgb))), rgb)
    padded = np.pad(rgb[..., ::-1].reshape(4, 15), ((0, 0), (0, 1))).tobytes()
    message = SimpleNamespace(**image_fields(rgb) | {"encoding": "bgr8", "step": 16, "data": padded})
    np.testing.assert_array_equal(rgb_from_message(message), rgb)
    with pytest.raises(ValueError, match="16UC1"):
        rgb_from_message(SimpleNamespace(**image_fields(np.ones((4, 5), np.uint16))))
