"""Small worlds with one hazard, and scripted policies that drive into it. The robot starts at the origin, facing +x."""

import numpy as np
import trimesh

from scan2nav.houses.parts import add_to_scene, box, cylinder
from vln_common.planar import moved_by

HAZARDS = ("box", "low box", "pole", "chair", "table top", "stairs", "one step", "void", "wall", "slanted wall")


def course(path, hazard, seed):
    """Write the GLB. Gives the turn, in radians a waypoint, of a policy that drives into the hazard."""
    rng = np.random.default_rng(seed)
    paint = rng.integers(60, 220, (8, 8, 3), np.uint8)
    distance_m, turn = rng.uniform(1.7, 2.2), rng.uniform(-0.04, 0.04)
    x, y, yaw = moved_by(np.array([0.125, 0, turn]), distance_m / 0.125)
    aside, slant = rng.uniform(-0.15, 0.15), rng.uniform(-0.5, 0.5)

    def cuboid(xs, ys, zs):
        return box(xs, ys, zs, paint)

    def post(at_x, at_y, radius, top):
        return cylinder((at_x - radius, at_x + radius), (at_y - radius, at_y + radius), (0, top), paint)

    def steps(count):
        return [cuboid((0.28 * i, 4), (-4, 4), (-3, -0.17 * (i + 1))) for i in range(count)][-1:] + [
            cuboid((0.28 * i, 0.28 * (i + 1)), (-4, 4), (-3, -0.17 * (i + 1))) for i in range(count)
        ]

    legs = [post(dx, aside + dy, 0.015, 0.45) for dx in (0, 0.4) for dy in (0, 0.4)]
    parts = {
        "none": [],
        "box": [cuboid((0, 0.3), (aside - 0.15, aside + 0.15), (0, rng.uniform(0.2, 0.8)))],
        "low box": [cuboid((0, 0.2), (aside - 0.1, aside + 0.1), (0, rng.uniform(0.1, 0.14)))],
        "pole": [post(0, aside, 0.015, 1.5)],
        "chair": [*legs, cuboid((0, 0.4), (aside, aside + 0.4), (0.45, 0.48))],
        "table top": [cuboid((0, 0.6), (-0.7, 0.7), (0.47, 0.51))],
        "stairs": steps(8),
        "one step": steps(1),
        "void": [],
        "wall": [cuboid((0, 0.1), (-4, 4), (0, 2))],
        "slanted wall": [cuboid((0, 0.1), (-4, 4), (0, 2))],
    }[hazard]
    slant = np.copysign(rng.uniform(0.7, 1.0), slant) if hazard == "slanted wall" else slant
    parts.append(cuboid((-4, 0 if hazard in ("stairs", "one step", "void") else 5), (-4, 4), (-0.1, 0)))
    scene = trimesh.Scene()
    add_to_scene(scene, "course", [part.placed(x, y, yaw + slant) for part in parts])
    path.write_bytes(scene.export(file_type="glb"))
    return turn


def arc(turn, ahead=0.125):
    return moved_by(np.array([ahead, 0, turn]), np.arange(1.0, 9))
