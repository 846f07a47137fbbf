"""The command that trains a SpaAct policy before any scan."""

from typing import TYPE_CHECKING

from scan2nav.cli.app import open_run, summarise, trainers
from scan2nav.cli.options import Effort, Json, Method, Output, RecipeName, Seed, gathered
from scan2nav.cli.vlm import CORPUS, ModelName, RobotName, chosen_recipe, corpus_of, paths

if TYPE_CHECKING:
    from scan2nav.vlm.corpus import Corpus

EXTRA = {"extra": paths("Rendered episodes for stage 2 alone, which turn by 15 degrees: ScaleVLN.")}


@trainers.command()
@gathered("corpus", corpus_of, CORPUS | EXTRA)
def spaact(
    model: ModelName,
    output: Output,
    corpus: "Corpus",
    recipe: RecipeName = None,
    robot: RobotName = "go2",
    seed: Seed = 0,
    effort: Effort = 1.0,
    as_json: Json = False,
) -> None:
    """SpaAct's two stages, on rendered VLN-CE episodes and in houses, meshes and twins. A rerun resumes."""
    from scan2nav.spaact.stages import spaact_of
    from scan2nav.vlm.pretraining import pretrain
    from vln_common.robot import load_robot

    run = open_run(output)
    pretrain(run, model, corpus, chosen_recipe(Method.spaact, recipe, seed, effort), load_robot(robot), spaact_of)
    summarise(as_json, policy=str(run.policy))
