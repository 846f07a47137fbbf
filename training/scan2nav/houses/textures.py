"""Procedural textures. Each tiles, and covers `TILE_M` of a surface unless it is stretched over a picture."""

import colorsys

import cv2
import numpy as np
from numpy.random import Generator
from scipy import ndimage

SIZE = 256
TILE_M = 2.0
Colour = tuple[float, float, float]


def colour(rng: Generator, saturation: tuple[float, float], value: tuple[float, float]) -> Colour:
    return colorsys.hsv_to_rgb(rng.random(), rng.uniform(*saturation), rng.uniform(*value))


def _noise(rng: Generator, blur_px: float | tuple[float, float]) -> np.ndarray:
    noise = ndimage.gaussian_filter(rng.normal(size=(SIZE, SIZE)), blur_px, mode="wrap")
    return noise / noise.std()


def _tinted(base: Colour, shade: np.ndarray) -> np.ndarray:
    return (255 * shade[..., None] * base).clip(0, 255).astype(np.uint8)


def plain(base: Colour) -> np.ndarray:
    return _tinted(base, np.ones((2, 2)))


def paint(rng: Generator, base: Colour) -> np.ndarray:
    return _tinted(base, 1 + 0.01 * _noise(rng, 12) + 0.008 * _noise(rng, 1))


def wallpaper(rng: Generator, base: Colour) -> np.ndarray:
    stripes = np.arange(SIZE) // rng.choice([8, 16]) % 2
    return _tinted(base, 1 - 0.08 * stripes + 0.01 * _noise(rng, 1))


def fabric(rng: Generator, base: Colour) -> np.ndarray:
    return _tinted(base, 1 + 0.04 * _noise(rng, 0.7) + 0.025 * _noise(rng, 8))


def _timber(rng: Generator) -> Colour:
    return colorsys.hsv_to_rgb(rng.uniform(0.05, 0.1), rng.uniform(0.4, 0.65), rng.uniform(0.4, 0.78))


def wood(rng: Generator) -> np.ndarray:
    return _tinted(_timber(rng), 1 + 0.07 * _noise(rng, (20, 0.8)))


def planks(rng: Generator) -> np.ndarray:
    rows, columns = np.indices((SIZE, SIZE))
    along = (rows + rng.integers(SIZE, size=16)[columns // 16]) % SIZE
    shade = rng.normal(1, 0.07, (2, 16))[along // 128, columns // 16] + 0.04 * _noise(rng, (15, 0.7))
    return _tinted(_timber(rng), np.where((columns % 16 == 0) | (along % 128 == 0), 0.7, shade))


def tiles(rng: Generator) -> np.ndarray:
    rows, columns = np.indices((SIZE, SIZE))
    size = rng.choice([32, 64])
    shade = rng.normal(1, 0.03, (8, 8))[rows // size, columns // size] + 0.015 * _noise(rng, 3)
    return _tinted(
        colour(rng, (0.02, 0.2), (0.6, 0.85)), np.where((rows % size < 2) | (columns % size < 2), 0.7, shade)
    )


def landscape(rng: Generator) -> np.ndarray:
    """Hills under a sky: a painting, a screen, or the view from a window."""
    image = np.empty((SIZE, SIZE, 3), np.uint8)
    image[:] = np.linspace([90, 150, 230], [235, 240, 250], SIZE)[:, None]
    cv2.circle(image, (int(rng.integers(30, 220)), int(rng.integers(25, 80))), 18, (255, 235, 150), -1)
    for horizon in (120, 165, 205):
        ridge = horizon + 18 * _noise(rng, 16)[0]
        image[np.arange(SIZE)[:, None] > ridge] = np.multiply(colour(rng, (0.3, 0.7), (0.3, 0.7)), 255)
    return image
