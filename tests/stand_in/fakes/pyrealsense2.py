"""As much of pyrealsense2 as the camera node calls, showing what the stand-in sees. Its board is STAND_IN_BOARD."""

import os
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from stand_in.board import open_board
from stand_in.body import COLOUR_CAMERA, DEPTH_CAMERA, see_colour, see_depth

from scan_mapping.worlds.mesh import MeshWorld
from vln_common.robot import Robot

stream = SimpleNamespace(color=COLOUR_CAMERA, depth=DEPTH_CAMERA)
format = SimpleNamespace(rgb8="rgb8", bgr8="bgr8", z16="z16")
timestamp_domain = SimpleNamespace(hardware_clock=0, global_time=2)
RATE_HZ = 10
board, rng, worlds = open_board(os.environ["STAND_IN_BOARD"]), np.random.default_rng(0), {}


def giving(**values):
    return SimpleNamespace(**{name: lambda *_, value=value: value for name, value in values.items()})


def config():
    return giving(enable_stream=None)


def profile(c):
    k = SimpleNamespace(width=c.width, height=c.height, fx=c.fx, fy=c.fy, ppx=c.cx, ppy=c.cy, coeffs=[0] * 5)
    extrinsics = SimpleNamespace(rotation=np.eye(3).ravel(), translation=np.zeros(3))
    return giving(as_video_stream_profile=giving(get_intrinsics=k), get_extrinsics_to=extrinsics, format="rgb8")


class pipeline:
    def start(self, _):
        if board["fault"] == "unplugged":
            raise RuntimeError("No device connected")
        self._due_s, self._rgb = 0.0, None
        device = giving(first_depth_sensor=giving(get_depth_scale=0.001))
        return SimpleNamespace(get_device=lambda: device, get_stream=profile)

    def stop(self):
        pass

    def try_wait_for_frames(self, patience_ms):
        if board["fault"] == "unplugged":
            time.sleep(patience_ms / 1000)
            return False, None
        time.sleep(max(0.0, self._due_s - time.monotonic()))
        self._due_s, path = time.monotonic() + 1 / RATE_HZ, str(board["world"])
        if path not in worlds:
            worlds.clear()
            worlds[path] = MeshWorld(Path(path), Robot())
        trunk, taken_ms = np.array(board["trunk"]), 1000 * time.time()
        if board["fault"] != "frozen" or self._rgb is None:
            self._rgb = see_colour(worlds[path], trunk, rng)
        colour, depth = (
            giving(get_data=image, get_timestamp=taken_ms, get_frame_timestamp_domain=2)
            for image in (self._rgb, see_depth(worlds[path], trunk, rng))
        )
        board["world_loaded"] = path
        return True, giving(get_color_frame=colour, get_depth_frame=board["fault"] != "no depth" and depth)
