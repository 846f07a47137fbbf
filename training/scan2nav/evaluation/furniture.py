"""Move a fifth of a mesh's furniture to free spots nearby, so that given episodes can still be driven."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from scan2nav.episodes.episode import Episode
from scan2nav.episodes.goals import Goal, least_clearance_m
from scan2nav.evaluation.objects import MeshObject, mesh_objects
from scan2nav.evaluation.reality import moved_points
from scan_mapping.worlds.mesh import MeshWorld, covered
from vln_common.planar import compose

SHARE = 0.2
SHIFT_M, TURN_RAD = (0.5, 1.5), np.radians(20)
TRIES = 60
SIDES_M, TALLEST_M, RESTING_M = (0.15, 3.2), 2.3, 0.12
"""What is thinner, longer or taller is part of the building."""
DETOUR_M = 1.5


@dataclass(frozen=True)
class Piece:
    outline: np.ndarray
    nodes: list[int]
    """Its own, and those of what stands on it."""


class Furniture:
    def __init__(self, world: MeshWorld) -> None:
        self._world, self._grid = world, world.grid
        objects = mesh_objects(world.mesh)
        self.pieces: list[Piece] = []
        taken: list[int] = []
        for base in sorted(filter(_is_furniture, objects), key=lambda base: -base.area_m2):
            nodes = [n for other in objects if other is base or _rests_on(other, base) for n in other.nodes]
            self.pieces.append(Piece(base.outline, [node for node in nodes if node not in taken]))
            taken += nodes
        fixed = world.mesh.triangles[~np.isin(world.mesh.node, taken)]
        floor = world.grid.free | world.grid.fill([piece.outline for piece in self.pieces])
        self._bare = floor & ~covered(world.grid, fixed, world.robot.step_height_m, world.robot.body_height_m)
        self._roomy = self._bare & ~covered(world.grid, fixed, world.robot.body_height_m, 1.5)

    def shuffled(
        self, rng: np.random.Generator, goals: Mapping[str, Goal], episodes: list[Episode]
    ) -> tuple[MeshWorld, int]:
        """A world in which none of these episodes' goals has moved, and how many pieces have."""
        wanted = {label for episode in episodes for label in episode.places}
        targets = [self._grid.fill([outline]) for label in wanted for outline in goals[label].outlines]
        outlines, triangles = [piece.outline for piece in self.pieces], self._world.mesh.triangles.copy()
        moved = 0
        for i in rng.permutation(len(self.pieces)):
            if moved >= max(1, round(SHARE * len(self.pieces))):
                break
            body = self._grid.fill([outlines[i]])
            if any(target[body].sum() > 0.3 * np.count_nonzero(target) for target in targets):
                continue
            if (move := self._spot(rng, outlines[i], outlines[:i] + outlines[i + 1 :], episodes)) is not None:
                own = np.isin(self._world.mesh.node, self.pieces[i].nodes)
                triangles[own, :, :2] = moved_points(move, triangles[own].reshape(-1, 3)).reshape(-1, 3, 2)
                outlines[i], moved = moved_points(move, outlines[i]), moved + 1
        return self._world.rearranged(triangles), moved

    def _spot(
        self, rng: np.random.Generator, outline: np.ndarray, others: list[np.ndarray], episodes: list[Episode]
    ) -> np.ndarray | None:
        """A move that takes an outline through no wall to empty floor, if there is one that keeps the ways open."""
        grid, centre = self._grid, outline.mean(0)
        empty = ~grid.fill(others)
        before = self._clearance_m(self._bare & empty & ~grid.fill([outline]))
        for _ in range(TRIES):
            bearing, turn = rng.uniform(-np.pi, np.pi), rng.uniform(-TURN_RAD, TURN_RAD)
            to = centre + rng.uniform(*SHIFT_M) * np.array([np.cos(bearing), np.sin(bearing)])
            move = compose(np.append(to, turn), np.append(-centre, 0.0))
            body = grid.fill([moved_points(move, outline)])
            fits = self._roomy[body].all() and empty[body].all()
            if fits and self._bare[grid.cells(np.linspace(centre, to, 200))].all():
                after = self._clearance_m(self._bare & empty & ~body)
                if self._stays_open(before, after, body, episodes):
                    return move
        return None

    def _clearance_m(self, free: np.ndarray) -> np.ndarray:
        cells = cv2.distanceTransform(free.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        return (cells - 0.5) * self._grid.resolution_m

    def _stays_open(self, before: np.ndarray, after: np.ndarray, body: np.ndarray, episodes: list[Episode]) -> bool:
        """Starts keep room to turn, ends stay clear, and a piece that stands on a route can be passed close by."""
        grid, robot = self._grid, self._world.robot
        least_m = least_clearance_m(robot)
        starts, ends = (grid.cells(np.array([episode.route[k] for episode in episodes])) for k in (0, -1))
        for cells, room_m in ((starts, robot.turning_radius_m + 0.1), (ends, least_m)):
            if (after[cells] < np.minimum(before[cells], room_m)).any():
                return False
        on_route = grid.count(np.concatenate([episode.route for episode in episodes])) > 0
        reach = round(DETOUR_M / grid.resolution_m)
        window = tuple(slice(max(0, axis.min() - reach), axis.max() + reach) for axis in body.nonzero())
        for part in (window, np.s_[:, :]):
            was, now = (ndimage.label(clearance[part] >= least_m)[0][on_route[part]] for clearance in (before, after))
            pairs = np.unique(np.stack([was, now])[:, (was > 0) & (now > 0)], axis=1)
            if len(set(pairs[0])) < pairs.shape[1]:
                return False
        return True


def _is_furniture(thing: MeshObject) -> bool:
    short_m, long_m = sorted(cv2.minAreaRect(thing.outline.astype(np.float32))[1])
    return SIDES_M[0] < short_m and long_m < SIDES_M[1] and thing.low_m < RESTING_M < thing.high_m < TALLEST_M


def _rests_on(thing: MeshObject, base: MeshObject) -> bool:
    over = cv2.pointPolygonTest(base.outline.astype(np.float32), thing.outline.mean(0).tolist(), False) > 0
    return over and RESTING_M <= thing.low_m < base.high_m + RESTING_M and thing.area_m2 <= base.area_m2
