"""Recognises saved objects among a data set's, whose ids and order change with each run of `masks`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pgmcore.annotate.classes import Category
from pgmcore.formats.dataset import Corners

# The overlap at which two boxes are one object: with the same class, and with any.
_ALIKE, _SAME = 0.5, 0.9


@dataclass(frozen=True)
class Sighting:
    category: Category | None
    box: Corners | None


def match(saved: Mapping[str, Sequence[Sighting]], given: Mapping[int, Sighting]) -> dict[str, int]:
    """Pair saved objects, each with all the places where it has been, with the positions of given ones."""
    waiting = defaultdict(list)
    for position, sighting in given.items():
        waiting[sighting].append(position)
    pairs = {key: waiting[places[0]].pop(0) for key, places in saved.items() if places and waiting[places[0]]}
    free = {position for positions in waiting.values() for position in positions}
    candidates = [
        (_likeness(place, given[position]), key, position)
        for key, places in saved.items()
        if key not in pairs
        for position in sorted(free)
        for place in places
    ]
    for likeness, key, position in sorted(candidates, key=lambda candidate: -candidate[0]):
        if likeness and key not in pairs and position in free:
            pairs[key] = position
            free.remove(position)
    return pairs


def overlap(a: Corners, b: Corners) -> float:
    shared = _area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))
    return shared and shared / (_area(a) + _area(b) - shared)


def _likeness(a: Sighting, b: Sighting) -> float:
    shared = overlap(a.box, b.box) if a.box and b.box else 0
    return shared if shared >= (_ALIKE if a.category is b.category else _SAME) else 0


def _area(box: Corners) -> float:
    return max(0, box[2] - box[0]) * max(0, box[3] - box[1])
