"""How often a model answers the two tasks rightly, in their hardest plain forms."""

from collections.abc import Sequence

import numpy as np

from scan2nav.spaact.samples import Task, balanced
from scan2nav.spaact.settings import Tasks
from scan2nav.spaact.tasks import LETTERS, Examiner, Steps
from scan2nav.vlm.lessons import Pictures
from vln_policy.models.navigator import Navigator
from vln_policy.models.spaact.actions import ACTIONS
from vln_policy.models.vlm.answers import choose
from vln_policy.models.vlm.backbone import Vlm

AT_ONCE = 16


def examine(
    model: Navigator, task: Task, drives: Sequence[Steps], settings: Tasks, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each answer is right, and the number of its drive. The three moves are equally likely.

    Retrospection is of one action. In frame selection, all three distractors are from the same trajectory.
    """
    backbone, rng = model.eval().backbone, np.random.default_rng(0)
    assert isinstance(backbone, Vlm)
    settings = settings.model_copy(update={"gap": (1, 1), "near_negatives": 3})
    examiner, asked = Examiner(Pictures(model, varied=False), drives, settings), []
    for _, number, frame in rng.permutation(balanced(task, drives, 1, rng)).tolist():
        question = examiner.question(task, drive := drives[number], frame, rng)
        if set(question.candidates) <= set(drive.frames(range(len(drive)))):
            asked.append((question, number))
        if len(asked) == count:
            break
    options, hits = ACTIONS if task == Task.retrospection else LETTERS, []
    for start in range(0, len(asked), AT_ONCE):
        questions = [question for question, _ in asked[start : start + AT_ONCE]]
        chosen = choose(backbone, [backbone.prepare(prompt, {}) for prompt in examiner.prompts(questions)], options)
        hits += [options[option] == question.answer for option, question in zip(chosen, questions, strict=True)]
    return np.array(hits), np.array([number for _, number in asked])
