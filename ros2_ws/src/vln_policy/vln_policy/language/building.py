"""Which of a building's targets a name stands for."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import cv2
import numpy as np

from vln_policy.card import Polygon, Target
from vln_policy.language.kinds import ELSEWHERE, KINDS, ROOMS, SORTS, USUALLY_BY, USUALLY_IN
from vln_policy.language.needs import NEEDS, Need
from vln_policy.language.words import plain

BESIDE_M, NEAR_M, AS_NEAR_M = 1.5, 3.0, 0.4
KIND_OF = {word: kind for table in (KINDS, ROOMS) for kind, others in table.items() for word in (kind, *others)}


def gap_m(one: Target, other: Target) -> float:
    """Between two targets' outlines. Infinite for a checkpoint that holds none."""
    gaps = [np.inf]
    for a, b in ((one, other), (other, one)):
        for outline in a.outlines:
            polygon = np.array(outline, np.float32)
            gaps += [-cv2.pointPolygonTest(polygon, corner, True) for corners in b.outlines for corner in corners]
    return max(0.0, min(gaps))


def holds(polygons: Iterable[Polygon | np.ndarray], xy: np.ndarray) -> bool:
    point = float(xy[0]), float(xy[1])
    return any(cv2.pointPolygonTest(np.asarray(polygon, np.float32), point, False) >= 0 for polygon in polygons)


def stands_in(thing: Target, room: Target) -> bool:
    return any(holds(room.outlines, np.mean(outline, 0)) for outline in thing.outlines)


class Building:
    def __init__(self, aliases: Mapping[str, list[str]], targets: Mapping[str, Target]) -> None:
        self.targets = dict(targets) or {name: Target(name=name) for name in aliases}
        self._called: dict[str, list[str]] = {}
        # A word means one thing only: a name before a label, and that before an alias.
        for calls in (lambda _, t: [t.name], lambda label, _: [label], lambda _, t: aliases.get(t.name, [])):
            taken = set(self._called)
            for label, target in self.targets.items():
                for word in {plain(call) for call in calls(label, target)} - taken - {""}:
                    self._called.setdefault(word, []).append(label)
        general = {word: KIND_OF.get(word, word) for word in (*KIND_OF, *SORTS, *ELSEWHERE)}
        self.phrases = general | {word: word for word in self._called}
        """Each phrase that names anything, here or not, with the name to ask `called` for."""

    def called(self, name: str) -> list[str]:
        name = plain(name)
        own, kind = self._called.get(name, []), KIND_OF.get(name, name)
        if own and name not in KIND_OF:
            return own
        if found := list(dict.fromkeys(own + self._of_kind(kind, *SORTS.get(kind, ())))):
            return own if own and name != kind else found
        if kind in USUALLY_BY:
            broad, neighbour = USUALLY_BY[kind]
            return self._nearest(self._of_kind(broad), self._of_kind(neighbour), BESIDE_M)
        return []

    def narrowed(self, labels: list[str], qualifier: str) -> list[str]:
        """Those that are in the room, or nearest to the thing, of that name."""
        others, kind = [label for label in self.called(qualifier) if [label] != labels], KIND_OF.get(qualifier)
        rooms = [self.targets[label] for label in others if self.targets[label].room]
        if not rooms and kind in ROOMS:
            return self._presumably_in(labels, kind)
        if rooms:
            inside = [label for label in labels if any(stands_in(self.targets[label], room) for room in rooms)]
            return inside or self._nearest(self._in_no_room(labels), others, BESIDE_M)
        if others and all(self.targets[label].outlines for label in labels):
            return self._nearest(labels, others, NEAR_M)
        return labels if len(labels) == 1 and qualifier not in ELSEWHERE else []

    @cached_property
    def met(self) -> dict[str, tuple[str, ...]]:
        """For each need, the targets that serve it best, if any do."""
        return {name: self._meeting(need) for name, need in NEEDS.items()}

    def _meeting(self, need: Need) -> tuple[str, ...]:
        groups = ([label for kind in group for label in self.called(kind)] for group in need)
        return next((tuple(dict.fromkeys(labels)) for labels in groups if labels), ())

    def _of_kind(self, *kinds: str) -> list[str]:
        """By name or alias, or else by the name's last words: "Ann's desk" is a desk."""
        found = [label for word, labels in self._called.items() if KIND_OF.get(word) in kinds for label in labels]
        if not found:
            for label, target in self.targets.items():
                said = plain(target.name).split()
                endings = (" ".join(said[start:]) for start in range(len(said)))
                if next((KIND_OF[ending] for ending in endings if ending in KIND_OF), None) in kinds:
                    found.append(label)
        return list(dict.fromkeys(found))

    def _nearest(self, labels: list[str], others: list[str], limit_m: float) -> list[str]:
        gaps = {
            label: min((gap_m(self.targets[label], self.targets[o]) for o in others if o != label), default=np.inf)
            for label in labels
        }
        return [label for label, gap in gaps.items() if gap <= min(limit_m, min(gaps.values()) + AS_NEAR_M)]

    def _presumably_in(self, labels: list[str], room: str) -> list[str]:
        """For a room that the scan did not name: those that belong in it, or stand by something that does."""
        usual = self._of_kind(*USUALLY_IN.get(room, ()))
        return [label for label in labels if label in usual] or self._nearest(self._in_no_room(labels), usual, NEAR_M)

    def _in_no_room(self, labels: list[str]) -> list[str]:
        rooms = [target for target in self.targets.values() if target.room]
        return [label for label in labels if not any(stands_in(self.targets[label], room) for room in rooms)]
