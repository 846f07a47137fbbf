"""Frames of the scan above the twin's renders of them, kept so that a report needs no capture."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from scan_mapping.captures import Capture
from scan_mapping.scene import ColourLens
from scan_mapping.worlds.world import World
from vln_common.files import atomic

COUNT, HEIGHT_PX = 5, 240


def write_previews(path: Path, capture: Capture, twin: World, lens: ColourLens) -> None:
    columns = []
    for index in np.linspace(0, len(capture.frames) - 1, COUNT).astype(int):
        frame = capture.frames[index]
        camera, rgb, _ = frame.load(320)
        pair = np.vstack([rgb, twin.render(lens.apply(camera), frame.world_from_camera[None]).rgb[0]])
        columns.append(cv2.resize(pair, (round(camera.width * HEIGHT_PX / camera.height), 2 * HEIGHT_PX)))
    with atomic(path) as scratch:
        Image.fromarray(np.hstack(columns)).save(scratch, quality=88)
