"""A failed drive as a short video: the frames that the policy was given, beside the world from above."""

import io
from collections import Counter

import av
import cv2
import numpy as np

from scan2nav.evaluation.trials import Trial
from scan_mapping.nav2_map import map_image
from vln_common.planar import compose
from vln_common.robot import Robot

VIDEOS, MAX_FRAMES, FRAMES_A_SECOND = 3, 60, 6
HEIGHT_PX, BITS_A_SECOND = 224, 100_000
MARGIN_M = 0.8
GOAL, ROUTE, PATH = (233, 168, 32), (120, 160, 215), (210, 52, 28)


def worth_replaying(trials: list[Trial]) -> list[int]:
    """A few failures, of as many endings and goals as can be. A refusal has nothing to show."""
    left = [i for i, trial in enumerate(trials) if trial.ending not in ("arrived", "refused")]
    shown, chosen = Counter[str](), list[int]()
    while left and len(chosen) < VIDEOS:
        best = min(left, key=lambda i: (shown[trials[i].ending], shown[trials[i].episode.place]))
        shown.update([trials[best].ending, trials[best].episode.place])
        left.remove(best)
        chosen.append(best)
    return chosen


def replay(trial: Trial, robot: Robot, seen_px: int) -> bytes:
    """VP9 in WebM, which needs no licensed decoder. A long drive is played faster."""
    steps = np.linspace(0, len(trial.path) - 1, min(len(trial.path), MAX_FRAMES)).round().astype(int)
    camera = robot.camera.resized(min(robot.camera.width, seen_px))
    views = trial.world.render(camera, robot.camera_poses(trial.path[steps])).rgb
    width_px, above = 2 * round(HEIGHT_PX * camera.width / camera.height / 2), _Above(trial, robot)
    content = io.BytesIO()
    with av.open(content, "w", "webm") as container:
        stream = container.add_stream("libvpx-vp9", FRAMES_A_SECOND, {"deadline": "realtime", "cpu-used": "8"})
        codec = stream.codec_context
        codec.width, codec.height, codec.bit_rate = width_px + HEIGHT_PX, HEIGHT_PX, BITS_A_SECOND
        for view, step in zip(views, steps, strict=True):
            picture = np.hstack([cv2.resize(view, (width_px, HEIGHT_PX)), above.at(step)])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return content.getvalue()


class _Above:
    """The square of the world that holds the route and the drive."""

    def __init__(self, trial: Trial, robot: Robot) -> None:
        grid, self._path = trial.world.grid, trial.path
        corners = np.array([(1, 1, 0), (1.4, 0, 0), (1, -1, 0), (-1, -1, 0), (-1, 1, 0)])
        self._body = corners * (robot.length_m / 2, robot.width_m / 2, 0)
        points = np.vstack([trial.episode.route, trial.path[:, :2]])
        self._centre = (points.min(0) + points.max(0)) / 2
        self._px_a_metre = HEIGHT_PX / (np.ptp(points, axis=0).max() + 2 * MARGIN_M)
        scale = self._px_a_metre * grid.resolution_m
        picture = cv2.resize(map_image(grid), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        left, top = self._pixels(grid.origin[None] + (0, len(grid.free) * grid.resolution_m))[0]
        shift = np.array([[1, 0, left], [0, 1, top]], float)
        self._ground = np.dstack([cv2.warpAffine(picture, shift, (HEIGHT_PX, HEIGHT_PX), borderValue=205)] * 3)
        tinted = self._ground.copy()
        for outline in trial.goal.outlines:
            cv2.fillPoly(tinted, [self._pixels(outline)], GOAL)
        self._ground = cv2.addWeighted(self._ground, 0.4, tinted, 0.6, 0)
        cv2.polylines(self._ground, [self._pixels(trial.episode.route)], False, ROUTE, 2, cv2.LINE_AA)

    def at(self, step: int) -> np.ndarray:
        picture = self._ground.copy()
        cv2.polylines(picture, [self._pixels(self._path[: step + 1])], False, PATH, 2, cv2.LINE_AA)
        cv2.polylines(picture, [self._pixels(compose(self._path[step], self._body))], True, PATH, 1, cv2.LINE_AA)
        return picture

    def _pixels(self, points: np.ndarray) -> np.ndarray:
        return ((points[:, :2] - self._centre) * (1, -1) * self._px_a_metre + HEIGHT_PX / 2).round().astype(np.int32)
