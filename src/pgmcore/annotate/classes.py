"""The class list: the data set's classes, and those added in the page. Each keeps its id."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

from pgmcore.formats.dataset import Annotation, Id, as_id

MAX_NAME = 200

# How saved work names a class: by id and by name, as a new run of `masks` may number the names differently.
Label = tuple[Id, str]


@dataclass(eq=False)
class Category:
    id: Id
    name: str
    # What the data set says of it. None for a class added in the page.
    given: dict[str, Any] | None = None
    removed: bool = False

    @property
    def label(self) -> Label:
        return self.id, self.name


class Classes:
    def __init__(self, given: dict[Id, dict[str, Any]], saved: Iterable[Label] = ()) -> None:
        """`given` are the data set's categories, whose ids stand. `saved` are all labels in the work."""
        self.given = {key: Category(key, str(item.get("name") or key), item) for key, item in given.items()}
        self.by_id = dict(self.given)
        # Added classes whose id the data set has since given to another.
        self.renumbered: list[Category] = []
        self._reserved = dict(saved)

    def resolve(self, label: Label) -> Category:
        """Return a label's class, which is added if it is new."""
        class_id, name = label
        if class_id in self.by_id and self.by_id[class_id].name == name:
            return self.by_id[class_id]
        if known := self.named(name):
            return known
        category = Category(class_id, name)
        if class_id in self.by_id:
            free = (i for i in count(1) if i not in self.by_id and self._reserved.get(i, name) == name)
            category.id = next(free)
            self.renumbered.append(category)
        self.by_id[category.id] = category
        return category

    def of(self, box: Annotation) -> Category | None:
        """Return the class of one of the data set's boxes."""
        return None if box.class_id is None else self.given[box.class_id]

    def named(self, name: str) -> Category | None:
        """Of namesakes the last: Roboflow's exports start with a parent class that no object has."""
        return next((category for category in reversed(self.by_id.values()) if category.name == name), None)

    def label_for(self, name: str) -> Label:
        """Return the label of the class of that name, or one for a new class. A number is its own id."""
        if known := self.named(name):
            return known.label
        if self._is_free_number(name):
            return as_id(name), name
        return max((i for i in self.by_id if isinstance(i, int)), default=0) + 1, name

    def rename(self, category: Category, name: str) -> None:
        """A class that has only a number, as in a result list, becomes the number that it is renamed to."""
        if category.name == str(category.id) and self._is_free_number(name):
            category.id = as_id(name)
            self.by_id = {each.id: each for each in self.by_id.values()}
        category.name = name

    def _is_free_number(self, name: str) -> bool:
        return isinstance(as_id(name), int) and as_id(name) not in self.by_id


def checked_name(name: Any) -> str:
    if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_NAME:
        raise ValueError(f"a name must have 1 to {MAX_NAME} characters, got {name!r:.60}")
    return name.strip()
