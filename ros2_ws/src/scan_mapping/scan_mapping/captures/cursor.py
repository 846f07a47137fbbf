"""Random access to what is cheap to read only in order."""

import threading
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Cursor(Generic[T]):
    """`start(key)` gives (key, item) pairs in rising order, from that key or before. It is reused while near."""

    def __init__(self, start: Callable[[int], Iterator[tuple[int, T]]], near: int) -> None:
        self._start, self._near, self._lock = start, near, threading.Lock()
        self._items: Iterator[tuple[int, T]] = iter(())
        self._last: tuple[int, T] | None = None

    def get(self, key: int) -> T:
        """Raises EOFError if there is no such key."""
        with self._lock:
            last, self._last = self._last, None
            if not (last and 0 <= key - last[0] <= self._near and (last := self._advance(last, key))):
                self._items = self._start(key)
                last = self._advance(None, key)
            self._last = last
            if not last or last[0] != key:
                raise EOFError("the recording ends early, or lacks this frame")
            return last[1]

    def _advance(self, item: tuple[int, T] | None, key: int) -> tuple[int, T] | None:
        return item if item and item[0] == key else next((item for item in self._items if item[0] >= key), None)
