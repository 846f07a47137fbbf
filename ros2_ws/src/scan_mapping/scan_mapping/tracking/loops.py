"""Find where the camera saw the same thing twice."""

import numpy as np
from scipy.spatial import KDTree

from scan_mapping.tracking.graph import Edge, optimise
from scan_mapping.tracking.odometry import MANY_MATCHES, Trail, near_guess
from scan_mapping.tracking.registration import consensus, match, register
from scan_mapping.tracking.views import View
from vln_common.camera import transform
from vln_common.progress import track

ROUNDS = ((2, 8, 0.2), (8, 50, 0.3), (50, 250, 0.5), (250, np.inf, 1.0), (30, np.inf, 0.15))
"""The least and most frames between the two of a pair, and how far off in metres their guess may be.

Short loops come first, so that little drift is left when long ones are sought, and their search can stay narrow.
"""
PARTNERS = 2
PROBES, CANDIDATES = 12, 150


def close_loops(views: list[View], poses: np.ndarray, edges: list[Edge]) -> np.ndarray:
    found: dict[tuple[int, int], Edge] = {}
    poses = optimise(poses, edges, 3)
    for least, most, reach_m in track([r for r in ROUNDS if r[0] < len(views)], "Closing loops"):
        for i, j in _pairs(views, poses, least, most):
            guess = np.linalg.inv(poses[i]) @ poses[j]
            fit = near_guess(views[i], views[j], guess, reach_m, 0.05 + 0.3 * reach_m)
            moved_m = np.linalg.norm((fit.target_from_source - guess)[:3, 3])
            if fit.is_good and fit.overlap > 0.25 and moved_m < reach_m:
                found[i, j] = Edge(i, j, fit.target_from_source, fit.information)
        poses = optimise(poses, [*edges, *found.values()])
    return poses


def _pairs(views: list[View], poses: np.ndarray, least: int, most: float) -> list[tuple[int, int]]:
    """For each view, earlier ones that look at the same spot from about the same side."""
    centres = [
        transform(pose, view.samples[:, :3].sum(0) / max(len(view.samples), 1))
        for view, pose in zip(views, poses, strict=True)
    ]
    looks = np.hstack([centres, 1.2 * poses[:, :3, 2]])
    distances, nearest = KDTree(looks).query(looks, np.arange(1, min(60, len(views)) + 1))
    pairs = []
    for j, (apart, others) in enumerate(zip(distances, nearest, strict=True)):
        chosen: list[int] = []
        for i in others[(j - others >= least) & (j - others < most) & (apart < 1.3)].tolist():
            if len(chosen) < PARTNERS and all(abs(i - other) >= least / 2 for other in chosen):
                chosen.append(i)
        pairs += [(i, j) for i in chosen]
    return pairs


def join_stretches(trail: Trail) -> np.ndarray:
    """Move every stretch that can be recognised into the longest. Gives which frames are in that."""
    stretches, poses = np.array(trail.stretches), trail.poses
    joined = stretches == np.bincount(stretches).argmax()
    tried = {stretch: np.zeros(len(joined), bool) for stretch in np.unique(stretches[~joined]).tolist()}
    while waiting := [s for s, against in tried.items() if (joined & ~against).sum() > 0.2 * against.sum()]:
        known = np.flatnonzero(joined)
        stretch = min(waiting, key=lambda s: np.abs(known - np.searchsorted(stretches, s)).min())
        own, known = np.flatnonzero(stretches == stretch), np.flatnonzero(joined & ~tried[stretch])
        tried[stretch] = joined.copy()
        if edges := _recognise(trail, own, known) if len(own) > 1 else []:
            correction = _correction(poses, edges[0])
            for index in own:
                poses[index] = correction @ poses[index]
            trail.edges += edges
            joined[own] = True
            del tried[stretch]
    return joined


def _correction(poses: list[np.ndarray], edge: Edge) -> np.ndarray:
    return poses[edge.target] @ edge.target_from_source @ np.linalg.inv(poses[edge.source])


def _recognise(trail: Trail, own: np.ndarray, known: np.ndarray) -> list[Edge]:
    """With no guess, it takes two frames that agree, each on many features and on surfaces that cannot slide."""
    ends = np.append(own[:PROBES], own[-PROBES:]) if len(own) > 3 * PROBES else own
    edges: list[Edge] = []
    for j in np.unique(np.append(ends[:: 1 + len(ends) // PROBES], own[:: 1 + len(own) // PROBES])).tolist():
        by_time = known[np.abs(known - j).argsort()]
        others = np.unique(np.append(by_time[: CANDIDATES // 3], by_time[:: 1 + len(known) // CANDIDATES])).tolist()
        matches = {i: match(trail.views[i], trail.views[j]) for i in others}
        for i in sorted(others, key=lambda i: -len(matches[i]))[:8]:
            pose, agreed = consensus(matches[i], np.eye(4), 3.0, 1.2)
            fit = len(agreed) >= MANY_MATCHES and register(trail.views[i], trail.views[j], pose, agreed, 0.06)
            if fit and fit.is_good and fit.fixed >= 5:
                edge = Edge(i, j, fit.target_from_source, fit.information)
                for other in edges:
                    apart = (_correction(trail.poses, edge) - _correction(trail.poses, other)) @ trail.poses[j]
                    if np.abs(apart).max() < 0.15:
                        return [edge, other]
                edges.append(edge)
                break
    return []
