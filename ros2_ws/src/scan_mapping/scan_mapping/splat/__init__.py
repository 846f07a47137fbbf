"""Gaussian splats: the rasteriser, the fit to a capture, and the PLY file."""
