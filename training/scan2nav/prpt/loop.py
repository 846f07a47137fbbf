"""The loop of every phase of training. It resumes exactly, keeps the best weights, and logs to TensorBoard."""

import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils.tensorboard import SummaryWriter

from scan2nav.prpt.state import load_state, save_state
from vln_common.progress import say, track

Step = Callable[[int, np.random.Generator], dict[str, float]]
"""Does the work of the step with this number, and gives figures to log."""
TITLES = {
    "sight": "Training the image encoder",
    "ranger": "Training the sense of obstacles",
    "cloning": "Cloning the planner",
    "prpt": "PRPT-KS",
}


@dataclass(frozen=True)
class Training:
    folder: Path | None = None
    """Where each phase keeps its state, and `logs`. Other inputs need another folder."""
    seed: int = 0
    micro_batch: int | None = None
    """The most examples in one forward pass."""
    validate: Callable[[], float] | None = None
    """Scores the model as it stands; higher is better."""
    validations: int = 2
    save_every_s: float = 60.0

    def parts(self, count: int) -> Iterator[tuple[slice, float]]:
        """A batch's micro-batches, each with its share of the whole."""
        size = self.micro_batch or count
        for start in range(0, count, size):
            yield slice(start, start + size), min(size, count - start) / count


DEFAULT = Training()


def descend(optimiser: Optimizer, losses: Iterable[Tensor], rate_share: float, max_norm: float = 1.0) -> float:
    """One update on the sum of the losses, each of which is freed before the next is made. Gives that sum."""
    optimiser.zero_grad()
    total = 0.0
    for loss in losses:
        if loss.requires_grad:
            loss.backward()
        total += loss.item()
    for group in optimiser.param_groups:
        group["lr"] = group.setdefault("peak_lr", group["lr"]) * rate_share
    nn.utils.clip_grad_norm_([p for group in optimiser.param_groups for p in group["params"]], max_norm)
    optimiser.step()
    return total


def fit(
    phase: str,
    optimiser: Optimizer,
    steps: int,
    step: Step,
    training: Training = DEFAULT,
    memory: list[Any] | None = None,
    validate_first: bool = False,
) -> None:
    """`memory` is whatever `step` carries over besides the optimiser and its parameters.

    Each step is seeded by its number, so no generator has a state to keep. A finished phase only loads its weights.
    """
    parameters = [p for group in optimiser.param_groups for p in group["params"]]
    path = training.folder / f"{phase}.safetensors" if training.folder else None
    memory = [] if memory is None else memory
    state: dict[str, Any] = {"done": 0, "score": None, "best": None}
    if path and path.is_file():
        state = load_state(path)
        _assign(parameters, state.pop("weights"))
        if state["done"] >= steps:
            return
        optimiser.load_state_dict(state.pop("optimiser"))
        memory[:] = state.pop("memory")
        say(f"{TITLES.get(phase, phase)}: resuming after step {state['done']} of {steps}")

    def seeded(*numbers: int) -> np.random.Generator:
        rng = np.random.default_rng([training.seed, zlib.crc32(phase.encode()), *numbers])
        torch.manual_seed(rng.integers(2**62))
        return rng

    def validated() -> dict[str, float]:
        if not training.validate:
            return {}
        seeded()  # Every candidate meets the same conditions.
        score = float(training.validate())
        if state["best"] is None or score >= state["score"]:
            state.update(score=score, best=[p.detach().to("cpu", copy=True) for p in parameters])
        return {"validation": score}

    checked = {-(-steps * (i + 1) // training.validations) for i in range(training.validations)}
    saved_s = time.monotonic()
    with _log(training.folder, phase, state["done"]) as log:
        if validate_first and not state["done"]:
            log(0, validated())
        for done in track(range(state["done"] + 1, steps + 1), TITLES.get(phase, phase)):
            log(done, step(done - 1, seeded(done)) | (validated() if done in checked else {}))
            state["done"] = done
            if path and done < steps and time.monotonic() - saved_s >= training.save_every_s:
                save_state(path, state | {"weights": parameters, "optimiser": optimiser.state_dict(), "memory": memory})
                saved_s = time.monotonic()
    if state["best"] is not None:
        _assign(parameters, state["best"])
    if path:
        save_state(path, state | {"best": None, "weights": parameters})


@torch.no_grad()
def _assign(parameters: list[Tensor], values: list[Tensor]) -> None:
    for parameter, value in zip(parameters, values, strict=True):
        parameter.copy_(value)


@contextmanager
def _log(folder: Path | None, phase: str, done: int) -> Iterator[Callable[[int, dict[str, float]], None]]:
    if folder is None:
        yield lambda *_: None
        return
    with SummaryWriter(str(folder / "logs" / phase), purge_step=done + 1 if done else 0, flush_secs=10) as writer:

        def log(number: int, figures: dict[str, float]) -> None:
            for name, value in figures.items():
                writer.add_scalar(f"{phase}/{name}", value, number)

        yield log
