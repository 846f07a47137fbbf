"""Bring in a splat that another program fitted to the same capture."""

from pathlib import Path

import numpy as np

from scan_mapping.mapping import Survey
from scan_mapping.splat.gaussians import Gaussians
from scan_mapping.splat.rasterise import rasterise
from vln_common.errors import InputError

MOST_ERROR = 0.1
"""Of the depth, as a median over a few frames."""


def import_splat(path: Path, survey: Survey) -> Gaussians:
    """It must be in the capture's own frame, in metres. Only its view-independent colour is kept."""
    gaussians = Gaussians.load(path).moved(survey.map_from_capture)
    drawn, errors = gaussians.activated()[:4], []
    for seen in survey.sightings[:: 1 + len(survey.sightings) // 8]:
        depth_m, alpha = rasterise(*drawn, seen.camera, seen.pose[None])[0, ..., 3:].permute(2, 0, 1).numpy()
        measured = seen.depth_mm > 0
        errors.append(np.abs((depth_m / alpha.clip(0.3))[measured] / (0.001 * seen.depth_mm[measured]) - 1))
    if (error := np.median(np.concatenate(errors))) > MOST_ERROR:
        raise InputError(
            f"{path}: its depth is {error:.0%} off the capture's. Fit it to the capture's own poses, with the "
            "trainer's centring, scaling and reorienting turned off."
        )
    return gaussians
