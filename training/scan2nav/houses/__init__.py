"""Seeded, textured, furnished houses, written as GLB files."""

from scan2nav.houses.house import generate_house

__all__ = ["generate_house"]
