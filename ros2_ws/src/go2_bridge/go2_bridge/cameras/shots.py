"""What a camera gives, and keeping it coming."""

import threading
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Literal, NamedTuple

import numpy as np

from vln_common.lens import Lens

RETRY_S = 1.0


class Shot(NamedTuple):
    stream: Literal["color", "depth"]
    image: np.ndarray
    """RGB as uint8, or millimetres as uint16."""
    lens: Lens
    age_s: float
    depth_from_stream: np.ndarray
    """4x4, between optical frames."""


Shots = Generator[Shot, None, None]


def keep_shooting(
    open_camera: Callable[[], Shots], use: Callable[[Shot], None], warn: Callable[[str], None], closed: threading.Event
) -> None:
    """Until `closed`, through any number of unpluggings."""
    while not closed.is_set():
        try:
            with closing(open_camera()) as shots:
                for shot in shots:
                    if closed.is_set():
                        return
                    use(shot)
        except RuntimeError as error:
            warn(f"{error} Trying again.")
        closed.wait(RETRY_S)
