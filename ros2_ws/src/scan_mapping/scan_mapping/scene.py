"""A scene's folder: scene.json, the map, the splat and the places."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from scan_mapping.grid import Grid
from scan_mapping.nav2_map import read_map
from scan_mapping.places import Place, Places
from vln_common.errors import InputError
from vln_common.files import Versioned, read_data
from vln_common.robot import Robot

if TYPE_CHECKING:
    from scan_mapping.worlds.twin import Twin

Row = tuple[float, float, float, float]


class SceneInfo(Versioned):
    map_from_capture: tuple[Row, Row, Row, Row]
    capture: str
    """Where the capture was, relative to the scene's folder."""
    frames: int
    robot: Robot


@dataclass(frozen=True)
class Scene:
    folder: Path

    @property
    def info_path(self) -> Path:
        return self.folder / "scene.json"

    @property
    def map_paths(self) -> tuple[Path, Path]:
        return self.folder / "map.yaml", self.folder / "map.pgm"

    @property
    def splat_path(self) -> Path:
        return self.folder / "splat.ply"

    @property
    def places_path(self) -> Path:
        return self.folder / "places.yaml"

    def info(self) -> SceneInfo:
        if not self.info_path.is_file():
            raise InputError(f"{self.folder.parent}: holds no scene. Give a folder that `scan2nav adapt` has written.")
        return read_data(self.info_path, SceneInfo)

    def grid(self) -> Grid:
        return read_map(self.map_paths[0])

    def places(self) -> list[Place]:
        return read_data(self.places_path, Places).places

    def twin(self) -> "Twin":
        # Imported here, so that mapping alone needs no torch.
        from scan_mapping.splat.gaussians import Gaussians
        from scan_mapping.worlds.twin import Twin

        return Twin(Gaussians.load(self.splat_path), self.grid())
