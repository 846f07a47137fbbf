"""A RealSense camera, or a recording by its SDK."""

import time
from contextlib import suppress
from typing import Any

import numpy as np

from go2_bridge.cameras.shots import Shot, Shots
from vln_common.camera import Camera
from vln_common.errors import InputError
from vln_common.lens import Lens
from vln_common.messages import millimetres

FIRST_FRAME_MS, NEXT_FRAME_MS = 5000, 1500


class RealSense:
    def __init__(self, serial: str, bag: str, colour_mode: str, depth_mode: str) -> None:
        """A mode is WIDTHxHEIGHTxRATE."""
        try:
            import pyrealsense2
        except ImportError as error:
            raise InputError("Install pyrealsense2, or run realsense-ros and launch with camera:=none.") from error
        self._rs, self._serial, self._bag = pyrealsense2, serial, bag
        self._modes = [[int(number) for number in mode.split("x")] for mode in (colour_mode, depth_mode)]

    def shots(self) -> Shots:
        rs = self._rs
        config, pipeline = rs.config(), rs.pipeline()
        if self._bag:
            config.enable_device_from_file(self._bag, True)
        else:
            if self._serial:
                config.enable_device(self._serial)
            kinds = (rs.stream.color, rs.format.rgb8), (rs.stream.depth, rs.format.z16)
            for (stream, layout), (width, height, rate) in zip(kinds, self._modes, strict=True):
                config.enable_stream(stream, width, height, layout, rate)
        try:
            started = pipeline.start(config)
        except RuntimeError as error:
            advice = "Check the file." if self._bag else "Check that it is on a USB 3 port, and offers these modes."
            raise RuntimeError(f"Cannot open the RealSense: {error}. {advice}") from error
        try:
            unit_m = started.get_device().first_depth_sensor().get_depth_scale()
            colour, depth = (started.get_stream(stream) for stream in (rs.stream.color, rs.stream.depth))
            extrinsics, depth_from_colour = colour.get_extrinsics_to(depth), np.eye(4)
            depth_from_colour[:3] = np.reshape([*extrinsics.rotation, *extrinsics.translation], (4, 3)).T
            lenses, order = (_lens(colour), _lens(depth)), -1 if colour.format() == rs.format.bgr8 else 1
            patience_ms = FIRST_FRAME_MS
            while True:
                arrived, frames = pipeline.try_wait_for_frames(patience_ms)
                if not arrived:
                    raise RuntimeError("The RealSense has stopped sending. Check its cable.")
                patience_ms = NEXT_FRAME_MS
                if frame := frames.get_depth_frame():
                    depth_mm = millimetres(np.asarray(frame.get_data()) * np.float32(unit_m))
                    yield Shot("depth", depth_mm, lenses[1], self._age_s(frame), np.eye(4))
                if frame := frames.get_color_frame():
                    rgb = np.asarray(frame.get_data())[..., :3][..., ::order]
                    yield Shot("color", rgb, lenses[0], self._age_s(frame), depth_from_colour)
        finally:
            with suppress(RuntimeError):
                pipeline.stop()

    def _age_s(self, frame: Any) -> float:
        """The SDK can stamp in the host's time. Its other stamps, and a recording's, say nothing of age."""
        if self._bag or frame.get_frame_timestamp_domain() == self._rs.timestamp_domain.hardware_clock:
            return 0.0
        return max(0.0, time.time() - frame.get_timestamp() / 1000)


def _lens(profile: Any) -> Lens:
    k = profile.as_video_stream_profile().get_intrinsics()
    camera = Camera(width=k.width, height=k.height, fx=k.fx, fy=k.fy, cx=k.ppx, cy=k.ppy)
    return Lens(camera, tuple(k.coeffs) if any(k.coeffs) else ())
