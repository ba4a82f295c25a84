"""What the records of a work file add up to. A new record is written first, then taken like the rest."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pgmcore.annotate.classes import Category, Classes, Label
from pgmcore.annotate.history import Author, Edit, History
from pgmcore.annotate.identity import Identity
from pgmcore.annotate.subjects import Cut, Shape, Subject, text, well_formed
from pgmcore.annotate.workfile import Record, parsed
from pgmcore.formats.dataset import Id, number


@dataclass
class PhotoWork:
    # None if a damaged line took it.
    identity: Identity | None = None
    # The data set's objects, as they were when a person first worked on the photo.
    given: dict[str, Subject] = field(default_factory=dict)
    history: History = field(default_factory=History)


class Work:
    def __init__(self, lines: dict[int, bytes], categories: dict[Id, dict[str, Any]]) -> None:
        self.photos: defaultdict[str, PhotoWork] = defaultdict(PhotoWork)
        self.last_photo: str | None = None
        self.last_class: Category | None = None
        # By line number: why a line was left out, and the events of version 1.
        self.damaged: dict[int, str] = {}
        self.old_events: dict[int, Record] = {}
        records = {position: parsed(line) for position, line in lines.items()}
        self.classes = Classes(categories, _labels(list(records.values())))
        for position, record in records.items():
            try:
                if record is None:
                    raise ValueError("it is incomplete, or no JSON object")
                if "kind" in record:
                    self.take(record)
                else:
                    self.old_events[position] = record | {"photo": text(record.get("photo"))}
            except ValueError as error:
                self.damaged[position] = str(error)

    def take(self, record: Record, author: Author | None = None) -> None:
        with well_formed():
            if record["kind"] == "class":
                self._take_class(record)
                return
            photo = text(record["photo"])
            match record["kind"]:
                case "photo":
                    self.photos[photo].identity = Identity.parse(record)
                case "given":
                    self.photos[photo].given[text(record["object"])] = self._given(record)
                case "edit":
                    edit = self._edit(record)
                    self.photos[photo].history.add(edit, author)
                    self.last_class = edit.category or self.last_class
                case "undo" | "redo" as direction:
                    self.photos[photo].history.move(direction, text(record["id"]), author)
                case kind:
                    raise ValueError(f"its kind is unknown: {kind!r:.60}")
            self.last_photo = photo

    def _take_class(self, record: Record) -> None:
        category = self.classes.resolve(_label(record["class"]))
        category.removed = bool(record.get("removed"))
        if "name" in record:
            self.classes.rename(category, text(record["name"]))

    def _category(self, record: Record) -> Category | None:
        if record.get("class") is None:
            return None
        category = self.classes.resolve(_label(record["class"]))
        category.removed = False
        return category

    def _given(self, record: Record) -> Subject:
        box = None
        if record["box"] is not None:
            x0, y0, x1, y1 = map(number, record["box"])
            box = (x0, y0, x1, y1)
        cut = None if record["mask"] is None else Cut.parse(record["mask"])
        return Subject(self._category(record), box, cut)

    def _edit(self, record: Record) -> Edit:
        edit_id = text(record["id"])
        if "done_with" in record:
            return Edit(edit_id, None, done_with=record["done_with"])
        key, shape = text(record["object"]), record.get("shape")
        return Edit(
            edit_id,
            key,
            shape=None if shape is None else Shape.parse(edit_id, shape),
            category=self._category(record),
            creates=bool(record.get("create")),
            deletes=bool(record.get("delete")),
        )


def given_record(key: str, subject: Subject) -> Record:
    fields = {"class": subject.category and subject.category.label, "box": subject.box}
    return {"kind": "given", "object": key} | fields | {"mask": subject.cut and vars(subject.cut)}


def _label(value: Any) -> Label:
    class_id, name = value
    return class_id if isinstance(class_id, int) else text(class_id), text(name)


def _labels(records: list[Record | None]) -> list[Label]:
    labels = []
    for record in records:
        if record and record.get("class"):
            with suppress(ValueError, TypeError):  # reported when the record is taken
                labels.append(_label(record["class"]))
    return labels
