"""Put one map on another: a further capture on a scene, or a scene on a user's Nav2 map."""

import cv2
import numpy as np
import open3d as o3d
from scipy import ndimage, optimize

from scan_mapping.fusion import Surface
from scan_mapping.grid import Grid
from vln_common.errors import InputError
from vln_common.planar import compose, relative

NEAR_M = 2.0
TRIES = 8
LEAST_WALL_M, LEAST_FLOOR_M2 = 3.0, 1.0
LEAST_SHARE, MOST_CLASH, RIVAL = 0.5, 0.04, 0.85
"""Shares: of obstacles, those that match; of free floor, what is blocked; and of the best score, a rival's."""


def align_maps(
    source: Grid, target: Grid, start: np.ndarray, near: tuple[float, float] | None, what: str
) -> np.ndarray:
    """(4, 4) target_from_source. With `near`, the source's point `start` must land within `NEAR_M` of it."""
    walls, floor = source.centres[source.occupied] - start, source.centres[source.clearance_m > 0.12] - start
    no_fit = InputError(f"{what} fits nowhere on the map. They must share a few metres of walls and furniture.")
    if not (len(walls) and len(floor) and target.occupied.any()):
        raise no_fit
    apart_m = ndimage.distance_transform_edt(~target.occupied) * target.resolution_m
    open_floor = (target.free & (apart_m > 0.2)).astype(float)
    # What a wall, and what free floor, gains by landing on each cell.
    gains = np.exp(-((apart_m / 0.12) ** 2)) - 0.5 * open_floor, 0.03 * open_floor - 2.0 * target.occupied

    def values(field: np.ndarray, pose: np.ndarray, points: np.ndarray) -> np.ndarray:
        cells = (compose(pose, np.pad(points, ((0, 0), (0, 1))))[:, :2] - target.origin) / target.resolution_m - 0.5
        return ndimage.map_coordinates(field, cells.T[::-1], order=1)

    stride = 1 + len(floor) // 3000

    def loss(pose: np.ndarray) -> float:
        return -float(values(gains[0], pose, walls).sum() + stride * values(gains[1], pose, floor[::stride]).sum())

    fits = []
    for guess in _search(gains, target, walls, floor, near):
        simplex = guess + np.vstack([np.zeros(3), np.diag([0.1, 0.1, 0.03])])
        fits.append(
            optimize.minimize(
                loss, guess, method="Nelder-Mead", options={"initial_simplex": simplex, "xatol": 2e-3, "fatol": np.inf}
            )
        )
    if not fits:
        raise no_fit
    best = min(fits, key=lambda fit: fit.fun)
    matched, astray = (values(field.astype(float), best.x, walls) > 0.5 for field in (apart_m < 0.12, open_floor))
    clash, shared = (values(field.astype(float), best.x, floor).sum() for field in (target.occupied, target.free))
    wall_m, floor_m2 = 0.25 * len(np.unique(walls[matched] // 0.25, axis=0)), shared * source.resolution_m**2
    clashes = matched.sum() < LEAST_SHARE * (matched | astray).sum() or clash > MOST_CLASH * shared
    if wall_m < LEAST_WALL_M or floor_m2 < LEAST_FLOOR_M2 or clashes:
        raise no_fit
    for rival in fits:
        if rival.fun < RIVAL * best.fun and _differ(rival.x, best.x):
            places = " or ".join(f"({x:.1f}, {y:.1f})" for x, y, _ in (best.x, rival.x))
            raise InputError(
                f"{what} fits the map in more than one way, beginning at {places}. Say roughly where on the map it "
                "began, with --near X Y, or scan more of what they share."
            )
    x, y, yaw = compose(best.x, np.append(-start, 0.0))
    return np.array([[np.cos(yaw), -np.sin(yaw), 0, x], [np.sin(yaw), np.cos(yaw), 0, y], [0, 0, 1, 0], [0, 0, 0, 1]])


def _differ(a: np.ndarray, b: np.ndarray) -> bool:
    x, y, yaw = relative(a, b)
    return bool(np.hypot(x, y) > 0.6 or abs(yaw) > 0.25)


def _search(
    gains: tuple[np.ndarray, np.ndarray],
    target: Grid,
    walls: np.ndarray,
    floor: np.ndarray,
    near: tuple[float, float] | None,
) -> list[np.ndarray]:
    """The best few distinct poses, from every heading and every shift on a coarse grid."""
    radius_m = np.linalg.norm(np.vstack([walls, floor]), axis=1).max()
    cell_m = max(0.12, (max(target.free.shape) * target.resolution_m + 2 * radius_m) / 500)
    scale, half = target.resolution_m / cell_m, int(radius_m / cell_m) + 1
    coarse = np.dstack(
        [cv2.resize(g.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for g in gains]
    )
    centres = Grid(coarse[..., 0], coarse[..., 0], target.origin, cell_m).centres
    allowed = np.linalg.norm(centres - near, axis=-1) < NEAR_M + cell_m if near else np.ones(centres.shape[:2], bool)
    padded, edges = np.pad(coarse, ((half, half), (half, half), (0, 0))), (np.arange(-half, half + 2) - 0.5) * cell_m
    peaks = []
    for yaw in np.arange(0, 2 * np.pi, min(0.07, 2.5 * cell_m / radius_m)) if allowed.any() else ():
        turn = np.array([[np.sin(yaw), np.cos(yaw)], [np.cos(yaw), -np.sin(yaw)]])
        stamp = np.dstack([np.histogramdd(points @ turn.T, (edges, edges))[0] for points in (walls, floor)])
        scores = np.where(allowed, cv2.matchTemplate(padded, stamp.astype(np.float32), cv2.TM_CCORR), -np.inf)
        tops = np.flatnonzero((scores == ndimage.maximum_filter(scores, 7)) & allowed)
        peaks += [
            (scores.flat[i], np.append(centres.reshape(-1, 2)[i], yaw)) for i in tops[scores.flat[tops].argsort()[-3:]]
        ]
    chosen: list[np.ndarray] = []
    for _, pose in sorted(peaks, key=lambda peak: -peak[0]):
        if len(chosen) < TRIES and all(_differ(pose, other) for other in chosen):
            chosen.append(pose)
    return chosen


def align_surfaces(source: Surface, target: Surface, guess: np.ndarray) -> np.ndarray:
    """A map is good to a cell. Pictures from two captures need better."""
    clouds = []
    for surface in (source.thinned(0.05), target.thinned(0.05)):
        clouds.append(o3d.geometry.PointCloud(o3d.utility.Vector3dVector(surface.points)))
        clouds[-1].normals = o3d.utility.Vector3dVector(surface.normals)
    icp = o3d.pipelines.registration
    # The reach stays under a wall's thickness, or its two faces would pull together.
    found = icp.registration_icp(*clouds, 0.07, guess, icp.TransformationEstimationPointToPlane(icp.CauchyLoss(0.02)))
    centre = np.append(source.points.mean(0), 1)
    return np.array(found.transformation) if np.abs((found.transformation - guess) @ centre).max() < 0.15 else guess
