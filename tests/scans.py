"""Small simulated scans, held in memory."""

from dataclasses import dataclass, replace

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from scan2nav.houses.parts import add_to_scene, box
from scan_mapping.captures import Capture, Frame, nerfstudio
from scan_mapping.mapping import build_map, survey
from scan_mapping.worlds.handheld import photograph
from scan_mapping.worlds.mesh import MeshWorld
from vln_common.camera import Camera, camera_pose
from vln_common.lens import Lens
from vln_common.messages import millimetres
from vln_common.robot import Robot

CAMERA = Camera.centred(192, 144, 140.0)
PAINT = np.kron(np.random.default_rng(0).integers(40, 240, (12, 12, 3), np.uint8), np.ones((8, 8, 1), np.uint8))


def block(x, y, z):
    return box(x, y, z, PAINT)


def room(path, *extra, floor=((-2, 2), (-1.6, 1.6))):
    """4 x 3.2 m, with a cupboard in one corner and a bench along a wall, so that no two ways round look alike."""
    walls = [block((x, x + 0.1), (-1.7, 1.7), (-3, 2.2)) for x in (-2.1, 2)]
    walls += [block((-2, 2), (y, y + 0.1), (-3, 2.2)) for y in (-1.7, 1.6)]
    fittings = [
        block(*floor, (-0.1, 0)),
        block((-2, -1.3), (0.6, 1.6), (0, 1.1)),
        block((-1.2, 0.2), (-1.6, -1.2), (0, 0.45)),
    ]
    scene = trimesh.Scene()
    add_to_scene(scene, "room", [*walls, *fittings, *extra])
    path.write_bytes(scene.export(file_type="glb"))
    return MeshWorld(path, Robot())


def circuit(count=70, centre=(0, 0), radius_m=0.7):
    """Once round a circle, turning 17 degrees a frame and nodding."""
    i = np.arange(count)
    around = 2 * np.pi * i / count
    places = np.column_stack(
        [centre[0] + radius_m * np.cos(around), centre[1] + radius_m * np.sin(around), 1.3 + 0.07 * np.sin(i / 5)]
    )
    return camera_pose(places, 0.3 * i, 0.7 + 0.3 * np.cos(0.19 * i))


@dataclass(frozen=True)
class Scan:
    poses: np.ndarray
    rgb: list
    depth_m: list
    camera: Camera = CAMERA

    @classmethod
    def of(cls, worlds, poses, camera=CAMERA):
        """`worlds` is one, or one for each frame."""
        rng, worlds = np.random.default_rng(0), worlds if isinstance(worlds, list) else [worlds] * len(poses)
        rgb, depth_m = zip(
            *(photograph(w, camera, p, 1.0, rng) for w, p in zip(worlds, poses, strict=True)), strict=True
        )
        return cls(poses, list(rgb), [millimetres(d) * np.float32(0.001) for d in depth_m], camera)

    @property
    def stamps(self):
        return 1.7e9 + 0.25 * np.arange(len(self.poses))

    def capture(self, **changes):
        rows = zip(self.poses, self.rgb, self.depth_m, self.stamps, strict=True)
        frames = [Frame(self.camera, p, lambda c=c: c, lambda d=d: d, stamp_s=float(t)) for p, c, d, t in rows]
        return replace(Capture("scan", "memory", frames, []), **changes)

    def write(self, folder):
        writer = nerfstudio.Writer(folder, Lens(self.camera))
        for rgb, depth_m, stamp_s in zip(self.rgb, self.depth_m, self.stamps, strict=True):
            writer.add(rgb, depth_m, float(stamp_s))
        writer.finish(self.poses)
        return folder


def mapped(capture, **options):
    surveyed = survey(capture, **options)
    return build_map(surveyed.surface.points, surveyed.sightings, Robot())


def state(grid, x, y):
    cell = grid.cells(np.array([x, y]))
    return "occupied" if grid.occupied[cell] else "free" if grid.free[cell] else "unseen"


def likeness(a, b):
    """Of the floor that either map frees, the share that both do."""
    both = b.free[b.cells(a.centres[a.free])].sum()
    return both / (a.free.sum() + b.free.sum() - both)


def trajectory_error_m(found, truth):
    """RMSE, after the best rigid motion."""
    a, b = (poses[:, :3, 3] - poses[:, :3, 3].mean(0) for poses in (found, truth))
    return float(np.sqrt(np.square(Rotation.align_vectors(b, a)[0].apply(a) - b).sum(1).mean()))
