"""Furniture. Each piece is centred on x = 0, has its back at y = 0, and faces +y."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from scan2nav.houses.parts import Part, Span, blob, box, cylinder
from scan2nav.houses.textures import colour, fabric, landscape, paint, plain, wood

WHITE, STEEL, BLACK = plain((0.93, 0.93, 0.92)), plain((0.6, 0.62, 0.65)), plain((0.07, 0.07, 0.08))


def _about(centre: float, half: float) -> Span:
    return centre - half, centre + half


def _legs(half: float, depth: float, height: float, texture: np.ndarray) -> list[Part]:
    corners = [(x, y) for x in (0.06 - half, half - 0.06) for y in (0.06, depth - 0.06)]
    return [box(_about(x, 0.035), _about(y, 0.035), (0, height), texture) for x, y in corners]


def sofa(rng: Generator) -> list[Part]:
    half, cloth = rng.uniform(0.85, 1.0), fabric(rng, colour(rng, (0.3, 0.7), (0.4, 0.7)))
    parts = [box((-half, half), (0, 0.82), (0.07, 0.3), cloth), box((-half, half), (0, 0.16), (0.3, 0.8), cloth)]
    parts += [blob(_about(side * (half - 0.08), 0.11), (0, 0.88), (0.1, 0.64), cloth, 0.7) for side in (-1, 1)]
    seat, pillow = (half - 0.18) / 3, fabric(rng, colour(rng, (0.1, 0.5), (0.75, 0.95)))
    for x in (-2 * seat, 0, 2 * seat):
        parts += [blob(_about(x, seat), (0.2, 0.88), (0.28, 0.47), cloth, 0.7)]
        parts += [blob(_about(x, seat), (0.1, 0.34), (0.44, 0.9), cloth, 0.65)]
    parts += [blob(_about(side * 2 * seat, 0.18), (0.3, 0.46), (0.46, 0.78), pillow, 0.5) for side in (-1, 1)]
    return parts + _legs(half, 0.82, 0.07, BLACK)


def bed(rng: Generator) -> list[Part]:
    half, frame = rng.uniform(0.6, 0.75), wood(rng)
    quilt = fabric(rng, colour(rng, (0.3, 0.6), (0.5, 0.85)))
    return [
        box((-half, half), (0, 0.06), (0, 1.05), frame),
        box((-half, half), (0, 1.95), (0.05, 0.28), frame),
        blob((0.02 - half, half - 0.02), (0.06, 1.93), (0.24, 0.52), WHITE, 0.85),
        blob((-0.02 - half, half + 0.02), (0.65, 1.97), (0.25, 0.56), quilt, 0.85),
        *(blob(_about(side * half / 2, half * 0.42), (0.1, 0.52), (0.5, 0.68), WHITE, 0.5) for side in (-1, 1)),
    ]


def table(rng: Generator) -> list[Part]:
    half, timber = rng.uniform(0.55, 0.7), wood(rng)
    top = [box((-half, half), (0, 0.75), (0.7, 0.75), timber), *_legs(half, 0.75, 0.7, timber)]
    return top + [cylinder(_about(x, 0.11), _about(0.45, 0.11), (0.75, 0.765), WHITE) for x in (-0.3, 0.3)]


def tv(rng: Generator) -> list[Part]:
    half = rng.uniform(0.55, 0.7)
    return [
        *_chest(rng, half + 0.05, 0.42, 0.45, 1),
        box((-0.18, 0.18), (0.14, 0.32), (0.45, 0.47), BLACK),
        box((-0.04, 0.04), (0.2, 0.23), (0.45, 0.6), BLACK),
        box((-half, half), (0.21, 0.26), (0.54, 0.54 + 1.15 * half), BLACK),
        box((0.03 - half, half - 0.03), (0.26, 0.263), (0.57, 0.51 + 1.15 * half), landscape(rng) // 2, stretch=True),
    ]


def _chest(rng: Generator, half: float, depth: float, height: float, drawers: int) -> list[Part]:
    timber, step = wood(rng), (height - 0.08) / drawers
    parts = [box((-half, half), (0, depth), (0, height), timber)]
    parts += [box((0.03 - half, half - 0.03), (depth, depth + 0.002), (0.06, height - 0.03), BLACK)]
    for z in 0.055 + step * (np.arange(drawers) + 0.5):
        for x in (-half / 2 + 0.01, half / 2 - 0.01):
            parts += [box(_about(x, half / 2 - 0.02), (depth, depth + 0.015), _about(z, step / 2 - 0.01), timber)]
            parts += [box(_about(x, 0.06), (depth, depth + 0.035), _about(z, 0.012), STEEL)]
    return parts


def dresser(rng: Generator) -> list[Part]:
    return _chest(rng, rng.uniform(0.45, 0.6), 0.46, rng.uniform(0.8, 1.0), 4)


def bookshelf(rng: Generator) -> list[Part]:
    half, timber = rng.uniform(0.4, 0.55), wood(rng)
    covers = [plain(colour(rng, (0.3, 0.8), (0.35, 0.9))) for _ in range(7)]
    parts = [box(_about(x, 0.015), (0, 0.34), (0, 1.7), timber) for x in (-half, half)]
    parts += [box((-half, half), (0, 0.02), (0, 1.7), timber), box((-half, half), (0, 0.34), (1.67, 1.7), timber)]
    for z in np.arange(5) * 0.325 + 0.07:
        parts.append(box((-half, half), (0, 0.34), (z - 0.04, z), timber))
        x = 0.02 - half
        while x < half - 0.12:
            thick, cover = rng.uniform(0.025, 0.06), covers[rng.integers(len(covers))]
            parts.append(box((x, x + thick), (0.04, rng.uniform(0.26, 0.31)), (z, z + rng.uniform(0.18, 0.26)), cover))
            x += thick + 0.005
    return parts


def refrigerator(rng: Generator) -> list[Part]:
    shell = paint(rng, colour(rng, (0.0, 0.05), (0.75, 0.92)))
    parts = [box((-0.36, 0.36), (0, 0.6), (0, 1.75), shell), box((-0.35, 0.35), (0.6, 0.61), (0, 1.74), BLACK)]
    for door, handle in (((0.07, 1.17), (0.65, 1.1)), ((1.2, 1.75), (1.26, 1.56))):
        parts += [box((-0.36, 0.36), (0.61, 0.67), door, shell), box((0.26, 0.295), (0.67, 0.71), handle, BLACK)]
    return parts


def stove(rng: Generator) -> list[Part]:
    shell = WHITE if rng.random() < 0.5 else STEEL
    parts = [box((-0.35, 0.35), (0, 0.6), (0, 0.88), shell), box((-0.35, 0.35), (0, 0.06), (0.88, 1.05), shell)]
    parts += [box((-0.28, 0.28), (0.6, 0.61), (0.22, 0.62), BLACK), box((-0.28, 0.28), (0.6, 0.65), (0.67, 0.7), STEEL)]
    parts += [blob(_about(x, 0.025), (0.58, 0.64), (0.77, 0.82), BLACK) for x in np.linspace(-0.25, 0.25, 5)]
    rings = [(x, y) for x in (-0.17, 0.17) for y in (0.2, 0.45)]
    parts += [cylinder(_about(x, 0.1), _about(y, 0.1), (0.88, 0.895), BLACK) for x, y in rings]
    return [*parts, cylinder(_about(0.17, 0.09), _about(0.2, 0.09), (0.895, 1.02), STEEL)]


def plant(rng: Generator) -> list[Part]:
    pot, leaf = plain(colour(rng, (0.3, 0.6), (0.4, 0.8))), fabric(rng, (0.16, rng.uniform(0.4, 0.55), 0.15))
    parts = [cylinder((-0.2, 0.2), (0.12, 0.52), (0, 0.38), pot), cylinder((-0.02, 0.02), (0.3, 0.34), (0, 1), BLACK)]
    parts += [cylinder((-0.17, 0.17), (0.15, 0.49), (0.38, 0.385), BLACK)]
    for x, y, z in rng.uniform((-0.22, 0.1, 0.55), (0.22, 0.54, 1.25), (70, 3)):
        wide, deep, tall = rng.permutation([0.1, 0.06, 0.02])
        parts.append(blob(_about(x, wide), _about(y, deep), _about(z, tall), leaf))
    return parts


def toilet(rng: Generator) -> list[Part]:
    return [
        blob((-0.22, 0.22), (0, 0.22), (0.38, 0.8), WHITE, 0.8),
        box((-0.23, 0.23), (0, 0.23), (0.78, 0.82), WHITE),
        cylinder((-0.03, 0.03), (0.09, 0.15), (0.82, 0.83), STEEL),
        cylinder((-0.13, 0.13), (0.08, 0.56), (0, 0.3), WHITE),
        blob((-0.19, 0.19), (0.16, 0.7), (0.16, 0.43), WHITE, 0.3),
        cylinder((-0.2, 0.2), (0.2, 0.72), (0.39, 0.43), WHITE),
        cylinder((-0.12, 0.12), (0.3, 0.63), (0.43, 0.433), plain((0.45, rng.uniform(0.5, 0.6), 0.62))),
    ]


FURNITURE: dict[str, Callable[[Generator], list[Part]]] = {
    piece.__name__: piece for piece in (sofa, bed, table, tv, dresser, bookshelf, refrigerator, stove, plant, toilet)
}
