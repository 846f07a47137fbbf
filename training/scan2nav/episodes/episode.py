"""An episode, and its file in the VLN-CE schema: Y is up and -Z is forward, so (x, y) in the map is (x, 0, -y)."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from scan2nav.episodes.goals import SUCCESS_M
from vln_common.files import Versioned, read_data, write_data
from vln_common.planar import path_length, wrap

Kind = Literal["route", "goal", "demand"]
"""Route following, object goal and human demand."""
TEMPLATES = "templates"


@dataclass(frozen=True)
class Episode:
    instruction: str
    place: str
    """The label of the target at which the route ends."""
    start: np.ndarray
    """x, y, yaw."""
    route: np.ndarray
    """(N, 2): the reference route."""
    kind: Kind = "goal"
    also: tuple[str, ...] = ()
    """Other targets that satisfy the instruction."""
    author: str = TEMPLATES
    """What wrote the instruction."""

    @property
    def places(self) -> tuple[str, ...]:
        return self.place, *self.also


class _Instruction(BaseModel):
    instruction_text: str
    type: Kind = "goal"
    written_by: str = TEMPLATES


class _Info(BaseModel):
    geodesic_distance: float
    place: str
    also: tuple[str, ...] = ()


class _Record(BaseModel):
    episode_id: int
    trajectory_id: int
    scene_id: str
    start_position: tuple[float, float, float]
    start_rotation: tuple[float, float, float, float]
    info: _Info
    goals: list[dict[str, Any]]
    instruction: _Instruction
    reference_path: list[tuple[float, float, float]]


class _File(Versioned):
    format_version: int = 2
    episodes: list[_Record]


def write_episodes(path: Path, episodes: list[Episode]) -> None:
    records, trajectories = [], dict[bytes, int]()
    for number, episode in enumerate(episodes):
        x, y, yaw = episode.start
        half_turn = (yaw - math.pi / 2) / 2
        route = [(round(a, 3), 0.0, round(-b, 3)) for a, b in episode.route.tolist()]
        record = _Record(
            episode_id=number,
            trajectory_id=trajectories.setdefault(episode.route.tobytes(), len(trajectories)),
            scene_id="scene",
            start_position=(x, 0.0, -y),
            start_rotation=(0.0, math.sin(half_turn), 0.0, math.cos(half_turn)),
            info=_Info(geodesic_distance=path_length(episode.route), place=episode.place, also=episode.also),
            goals=[{"position": route[-1], "radius": SUCCESS_M}],
            instruction=_Instruction(
                instruction_text=episode.instruction, type=episode.kind, written_by=episode.author
            ),
            reference_path=route,
        )
        records.append(record)
    write_data(path, _File(episodes=records))


def read_episodes(path: Path) -> list[Episode]:
    episodes = []
    for record in read_data(path, _File).episodes:
        (x, _, z), (_, sin, _, cos) = record.start_position, record.start_rotation
        start = np.array([x, -z, wrap(2 * np.arctan2(sin, cos) + np.pi / 2)])
        route = np.array(record.reference_path)[:, ::2] * (1, -1)
        said, info = record.instruction, record.info
        episodes.append(Episode(said.instruction_text, info.place, start, route, said.type, info.also, said.written_by))
    return episodes
