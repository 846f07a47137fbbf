"""The stages that read the capture: map, splat and places. Each is skipped when it is up to date."""

import os
from functools import cached_property
from pathlib import Path

import numpy as np

from scan2nav.run import Run
from scan_mapping.captures import open_capture
from scan_mapping.mapping import Survey, build_map, survey
from scan_mapping.nav2_map import write_map
from scan_mapping.scene import SceneInfo
from vln_common.errors import InputError
from vln_common.files import write_data
from vln_common.progress import say
from vln_common.robot import Robot, load_robot


class Reconstruction:
    """Stages import torch only when they run, so that the map alone takes seconds."""

    def __init__(self, capture: Path, run: Run, robot: str | None = None) -> None:
        """With no `robot`, a run keeps the one that it was made for."""
        self.run, self._scene = run, run.scene
        self._capture = open_capture(capture)
        self._source = self._capture.fingerprint()
        known = self._scene.info().robot if self._scene.info_path.is_file() else Robot()
        self._robot = load_robot(robot) if robot else known
        for problem in self._capture.problems:
            say(f"{capture}: {problem}")

    @cached_property
    def _survey(self) -> Survey:
        return survey(self._capture)

    def map(self) -> None:
        run, scene, robot = self.run, self._scene, self._robot
        inputs = f"{self._source} {robot.step_height_m} {robot.body_height_m}"
        if run.is_current("map", inputs, [*scene.map_paths, scene.info_path]):
            self._write_info(np.array(scene.info().map_from_capture))
            return
        edits = run.edited(scene.map_paths)
        if run.made_from("places") not in (None, self._source):
            edits += run.edited([scene.places_path])
        if edits:
            raise InputError(
                f"{edits[0]}: has your edits, but the map must be made again for this capture and robot. "
                "Choose another folder with -o, or move the file away."
            )
        grid = build_map(self._survey.surface, robot)
        run.claim()
        with run.making("map", inputs, scene.map_paths):
            write_map(scene.map_paths[0], grid)
            self._write_info(self._survey.map_from_capture)
        say(f"Map: {grid.free_area_m2:.1f} m2 of free floor")

    def splat(self, effort: float = 1.0) -> None:
        inputs = f"{self._source} {effort}"
        if self.run.is_current("splat", inputs, [self._scene.splat_path, self.run.previews]):
            return
        from scan2nav.report.previews import write_previews
        from scan_mapping.splat.fit import fit_splat

        gaussians = fit_splat(self._survey, effort)
        with self.run.making("splat", inputs):
            gaussians.save(self._scene.splat_path)
            write_previews(self.run.previews, self._survey.capture, self._scene.twin())

    def places(self) -> None:
        path = self._scene.places_path
        if self.run.is_current("places", self._source, [path]):
            return
        if self.run.edited([path]):
            with self.run.making("places", self._source):
                say(f"Places: taken from {path}")
            return
        from scan2nav.episodes.naming import find_places

        found = find_places(self._survey)
        with self.run.making("places", self._source, [path]):
            write_data(path, found)
        say(f"Places: {', '.join(place.name for place in found.places) or 'none'}")

    def _write_info(self, map_from_capture: np.ndarray) -> None:
        info = SceneInfo(
            map_from_capture=map_from_capture.tolist(),
            capture=os.path.relpath(self._capture.path.resolve(), self._scene.folder.resolve()),
            frames=len(self._capture.frames),
            robot=self._robot,
        )
        write_data(self._scene.info_path, info)
