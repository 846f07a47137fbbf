"""Progress on standard error."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def track(items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """Iterate under a progress bar, which redraws seldom when it goes to a log."""
    return tqdm(items, desc=what, total=total, mininterval=0.2 if sys.stderr.isatty() else 5.0)


def say(line: str) -> None:
    tqdm.write(line, file=sys.stderr)
