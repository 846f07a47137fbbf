import numpy as np
import pytest
from helpers import shared, two_rooms
from PIL import Image

from scan2nav.episodes.site import Site
from scan2nav.evaluation.reality import true_places
from scan2nav.houses import generate_house
from scan_mapping.nav2_map import read_map
from scan_mapping.worlds.blocks import block_depth
from scan_mapping.worlds.handheld import sense_depth
from scan_mapping.worlds.mesh import MeshWorld
from scan_mapping.worlds.motion import sweep, touches
from scan_mapping.worlds.simulation import Simulation
from vln_common.camera import Camera, camera_pose
from vln_common.errors import InputError
from vln_common.planar import compose
from vln_common.robot import Robot

ROBOT = Robot()


def test_the_footprint_is_oriented():
    assert touches(two_rooms(0.5), ROBOT, np.array([[4, 2, 0], [4, 2, np.pi / 2]])).tolist() == [False, True]


def test_a_sweep_neither_tunnels_nor_slides():
    starts = np.array([[3, 1, 0], [3, 2, 0], [3.58, 1, np.pi / 2]])
    moves = np.array([[[2, 0, 0]], [[2, 0, 0]], [[0, 0, 3.1]]])
    ends, touched = sweep(two_rooms(), ROBOT, starts, moves)
    assert touched.tolist() == [True, False, True]  # The last clears the wall at both ends of its turn, not between.
    np.testing.assert_allclose(ends[:2], [[3.6, 1, 0], [5, 2, 0]], atol=0.015)


def test_contact_agrees_with_dense_sampling():
    grid, poses = two_rooms(), np.random.default_rng(0).uniform((3, 0.5, -3), (5, 3.5, 3), (400, 3))

    def sampled(margin_m):
        points = np.mgrid[-1:1:71j, -1:1:37j, 0:1].reshape(3, -1).T * (0.35 + margin_m, 0.18 + margin_m, 0)
        return ~grid.free[grid.cells(compose(poses[:, None], points))].all(1)

    touched = touches(grid, ROBOT, poses)
    assert 50 < touched.sum() < 350 and (sampled(0) <= touched).all() and (touched <= sampled(0.01)).all()


def test_a_seed_gives_one_house(house, tmp_path):
    for seed in (3, 4):
        generate_house(tmp_path / f"{seed}.glb", seed, rooms=2)
    assert (tmp_path / "3.glb").read_bytes() == house.path.read_bytes() != (tmp_path / "4.glb").read_bytes()


@pytest.mark.parametrize(("seed", "rooms"), [(10, 3), (11, 4), (12, 6)])
def test_the_robot_can_reach_every_piece_of_furniture(tmp_path, seed, rooms):
    generate_house(tmp_path / "house.glb", seed, rooms)
    world = MeshWorld(tmp_path / "house.glb", ROBOT)
    places = true_places(world)
    assert len(places) >= 1.5 * rooms
    assert Site.of(world.grid, world.walls, ROBOT, places).aliases.keys() == {place.name for place in places}


def test_depth_is_along_the_axis_and_relighting_changes_only_colour(house):
    spot = house.grid.centres.reshape(-1, 2)[house.grid.clearance_m.argmax()]
    camera, down = ROBOT.camera.resized(64), camera_pose(np.array([[*spot, 0.8]]), np.zeros(1), np.pi / 2)
    views, relit = house.render(camera, down), house.relit(0).render(camera, down)
    np.testing.assert_allclose(views.depth_m, 0.8, atol=1e-4)
    assert views.rgb.std((0, 1, 2)).min() > 1 and np.abs(views.rgb.astype(int) - relit.rgb).mean() > 8
    assert (views.depth_m == relit.depth_m).all()


def test_sensed_depth_has_holes_and_noise_that_grows_with_range():
    near, far = (sense_depth(np.full((360, 480), d, np.float32), np.random.default_rng(0)) for d in (1, 4))
    assert 0.005 < (near == 0).mean() < 0.1
    assert 0.001 < near[near > 0].std() < far[far > 0].std() / 5


def test_a_real_glb_agrees_with_its_laser_map():
    world = MeshWorld(shared("worlds/small_house/small_house.glb"), ROBOT)
    laser = read_map(shared("worlds/small_house/map.yaml"))
    assert world.grid.free[world.grid.cells(laser.centres[laser.clearance_m > 0.4])].mean() > 0.95
    assert np.median(world.grid.clearance_m[world.grid.cells(laser.centres[laser.occupied])]) < 0.05


def test_a_file_that_is_no_glb_is_refused(tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "house.glb", "PNG")
    with pytest.raises(InputError, match="not a readable GLB"):
        MeshWorld(tmp_path / "house.glb", ROBOT)


def test_the_simulation_limits_holds_and_drops_commands(house):
    simulation = Simulation.open(house.path, "", "auto")
    start = simulation.pose.copy()
    simulation.command((9.0, 0.0, 0.0), 0.0)
    simulation.advance(3.0)
    simulation.command((float("nan"), 0.0, 1.0), 3.0)
    simulation.advance(4.0)
    np.testing.assert_allclose(simulation.pose - start, [0.3 * 0.5, 0, 0], atol=1e-9)
    for second in range(4, 60):
        simulation.command((0.3, 0.0, 0.0), second)
    assert simulation.touching and not touches(house.grid, ROBOT, simulation.pose[None])[0]
    with pytest.raises(InputError, match="not in free space"):
        Simulation.open(house.path, "", "0, 0, 0")


def test_a_maps_own_depth_is_its_floor_and_its_blocked_cells():
    camera, pose = Camera.centred(41, 41, 20.0), Robot().camera_poses(np.array([2.0, 1.0, 0.0]))
    depth_m = block_depth(two_rooms(), camera, pose)
    assert (depth_m[20, 20], depth_m[0, 20], depth_m[40, 20]) == pytest.approx((1.65, 1.65, 0.4), abs=0.012)
