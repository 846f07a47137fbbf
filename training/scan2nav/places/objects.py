"""Propose objects from a scan's geometry, and cut pictures of them from its real frames."""

import cv2
import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from scan_mapping.captures import Capture
from scan_mapping.fusion import Surface
from scan_mapping.grid import Grid
from vln_common.camera import transform

SPACING_M = 0.04
HEIGHTS_M = (0.12, 1.9)
WALL_FROM_M, WALL_LENGTH_M, WALL_REACH_M = 1.15, 1.6, 0.09
MIN_AREA_M2, MIN_WIDTH_M, MIN_HEIGHT_M = 0.25, 0.2, 0.3
MAX_CANDIDATE_FRAMES = 600


def propose_objects(surface: Surface) -> list[np.ndarray]:
    """The points (N, 3) of each thing that stands on the floor and is not a wall, largest first."""
    sample = surface.thinned(SPACING_M)
    height_m = sample.points[:, 2]
    points = sample.points[(height_m > HEIGHTS_M[0]) & (height_m < HEIGHTS_M[1]) & ~_on_walls(sample)]
    if not len(points):
        return []
    grid = Grid.around(points, 0.05)
    low = grid.count(points[points[:, 2] < WALL_FROM_M]) > 0
    labels, count = ndimage.label(ndimage.binary_closing(low, np.ones((2, 2))), np.ones((3, 3)))
    label = labels[grid.cells(points)]
    objects = [points[label == number] for number in range(1, count + 1)]
    return sorted(filter(_is_furniture_sized, objects), key=len, reverse=True)


def outline(points: np.ndarray) -> np.ndarray:
    hull = cv2.convexHull(points[:, :2].astype(np.float32))
    return cv2.approxPolyDP(hull, 0.02, True)[:, 0].astype(float).round(2)


def _is_furniture_sized(points: np.ndarray) -> bool:
    if len(points) * SPACING_M**2 < MIN_AREA_M2 or points[:, 2].max() < MIN_HEIGHT_M or points[:, 2].min() > 0.8:
        return False
    return bool(min(cv2.minAreaRect(points[:, :2].astype(np.float32))[1]) >= MIN_WIDTH_M)


def _on_walls(sample: Surface) -> np.ndarray:
    """Walls are upright planes that are long above the height of most furniture."""
    xy, facing = sample.points[:, :2], sample.normals[:, :2]
    walls = np.zeros(len(xy), bool)
    left = np.flatnonzero((sample.points[:, 2] > WALL_FROM_M) & (np.abs(sample.normals[:, 2]) < 0.3))
    rng = np.random.default_rng(0)
    while len(left) * SPACING_M**2 > 0.3:
        trials = rng.choice(left, 60)
        near = np.abs(xy[left] @ facing[trials].T - (xy[trials] * facing[trials]).sum(1)) < 0.05
        near &= facing[left] @ facing[trials].T > 0.85
        plane = left[near[:, near.sum(0).argmax()]]
        if len(plane) * SPACING_M**2 < 0.3:
            break
        centre = xy[plane].mean(0)
        across, along = np.linalg.eigh(np.cov(xy[plane].T))[1].T
        across = across * np.sign(across @ facing[plane].mean(0))
        offset_m, position_m = (xy - centre) @ across, (xy - centre) @ along
        plane = np.union1d(plane, left[(np.abs(offset_m[left]) < 0.05) & (facing[left] @ across > 0.5)])
        marks = np.unique(np.round(position_m[plane] / 0.1)) * 0.1
        for run in np.split(marks, np.flatnonzero(np.diff(marks) > 1.3) + 1):  # A door's gap does not end a wall.
            if len(run) * 0.1 >= WALL_LENGTH_M:
                walls |= (np.abs(offset_m) < WALL_REACH_M) & (position_m > run[0] - 0.3) & (position_m < run[-1] + 0.3)
        left = np.setdiff1d(left, plane, assume_unique=True)
    return walls


def pictures(capture: Capture, objects: list[np.ndarray], count: int) -> list[list[Image.Image]]:
    """For each object, square crops from the frames that show most of it, from different sides."""
    frames = capture.frames[:: -(-len(capture.frames) // MAX_CANDIDATE_FRAMES)]
    samples = [points[:: max(1, len(points) // 300)] for points in objects]
    scores = np.zeros((len(objects), len(frames)))
    for f, frame in enumerate(frames):
        camera, rgb, depth_m = frame.load(160)
        log_grey = np.log(rgb.mean(2) + 10)
        detail = np.abs(log_grey - cv2.blur(log_grey, (5, 5))).clip(0, 0.15)
        camera_from_map = np.linalg.inv(frame.world_from_camera)
        for o, sample in enumerate(samples):
            points = transform(camera_from_map, sample)
            pixels = camera.project(points)
            inside = (points[:, 2] > 0.2) & ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(1)
            if inside.mean() > 0.25:
                x, y = pixels[inside].astype(int).T
                seen = np.abs(depth_m[y, x] - points[inside, 2]) < 0.12
                # Handles, screens and books say more than a blank side does.
                telling = (0.01 + detail[y, x])[seen].sum() / len(points)
                size = np.sqrt(np.ptp(x) * np.ptp(y)) / camera.height
                scores[o, f] = telling * inside.mean() ** 3 * min(size, 0.6)

    positions = np.stack([frame.world_from_camera[:3, 3] for frame in frames])
    crops: list[list[Image.Image]] = [[] for _ in objects]
    for points, score, chosen in zip(objects, scores, crops, strict=True):
        while len(chosen) < count and score.max() > 0:
            best = int(score.argmax())
            camera, rgb, _ = frames[best].load(1280)
            pixels = camera.project(transform(np.linalg.inv(frames[best].world_from_camera), points))
            low, high = np.quantile(pixels.clip(0, (camera.width, camera.height)), [0.01, 0.99], axis=0)
            margin = 0.08 * (high - low) + 4
            (left, top), (right, bottom) = np.array([low - margin, high + margin]).clip(0).astype(int)
            # Padding, unlike a wider crop, shows the model nothing else that it could name instead.
            crop = Image.fromarray(rgb[top:bottom, left:right])
            chosen.append(ImageOps.pad(crop, (max(crop.size),) * 2, color="grey"))
            bearings = np.arctan2(*(positions - points.mean(0))[:, :2].T)
            score *= np.where(np.cos(bearings - bearings[best]) > np.cos(0.5), 0.4, 1.0)
            score[best] = 0
    return crops
