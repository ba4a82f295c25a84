"""How boxes get their classes. A class is its name; a bare number means what a list says."""

import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from pgmcore.formats.class_lists import composed, name_of, plain_name
from pgmcore.formats.dataset import Annotation, Categories, Dataset, Id

DEFAULT_CLASS = "object"


def check_against_own_list(dataset: Dataset) -> None:
    """Fail the boxes whose class the data set's own list lacks; gather a table's numbered names."""
    has_list, names = bool(dataset.categories), set(map(name_of, dataset.categories.values()))
    for box in dataset.boxes():
        if has_list and box.class_id not in dataset.categories:
            if box.class_id is None and plain_name(box.class_name or "") in names:
                continue
            label = box.class_name if box.class_id is None else box.class_id
            box.problem = box.problem or f"class {label!s:.60} is not in the data set's class list"
            box.class_id = box.class_name = None
        elif box.class_id is not None and box.class_name:
            category = {"id": box.class_id, "name": composed(box.class_name)}
            known = name_of(dataset.categories.setdefault(box.class_id, category))
            if known != name_of(category):
                raise ValueError(f"class {box.class_id} is both {known:.60} and {box.class_name:.60}")


def renumber(dataset: Dataset, given: Categories, source: Path) -> None:
    """Put the data set in the terms of a class list. Named classes go by name, and the others by number."""
    index = _NameIndex(given)
    for box in dataset.boxes():
        name = _known_name(box, dataset.categories)
        if name is None and box.class_id is None:
            if box.problem or box.skipped:
                continue
            if len(given) != 1 and index.find(DEFAULT_CLASS) is None:
                raise ValueError(f"a box has no class, so it cannot be given one of those in {source}")
            box.class_id = next(iter(given)) if len(given) == 1 else index.find(DEFAULT_CLASS)
            continue
        keeps_id = box.class_id in given and name in (None, name_of(given[box.class_id]))
        found = box.class_id if keeps_id else None if name is None else index.find(name)
        if found is None:
            known = ", ".join(map(name_of, given.values()))
            raise ValueError(
                f"the class {name or box.class_id!s:.60} is not in {source}, which has {known:.200}"
            )
        box.class_id, box.class_name = found, None
    dataset.categories = given


def complete_classes(dataset: Dataset, first_class_id: int) -> None:
    """Give every class a category. Those with only a name are numbered in alphabetical order."""
    categories = dataset.categories
    boxes = list(dataset.boxes())
    for box in boxes:
        if box.class_id is not None and box.class_id not in categories:
            categories[box.class_id] = {"id": box.class_id, "name": box.class_name or str(box.class_id)}
    by_name = {name_of(category): class_id for class_id, category in categories.items()}
    unnumbered = [box for box in boxes if box.class_id is None and (box.class_name or not box.problem)]
    names = [plain_name(box.class_name or "") or DEFAULT_CLASS for box in unnumbered]
    spellings = {name: box.class_name for box, name in zip(unnumbered[::-1], names[::-1], strict=True)}
    new_ids = ids_after(categories, first_class_id)
    for name in sorted(spellings.keys() - by_name.keys()):
        by_name[name] = class_id = next(new_ids)
        categories[class_id] = {"id": class_id, "name": composed(spellings[name] or "") or name}
    for box, name in zip(unnumbered, names, strict=True):
        box.class_id = by_name[name]


def lookalikes(categories: Categories) -> list[str]:
    """Return a notice for each set of classes that differ only in letter case or punctuation."""
    alike: dict[str, set[str]] = {}
    for name in map(name_of, categories.values()):
        alike.setdefault(re.sub(r"[\s_-]", "", name.casefold()), set()).add(name)
    return [
        f"{' and '.join(sorted(names))} are kept as separate classes"
        for names in alike.values()
        if len(names) > 1
    ]


def ids_after(ids: Iterable[Id | None], first: int) -> "count[int]":
    return count(max((given + 1 for given in ids if isinstance(given, int)), default=first))


class _NameIndex:
    def __init__(self, categories: Categories) -> None:
        self._exact: dict[str, list[Id]] = {}
        self._folded: dict[str, list[Id]] = {}
        for class_id, category in categories.items():
            self._exact.setdefault(name_of(category), []).append(class_id)
            self._folded.setdefault(name_of(category).casefold(), []).append(class_id)

    def find(self, name: str) -> Id | None:
        matches = self._exact.get(name) or self._folded.get(name.casefold(), [])
        if len(matches) > 1:
            raise ValueError(f"the class {name:.60} could be {matches[0]} or {matches[1]} in the class list")
        return matches[0] if matches else None


def _known_name(box: Annotation, categories: Categories) -> str | None:
    """A name that only repeats the number is none."""
    name = (
        name_of(categories[box.class_id]) if box.class_id in categories else plain_name(box.class_name or "")
    )
    return None if name in ("", str(box.class_id)) else name
