"""Group places into targets, and give each a label that tells it from its twins."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from scan_mapping.places import Place
from vln_policy.card import Target
from vln_policy.language.building import BESIDE_M, NEAR_M, Building, gap_m, stands_in


def huddles(places: list[Place]) -> list[Target]:
    """Places of one name that stand close together, as chairs round a table do, are one target."""
    targets = []
    for name in sorted({place.name for place in places}):
        each = [Target(name=name, outlines=[place.outline]) for place in places if place.name == name]
        count, group = connected_components(np.array([[gap_m(a, b) < BESIDE_M for a in each] for b in each]))
        for number in range(count):
            targets.append(Target(name=name, outlines=[each[i].outlines[0] for i in np.flatnonzero(group == number)]))
    return targets


def labels_for(targets: list[Target]) -> list[str]:
    """The name where that is enough, then "table in the kitchen" or "table by the window", and at last "table 2"."""
    building = Building({}, {str(number): target for number, target in enumerate(targets)})
    labels: list[str] = []
    for number, target in enumerate(targets):
        twins = [str(other) for other, twin in enumerate(targets) if twin.name == target.name]
        choices = [target.name] * (len(twins) == 1)
        anchors = sorted(targets, key=lambda a: (_relation(target, a) != "in", a.room, gap_m(target, a)))
        for anchor in anchors * (len(twins) > 1):
            relation = _relation(target, anchor)
            if relation and anchor.name != target.name and building.narrowed(twins, anchor.name) == [str(number)]:
                choices.append(f"{target.name} {relation} the {anchor.name}")
        choices += [f"{target.name} {n}" for n in range(1, len(targets) + 2)]
        taken = {*labels, *(other.name for other in targets if other.name != target.name)}
        labels.append(next(label for label in choices if label not in taken))
    return labels


def _relation(target: Target, anchor: Target) -> str | None:
    if anchor.room and not target.room:
        return "in" if stands_in(target, anchor) else "by" if gap_m(target, anchor) <= BESIDE_M else None
    if target.room and not anchor.room and stands_in(anchor, target):
        return "with"
    return "by" if gap_m(target, anchor) <= NEAR_M else None
