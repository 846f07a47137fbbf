"""Record3D: a .r3d file, which is a ZIP, or its EXR and JPG export. Poses have OpenGL's axes."""

import io
from functools import partial

import numpy as np
from pydantic import BaseModel, Field

from scan_mapping.captures.capture import MISSING, NOT_RIGID, OPENGL_AXES, Capture, Choices, Frame, checked_camera
from scan_mapping.captures.images import confident, decoding, read_rgb
from scan_mapping.captures.storage import Entry, exists, numbered, read_bytes
from vln_common.camera import Pixels
from vln_common.files import read_data
from vln_common.frames import is_pose, rigid


class _Metadata(BaseModel):
    w: Pixels
    h: Pixels
    K: list[float] = Field(min_length=9, max_length=9)
    """By columns, and for the colour's size."""
    poses: list[tuple[float, float, float, float, float, float, float]]
    """qx, qy, qz, qw, x, y, z."""
    frameTimestamps: list[float] = Field(default_factory=list)
    perFrameIntrinsicCoeffs: list[tuple[float, float, float, float]] = Field(default_factory=list)
    fps: float = Field(default=30.0, gt=0)


def recognises(root: Entry) -> bool:
    packed = exists(root / "metadata") and (root / "rgbd/").exists()
    return packed or (exists(root / "metadata.json") and (root / "depth/").exists())


def read(root: Entry, choices: Choices) -> Capture:
    packed = exists(root / "metadata")
    index = root / ("metadata" if packed else "metadata.json")
    meta = read_data(index, _Metadata, is_json=True)
    colours = numbered(root / ("rgbd/" if packed else "rgb/"), "jpg", "jpeg", "png")
    depths = numbered(root / "rgbd/", "depth") if packed else numbered(root / "depth/", "exr")
    confidences = numbered(root / "rgbd/", "conf")
    frames: list[Frame] = []
    files: list[Entry] = []
    capture = Capture(root, "record3d", frames, files)
    for number, row in enumerate(meta.poses):
        pose = np.roll(row, 3)
        if number not in depths or number not in colours:
            capture.skipped[MISSING] += 1
        elif not is_pose(pose):
            capture.skipped[NOT_RIGID] += 1
        else:
            own = meta.perFrameIntrinsicCoeffs[number : number + 1]
            fx, fy, cx, cy = own[0] if own else (meta.K[i] for i in (0, 4, 6, 7))
            camera = checked_camera(index, width=meta.w, height=meta.h, fx=fx, fy=fy, cx=cx, cy=cy)
            aspect = meta.w / meta.h
            depth = (
                partial(_lzfse, depths[number], confidences.get(number), aspect)
                if packed
                else partial(_exr, depths[number])
            )
            stamp_s = (
                meta.frameTimestamps[number] if len(meta.frameTimestamps) == len(meta.poses) else number / meta.fps
            )
            rgb = partial(read_rgb, colours[number], camera)
            frames.append(Frame(camera, rigid(pose) @ OPENGL_AXES, rgb, depth, stamp_s=stamp_s))
            files += [colours[number], depths[number]]
    return capture


def _lzfse(entry: Entry, confidence: Entry | None, aspect: float) -> np.ndarray:
    """Old files do not give the depth's size. It has the colour's shape."""
    import liblzfse

    with decoding(entry, liblzfse.error):
        values = np.frombuffer(liblzfse.decompress(read_bytes(entry)), "<f4")
        depth_m = np.nan_to_num(values.reshape(-1, round(np.sqrt(len(values) * aspect))), posinf=0.0)
        levels = confidence and np.frombuffer(liblzfse.decompress(read_bytes(confidence)), np.uint8)
    return confident(depth_m, levels, entry) if isinstance(levels, np.ndarray) else depth_m


def _exr(entry: Entry) -> np.ndarray:
    import OpenEXR

    with decoding(entry, RuntimeError, StopIteration), OpenEXR.File(io.BytesIO(read_bytes(entry)), True) as image:
        channels = image.channels()
        pixels = (channels["R"] if "R" in channels else next(iter(channels.values()))).pixels
        return np.nan_to_num(pixels.astype(np.float32), posinf=0.0)
