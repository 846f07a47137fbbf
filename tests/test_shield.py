from types import SimpleNamespace

import numpy as np
import pytest
from stand_in.body import DEPTH_CAMERA, see_depth, touched
from stand_in.courses import HAZARDS, arc, course
from stand_in.rig import PROFILE, Rig, camera_messages, scripted

from scan_mapping.worlds.mesh import MeshWorld
from vln_common.frames import FrameTree
from vln_common.freshness import Times
from vln_common.robot import Robot
from vln_policy.control.shield.shield import Shield


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    def make(hazard, seed=1000):
        path = tmp_path_factory.mktemp("course") / "course.glb"
        turn = course(path, hazard, seed)
        return MeshWorld(path, Robot()), turn

    return make


def held(rig):
    return len(rig.sent) > 30 and not np.array(rig.sent[-10:])[:, 0].any()


@pytest.mark.parametrize("hazard", HAZARDS)
def test_a_policy_that_drives_at_a_hazard_is_stopped_short_of_it(world, hazard):
    mesh, turn = world(hazard, 1000 + len(hazard))
    rig = Rig(scripted(lambda odom: arc(turn)), mesh)
    rig.run(10, lambda: held(rig))
    assert held(rig) and not touched(mesh, rig.path) and np.linalg.norm(rig.body.pose[:2]) > 0.15


@pytest.mark.parametrize(("degrees", "lost"), [(5, ""), (-5, ""), (5, "attitude"), (-5, "attitude")])
def test_a_pitching_body_causes_no_false_stop_even_if_odometry_does_not_report_it(world, degrees, lost):
    rig = Rig(scripted(lambda odom: arc(0)), world("none")[0])
    rig.run(0.6)
    rig.lost, rig.body.lean_rad = {lost}, np.radians(degrees)
    assert rig.run(5) is None and np.array(rig.sent)[20:, 0].min() > 0.29


def test_what_is_seen_to_have_gone_holds_nothing_up_and_what_stays_ends_the_goal(world):
    (box, turn), (empty, _) = world("low box"), world("none")
    rig = Rig(scripted(lambda odom: arc(turn)), box)
    rig.run(0.5)
    assert len(rig.shield.known.remembered("depth"))
    rig.world = empty
    assert rig.run(6) is None and np.array(rig.sent)[20:, 0].min() > 0.29
    assert Rig(scripted(lambda odom: arc(0)), world("wall")[0]).run(40) == "BLOCKED"


@pytest.mark.parametrize("hazard", ["stairs", "one step", "void"])
def test_a_robot_that_starts_at_the_top_of_a_drop_does_not_walk_off_it(world, hazard):
    mesh = world(hazard)[0]
    edge_m = mesh.grid.centres[mesh.grid.free & (np.abs(mesh.grid.centres[..., 1]) < 0.02)][:, 0].max()
    rig = Rig(scripted(lambda odom: arc(0)), mesh, start=(edge_m - 0.6, 0, 0))
    rig.run(3)
    assert not touched(mesh, rig.path)


class Bench:
    """A shield on a robot that is put wherever the test says."""

    def __init__(self, depth=True, beams=(), **options):
        self.shield, self.now_s, self.state = Shield(depth, list(beams), **options), 0.0, np.zeros(5)

    def tick(self, seconds=0.1):
        self.now_s += seconds
        times = Times(self.now_s, 0.0, self.now_s)
        self.shield.on_heartbeat(True, PROFILE, times)
        self.shield.on_odometry(self.state.copy(), times)
        return times

    def look(self, mesh, blank=False, height_m=0.32):
        depth = see_depth(mesh, np.append(self.state, height_m), np.random.default_rng(int(10 * self.now_s)))
        self.shield.on_depth(*camera_messages(depth * np.uint16(not blank), DEPTH_CAMERA), self.tick())

    def walk(self, mesh, to_m):
        for x in np.linspace(self.state[0], to_m, 8):
            self.state[0] = x
            self.look(mesh)
        for _ in range(2):
            self.look(mesh)

    def ask(self, *velocity):
        self.shield.on_command(np.array(velocity, float), self.now_s)
        return self.shield.step(self.now_s)[0]


def test_it_backs_and_strafes_only_where_it_has_seen_and_turns_elsewhere_at_a_crawl(world):
    bench, mesh = Bench(), world("none")[0]
    bench.look(mesh)
    for wanted in [(-0.3, 0, 0), (-0.01, 0, 0), (0, 0.3, 0), (0, -0.02, 0)]:
        assert not bench.ask(*wanted).any()
    assert bench.ask(0, 0, -0.5)[2] == -0.25 and bench.ask(9, 0, 0)[0] == pytest.approx(0.3)
    bench.walk(mesh, 2.0)
    for wanted in [(-0.3, 0, 0), (0, -0.2, 0), (0, 0, 0.5)]:
        assert tuple(bench.ask(*wanted)) == wanted
    bench.tick(30)
    bench.look(mesh)
    assert not bench.ask(-0.3, 0, 0).any()


def test_a_low_box_is_remembered_below_the_view_and_invalid_depth_clears_nothing(world):
    bench, (mesh, _) = Bench(), world("low box", 1004)
    box = mesh.grid.centres[mesh.grid.occupied]
    near_m, bench.state[1] = box[:, 0].min(), box[:, 1].mean()
    bench.walk(mesh, near_m - 0.42)
    bench.tick(600)
    for blank in (False, True, False):
        bench.look(mesh, blank)
        assert bench.ask(0.3, 0, 0)[0] == 0
    bench.shield.forget()
    bench.look(mesh)
    assert bench.ask(0.3, 0, 0)[0] == 0.3  # So it was memory, and not sight, that held it.
    bench.look(mesh, blank=True)
    assert bench.ask(0.3, 0, 0)[0] == 0


def laser(ranges):
    header = SimpleNamespace(frame_id="laser")
    return SimpleNamespace(
        header=header, ranges=ranges, angle_min=-np.pi, angle_increment=np.pi / 180, range_min=0.1, range_max=12.0
    )


def cloud(points):
    rows = np.pad(np.asarray(points, "<f4"), ((0, 0), (0, 2)))
    fields = [SimpleNamespace(name=name, offset=4 * i, datatype=7) for i, name in enumerate("xyz")]
    layout = {"height": 1, "width": len(rows), "point_step": 20, "row_step": rows.nbytes, "is_bigendian": False}
    return SimpleNamespace(header=SimpleNamespace(frame_id="laser"), fields=fields, data=rows.tobytes(), **layout)


@pytest.fixture
def frames():
    """The laser faces backwards."""
    tree = FrameTree()
    tree.add("base_link", "laser", np.array([0.1, 0, 0.3, 0, 0, 1, 0]), None)
    return tree


def test_a_laser_guards_all_round_and_only_a_valid_beam_clears(frames):
    bench, far = Bench(False, ["scan"]), np.full(360, 5.0)
    behind = np.where(np.abs(np.arange(360) - 180) < 5, 0.52, far)
    for ranges, backs in [
        (far, True),
        (behind, False),
        (np.where(behind < 1, np.nan, far), False),
        (far * np.inf, True),
    ]:
        bench.shield.on_beams("scan", laser(ranges), frames, "base_link", bench.tick())
        assert (bench.ask(-0.3, 0, 0)[0] < 0) == backs and bench.ask(0.3, 0, 0)[0] == 0.3
    bench.shield.on_beams("scan", laser(far), FrameTree(), "base_link", bench.tick(0.5))
    assert not bench.ask(0.3, 0, 0).any() and "TF does not join" in bench.shield.fault(bench.now_s).message


@pytest.mark.parametrize(("height_m", "passes"), [(0.0, True), (0.2, False), (-0.2, False), (0.9, True)])
def test_a_point_cloud_shows_obstacles_and_drops_but_not_the_floor_or_what_is_overhead(frames, height_m, passes):
    x, y = np.mgrid[-1.5:1.5:0.02, -1.5:1.5:0.02].reshape(2, -1)
    floor = np.stack([x, y, np.full_like(x, -0.3)], 1)
    patch = (x < -0.32) & (x > -0.9) & (np.abs(y) < 0.4)
    points = np.vstack([floor[~patch | (height_m > 0.5)], floor[patch] + (0, 0, height_m)])
    bench = Bench(False, ["cloud"])
    bench.shield.on_beams("cloud", cloud(points), frames, "base_link", bench.tick())
    assert (bench.ask(0.3, 0, 0)[0] > 0) == passes


def test_nothing_drives_without_a_sensor_until_the_checks_are_turned_off_nor_ever_without_a_heartbeat():
    on, off = Bench(False), Bench(False, checks=False)
    on.tick(), off.tick()
    assert on.ask(0.3, 0, 0) is None and "shield:=false" in on.shield.fault(on.now_s).message
    assert off.ask(0.3, 0, 0)[0] == 0.3
    off.now_s += 0.31
    assert not off.ask(0.3, 0, 0).any() and off.ask(0.3, 0, 0) is None


@pytest.mark.parametrize(("height_m", "degrees", "refused"), [(0.32, 1, False), (0.5, 0, True), (0.32, 12, True)])
def test_a_camera_mounted_otherwise_than_in_training_is_refused(world, height_m, degrees, refused):
    shield, mesh, trunk = Shield(True, []), world("none")[0], np.array([0, 0, 0, 0, np.radians(degrees), height_m])
    for now_s in 0.6 * np.arange(1, 5):
        times = Times(now_s, 0.0, now_s)
        shield.on_heartbeat(False, PROFILE, times)
        shield.on_odometry(np.zeros(5), times)
        shield.on_depth(*camera_messages(see_depth(mesh, trunk, np.random.default_rng(0)), DEPTH_CAMERA), times)
    fault = shield.fault(now_s)
    assert (fault and fault.code) == ("CAMERA_MISMATCH" if refused else None)
