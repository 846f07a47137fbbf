"""Lay out rooms, join them by doors, and furnish them so that a robot can still get everywhere."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import trimesh
from numpy.random import Generator

from scan2nav.houses import textures
from scan2nav.houses.furniture import FURNITURE, WHITE
from scan2nav.houses.parts import Part, add_to_scene, box
from vln_common.files import write_bytes

HEIGHT_M = 2.5
HALF_WALL_M = 0.06
DOOR_HEIGHT_M = 2.05
DOOR_WIDTHS_M = (0.9, 1.1)
ROOM_SIDES_M = (3.6, 4.4)
ROOMS = (("sofa", "tv", "plant"), ("bed", "dresser"), ("table", "refrigerator", "stove"), ("bookshelf", "toilet"))


@dataclass
class Room:
    low: np.ndarray
    high: np.ndarray
    doors: list[tuple[np.ndarray, float]]
    """The centre and width of each."""

    def sides(self) -> list[tuple[np.ndarray, float, float]]:
        """Each side's middle, its length, and the yaw that turns +y to point into the room."""
        (x, y), (width, depth) = (self.low + self.high) / 2, self.high - self.low
        middles = np.array([(x, self.low[1]), (self.high[0], y), (x, self.high[1]), (self.low[0], y)])
        return [(middles[i], (width, depth)[i % 2], i * np.pi / 2) for i in range(4)]


def generate_house(path: Path, seed: int, rooms: int = 4) -> None:
    """Write a house of two or more rooms, in two rows. The same seed gives the same house."""
    rng = np.random.default_rng(seed)
    scene = trimesh.Scene()
    uses = rng.permutation(len(ROOMS))
    for number, room in enumerate(_lay_out(rng, rooms)):
        add_to_scene(scene, f"room_{number}", _shell(rng, room))
        for kind, parts in _furnish(rng, room, ROOMS[uses[number % len(uses)]]):
            add_to_scene(scene, f"{kind}_{number}", parts, kind)
    write_bytes(path, scene.export(file_type="glb"))


def _lay_out(rng: Generator, count: int) -> list[Room]:
    xs, ys = (np.cumsum([0, *rng.uniform(*ROOM_SIDES_M, n)]) for n in ((count + 1) // 2, 2))
    cells = [(i // 2, i % 2) for i in range(count)]
    rooms = [Room(np.array([xs[c], ys[r]]), np.array([xs[c + 1], ys[r + 1]]), []) for c, r in cells]
    pairs = [(a, b) for b in range(count) for a in range(b) if np.abs(np.subtract(cells[a], cells[b])).sum() == 1]
    group = np.arange(count)
    for a, b in rng.permutation(pairs):
        if group[a] != group[b] or rng.random() < 0.5:  # Every room is joined, and some houses have a loop.
            group[group == group[b]] = group[a]
            start, end = np.maximum(rooms[a].low, rooms[b].low), np.minimum(rooms[a].high, rooms[b].high)
            door = start + rng.uniform(0.25, 0.75) * (end - start), rng.uniform(*DOOR_WIDTHS_M)
            rooms[a].doors.append(door)
            rooms[b].doors.append(door)
    return rooms


def _shell(rng: Generator, room: Room) -> list[Part]:
    """The floor, the ceiling, and the room's own half of each wall, with skirting, door frames and a picture."""
    floor = [textures.planks, textures.tiles, lambda r: textures.fabric(r, textures.colour(r, (0.1, 0.3), (0.4, 0.7)))]
    cover = textures.wallpaper if rng.random() < 0.3 else textures.paint
    wall = cover(rng, textures.colour(rng, (0.05, 0.3), (0.72, 0.9)))
    x, y = zip(room.low, room.high, strict=True)
    parts = [box(x, y, (-0.05, 0), floor[rng.integers(3)](rng)), box(x, y, (HEIGHT_M, HEIGHT_M + 0.05), WHITE)]
    face, trim = (0, HALF_WALL_M), (0, HALF_WALL_M + 0.012)
    for middle, length, yaw in room.sides():
        along, inward = np.array([np.cos(yaw), np.sin(yaw)]), np.array([-np.sin(yaw), np.cos(yaw)])
        side, cuts = [], [-length / 2, length / 2]
        for centre, width in room.doors:
            if abs((centre - middle) @ inward) < 1e-6:
                left, right = (centre - middle) @ along + np.array([-width, width]) / 2
                cuts[1:1] = [left - 0.07, right + 0.07]
                side += [box(jamb, trim, (0, DOOR_HEIGHT_M), WHITE) for jamb in ((cuts[1], left), (right, cuts[2]))]
                side += [box((cuts[1], cuts[2]), face, (DOOR_HEIGHT_M, HEIGHT_M), wall)]
        for left, right in list(pairwise(cuts))[::2]:
            side += [box((left, right), face, (0, HEIGHT_M), wall), box((left, right), trim, (0, 0.1), WHITE)]
            if right - left > 1.6 and rng.random() < 0.6:
                half, low = rng.uniform(0.3, 0.55), rng.uniform(0.95, 1.3)
                at = rng.uniform(left + half + 0.15, right - half - 0.15)
                side += [box((at - half, at + half), trim, (low, low + 0.8), WHITE)]
                canvas = (at - half + 0.05, at + half - 0.05), (0, trim[1] + 0.003), (low + 0.05, low + 0.75)
                side += [box(*canvas, textures.landscape(rng), stretch=True)]
        parts += [part.placed(middle[0], middle[1], yaw) for part in side]
    return parts


def _furnish(rng: Generator, room: Room, kinds: tuple[str, ...]) -> list[tuple[str, list[Part]]]:
    """Stand each piece against a wall, clear of the doors, the room's middle and the other pieces."""
    centre = (room.low + room.high) / 2
    keep_clear = [(door, door, width / 2 + 0.55) for door, width in room.doors]
    placed = []
    for kind in kinds:
        parts = FURNITURE[kind](rng)
        for _ in range(300):
            middle, length, yaw = room.sides()[rng.integers(4)]
            along, off = rng.uniform(-length / 2, length / 2), HALF_WALL_M + 0.04
            x, y = middle + np.array([[np.cos(yaw), -np.sin(yaw)], [np.sin(yaw), np.cos(yaw)]]) @ (along, off)
            moved = [part.placed(x, y, yaw) for part in parts]
            corners = np.concatenate([part.triangles for part in moved]).reshape(-1, 3)[:, :2]
            low, high = corners.min(0), corners.max(0)
            inside = (low > room.low + HALF_WALL_M).all() and (high < room.high - HALF_WALL_M).all()
            zones = [*keep_clear, (centre, centre, 0.3)]
            if inside and all(np.linalg.norm(np.maximum(a - high, low - b).clip(0)) > gap for a, b, gap in zones):
                keep_clear.append((low, high, 0.9 if kind == "bed" else 0.5))
                placed.append((kind, moved))
                break
    return placed
