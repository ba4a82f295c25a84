"""One photo's edits, and whose undo may take which."""

from dataclasses import dataclass, field, replace
from itertools import count

from pgmcore.annotate.classes import Category
from pgmcore.annotate.subjects import Shape, Subject

_clock = count()


@dataclass(frozen=True)
class Edit:
    """Holds only what it changes, so that it cannot bring back what another tab has changed since."""

    id: str
    # None for an edit of the photo itself.
    key: str | None
    category: Category | None = None
    shape: Shape | None = None
    creates: bool = False
    deletes: bool = False
    # For a photo that is marked as done, how many of the data set's objects it then had.
    done_with: int | None = None

    def depends_on(self, other: "Edit") -> bool:
        whole = self.key is None or self.creates or self.deletes or other.creates or other.deletes
        return self.key == other.key and bool(
            whole or (self.category and other.category) or (self.shape and other.shape)
        )


@dataclass(eq=False)
class Author:
    """A tab of the browser."""

    opened: int = field(default_factory=lambda: next(_clock))
    is_open: bool = True


@dataclass(frozen=True)
class _Step:
    edit: Edit
    author: Author | None
    time: int = field(default_factory=lambda: next(_clock))

    def belongs_to(self, author: Author) -> bool:
        """A tab has its own steps, and inherits earlier ones from closed tabs, as after a reload."""
        is_orphan = self.author is None or not self.author.is_open
        return self.author is author or (is_orphan and self.time < author.opened)


class History:
    def __init__(self) -> None:
        self._done: dict[str, _Step] = {}
        self._undone: dict[str, _Step] = {}

    def __contains__(self, edit_id: str) -> bool:
        return edit_id in self._done or edit_id in self._undone

    @property
    def edits(self) -> list[Edit]:
        """Those in force, oldest first."""
        return [step.edit for step in self._done.values()]

    def add(self, edit: Edit, author: Author | None) -> None:
        self._done[edit.id] = _Step(edit, author)
        self._undone.clear()

    def move(self, direction: str, edit_id: str, author: Author | None) -> None:
        """Take an edit back ("undo"), or put it back ("redo")."""
        source, target = self._stacks(direction)
        if edit_id in source:
            target[edit_id] = _Step(source.pop(edit_id).edit, author)

    def can(self, direction: str, author: Author) -> bool:
        return any(step.belongs_to(author) for step in self._stacks(direction)[0].values())

    def next_to(self, direction: str, author: Author) -> Edit | None:
        """Return the edit that this tab would undo or redo, unless another tab's is in the way."""
        later: list[Edit] = []
        for step in reversed(self._stacks(direction)[0].values()):
            if step.belongs_to(author):
                if any(edit.depends_on(step.edit) for edit in later):
                    raise ValueError(f"Another tab has changed this since, so {direction} there first.")
                return step.edit
            later.append(step.edit)
        return None

    def replay(self, start: dict[str, Subject]) -> dict[str, Subject]:
        subjects = dict(start)
        for edit in self.edits:
            if edit.key is None:
                continue
            if edit.deletes:
                subjects.pop(edit.key, None)
                continue
            # An object lacks a class only if a damaged line took its first edit.
            subject = subjects.get(edit.key, Subject(None))
            if edit.category:
                subject = replace(subject, category=edit.category)
            subjects[edit.key] = subject.reshaped(edit.shape) if edit.shape else subject
        return subjects

    def _stacks(self, direction: str) -> tuple[dict[str, _Step], dict[str, _Step]]:
        return (self._done, self._undone) if direction == "undo" else (self._undone, self._done)
