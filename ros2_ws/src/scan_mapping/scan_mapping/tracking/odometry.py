"""Follow the camera from frame to frame. Where it is lost, a new stretch begins."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from scan_mapping.captures.capture import Capture, Frame
from scan_mapping.sightings import FEW_FRAMES, key_frames, loaded
from scan_mapping.tracking.graph import Edge
from scan_mapping.tracking.registration import Fit, consensus, match, register
from scan_mapping.tracking.views import View, make_view
from vln_common.progress import track

RATE_HZ = 7.0
"""Video is thinned to about this. A hand turns 15 degrees between such frames."""
LEAST_MATCHES, MANY_MATCHES = 7, 15
LEAST_SAMPLES = 100
STEADY = np.diag(np.repeat([0.12, 0.08], 3) ** -2.0)
"""The information in supposing that the camera goes on as it was."""
NO_MATCHES = np.zeros((0, 6))


@dataclass
class Trail:
    frames: list[Frame] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    poses: list[np.ndarray] = field(default_factory=list)
    stretches: list[int] = field(default_factory=list)
    """Poses of different stretches are unrelated."""
    edges: list[Edge] = field(default_factory=list)


def follow(capture: Capture, guided: bool, skipped: Counter[str]) -> Trail:
    """`guided` takes the capture's own poses as odometry, which carries it through whatever the frames cannot."""
    frames = key_frames(capture).frames if guided else _thinned(capture)
    trail, step = Trail(), np.eye(4)
    for frame, view in track(loaded(frames, make_view, skipped), "Tracking the camera", len(frames)):
        if len(view.samples) < LEAST_SAMPLES and not guided:
            skipped["too little depth to track by"] += 1
            continue
        here = len(trail.views)
        pose, stretch = frame.world_from_camera if guided else np.eye(4), trail.stretches[-1] + 1 if here else 0
        if here and guided:
            step = np.linalg.inv(trail.frames[-1].world_from_camera) @ frame.world_from_camera
            size = np.linalg.norm(step[:3, 3]) + np.linalg.norm(step[:3, :3] - np.eye(3)) / 2
            trust = np.eye(6) / (0.004 + 0.04 * size) ** 2
            trail.edges.append(Edge(here - 1, here, step, trust))
            pose, stretch = trail.poses[-1] @ step, 0
            if (fit := near_guess(trail.views[-1], view, step, 0.1, 0.1)).is_good:
                trail.edges.append(Edge(here - 1, here, fit.target_from_source, fit.information))
        for before in range(here - 1, max(here - 4, -1), -1) if not guided else ():
            guess = np.linalg.inv(trail.poses[before]) @ trail.poses[-1] @ step
            if trail.stretches[before] == trail.stretches[-1] and (found := _step(trail.views[before], view, guess)):
                pose, stretch = trail.poses[before] @ found.target_from_source, trail.stretches[before]
                trail.edges.append(Edge(before, here, found.target_from_source, found.information + STEADY))
                step = np.linalg.inv(trail.poses[-1]) @ pose
                break
        trail.frames.append(frame)
        trail.views.append(view)
        trail.poses.append(pose)
        trail.stretches.append(stretch)
    return trail


def near_guess(target: View, source: View, guess: np.ndarray, reach_m: float, reach_rad: float) -> Fit:
    """By features where enough agree within reach, which keeps a repeating floor from matching a tile away."""
    pose, matches = consensus(match(target, source), guess, reach_m, reach_rad)
    if len(matches) >= LEAST_MATCHES and (fit := register(target, source, pose, matches, 0.06)).is_good:
        return fit
    return register(target, source, guess, NO_MATCHES, min(reach_m, 0.3))


def _step(target: View, source: View, guess: np.ndarray) -> Fit | None:
    fits = [near_guess(target, source, guess, 0.35, 0.6)]
    if not (fits[0].is_good and fits[0].matches >= MANY_MATCHES):
        fits += [
            register(target, source, start, NO_MATCHES, 0.3) for start in (guess, np.eye(4))[not fits[0].matches :]
        ]

    def merit(fit: Fit) -> float:
        surprise = np.linalg.norm((fit.target_from_source - guess)[:3])
        return float(4 * fit.agreement + 0.2 * fit.overlap + 0.02 * fit.matches - surprise)

    return max((fit for fit in fits if fit.is_good), key=merit, default=None)


def _thinned(capture: Capture) -> list[Frame]:
    stamps = [frame.stamp_s for frame in capture.frames]
    stride = 1 if len(stamps) <= FEW_FRAMES else max(1, round(1 / RATE_HZ / max(np.median(np.diff(stamps)), 1 / 120)))
    return list(capture.frames[::stride])
