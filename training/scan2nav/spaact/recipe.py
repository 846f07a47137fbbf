"""How a SpaAct policy is trained: the presets, and a user's file."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from scan2nav.prpt.settings import Part
from scan2nav.vlm.recipe import Count, Recipe, Steps, read_recipe_of
from vln_common.files import read_data


class SpaActRecipe(Recipe):
    """The defaults are the paper's method at the size of `24gb`: adapters, and no geometry branch."""

    retrospection: bool = True
    frame_selection: bool = True
    tripa: bool = True
    without: tuple[Literal["appearance", "gait"], ...] = ()
    epochs: tuple[PositiveFloat, NonNegativeFloat] = (1.0, 0.5)
    """Of stage 1 and of stage 2, which 0 leaves out."""
    steps: tuple[Count, Steps] | None = None
    """In place of `epochs`."""
    dagger_share: NonNegativeFloat = 0.4
    """The drives that the stage 1 model makes in a world, as a share of the expert's."""
    expert_share: float = Field(default=0.3, ge=0, le=1)
    """The chance that the expert acts at each step of those."""

    def varies(self, part: Part) -> bool:
        return part.value not in self.without

    def scaled(self, effort: float) -> "SpaActRecipe":
        steps = self.steps and tuple(count and max(1, round(count * effort)) for count in self.steps)
        epochs = tuple(count * effort for count in self.epochs)
        return self.model_copy(update={"steps": steps, "epochs": epochs})


def read_recipe(name_or_file: str) -> SpaActRecipe:
    presets = {"24gb": SpaActRecipe(), "paper": read_data(Path(__file__).with_name("paper.yaml"), SpaActRecipe)}
    return read_recipe_of(SpaActRecipe, presets, name_or_file)
