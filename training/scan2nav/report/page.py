"""Fill the report's template. The page is one file, with no script and no request to anywhere."""

import base64
import io
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image

from scan2nav.photographs.record import current
from scan2nav.run import Run
from scan_mapping.coverage import find_gaps
from scan_mapping.nav2_map import map_image
from vln_common.files import write_bytes

if TYPE_CHECKING:
    from scan2nav.evaluation.results import Results
    from vln_policy.card import Target


def write_report(run: Run, results: "Results | None", targets: "Mapping[str, Target] | None" = None) -> None:
    """With no results, it is of a new map alone. `targets` are the run's, for a caller that has them already."""
    if results and targets is None:
        from scan2nav.episodes.stage import site_of

        targets = site_of(run).targets
    grid = run.scene.grid()
    height_m, width_m = np.multiply(grid.free.shape, grid.resolution_m)
    picture = io.BytesIO()
    Image.fromarray(map_image(grid)).save(picture, "PNG")
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    templates.filters["points"] = lambda points: " ".join(f"{x:.2f},{-y:.2f}" for x, y in points)
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["centre"] = lambda outlines: np.concatenate(outlines).mean(0)
    page = templates.get_template("report.html").render(
        name=run.folder.resolve().name,
        info=run.scene.info(),
        free_area_m2=grid.free_area_m2,
        box=[round(value, 3) for value in (grid.origin[0], -grid.origin[1] - height_m, width_m, height_m)],
        map_png=picture.getvalue(),
        previews_jpg=run.previews.read_bytes() if results and run.previews.is_file() else None,
        places=run.scene.places() if results else [],
        targets=targets or {},
        photographs=current(run) if results else None,
        evaluations=list(results.evaluations.values()) if results else [],
        gaps=find_gaps(grid),
    )
    write_bytes(run.report, page.encode())
