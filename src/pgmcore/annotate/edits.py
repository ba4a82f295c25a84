"""Turns what the page asks for into saved records. Each applies to the work as it is now."""

from dataclasses import replace
from typing import Any

from pgmcore.annotate.classes import Category, Label, checked_name
from pgmcore.annotate.cutter import Prompts
from pgmcore.annotate.history import Author
from pgmcore.annotate.project import Project
from pgmcore.annotate.subjects import SavedStroke, Shape, Subject, parse_box, text
from pgmcore.annotate.workfile import Record
from pgmcore.formats.dataset import Corners, number
from pgmcore.formats.reading import DEFAULT_CLASS

Message = dict[str, Any]

_COARSEST_STEP = 64


class PhotoEditor:
    """Edits one photo for one tab."""

    def __init__(self, project: Project, index: int, author: Author) -> None:
        self._project, self._index, self._author = project, index, author
        self._cutter = project.open(index).cutter
        self._subjects = project.subjects(index)

    def preview(self, message: Message) -> Message:
        return self._cutter.preview(self._reshaping(message)[1], _step(message))

    def shape(self, message: Message) -> None:
        shape, prompts = self._reshaping(message)
        record: Record = {"shape": replace(shape, cut=self._cutter.cut(prompts, _step(message))).fields()}
        if message["object"] not in self._subjects:
            record |= {"create": True, "class": self._label(message)}
        self._save(message, record)

    def unstroke(self, message: Message) -> None:
        """Go back to the last mask that is known to be free of the stroke, and redo the strokes after it."""
        subject = self._subject(message)
        ids = [stroke.id for stroke in subject.strokes]
        if message["stroke"] not in ids:
            return
        place = ids.index(message["stroke"])
        kept = subject.strokes[:place] + subject.strokes[place + 1 :]
        back = next((i for i in range(place, -1, -1) if ids[i] in subject.amended), 0)
        cut = subject.amended.get(ids[back])
        box = self._box_of(subject)
        if cut is None and not box and not any(stroke.foreground for stroke in kept):
            self._save(message, {"delete": True})
            return
        if cut is None or kept[back:]:
            cut = self._cutter.cut((*box, *kept[:back], *([cut] if cut else []), *kept[back:]))
        self._save(message, {"shape": Shape(cut, dropped=(ids[place],)).fields()})

    def assign(self, message: Message) -> None:
        category, label = self._subject(message).category, self._label(message)
        if category is None or category.label != label:
            self._save(message, {"class": label})
        # The class that objects start with need not outlive them.
        is_placeholder = category and category.given is None and category.name == DEFAULT_CLASS
        if category and is_placeholder and _first_use(self._project, category) is None:
            self._project.save_class({"class": category.label, "removed": True})

    def delete(self, message: Message) -> None:
        if message["object"] in self._subjects:
            self._save(message, {"delete": True})

    def done(self, message: Message) -> None:
        sheet = self._project.sheet(self._index)
        if sheet.done != bool(message["done"]):
            given = len({*self._project.work_on(self._index).given, *sheet.unsaved})
            record = {"kind": "edit", "id": text(message["id"]), "done_with": None if sheet.done else given}
            self._project.save(self._index, record, self._author)

    def step(self, message: Message) -> Message:
        """Undo or redo, and name the object that it changed."""
        edit = self._project.work_on(self._index).history.next_to(message["op"], self._author)
        if edit:
            self._project.save(self._index, {"kind": message["op"], "id": edit.id}, self._author)
        return {"object": edit and edit.key}

    def _reshaping(self, message: Message) -> tuple[Shape, Prompts]:
        if "box" in message:
            box = parse_box(message["box"])
            strokes = self._subjects.get(text(message["object"]), Subject(None)).strokes
            kept = tuple(stroke for stroke in strokes if stroke.marks(box, self._cutter.photo.size))
            return Shape(box=box, dropped=tuple(each.id for each in strokes if each not in kept)), (
                box,
                *kept,
            )
        stroke = SavedStroke.parse(text(message["id"]), message["stroke"])
        subject = Subject(None) if message.get("new") else self._subject(message)
        earlier: Prompts = (*self._box_of(subject), *subject.strokes)
        earlier += (subject.cut,) if subject.cut else ()
        if not earlier and not stroke.foreground:
            raise ValueError("Select an object first, or start one with a box or a click.")
        return Shape(stroke=stroke), (*earlier, stroke)

    def _box_of(self, subject: Subject) -> tuple[Corners, ...]:
        """A data set's box may be empty, or lie outside the photo."""
        width, height = self._cutter.photo.size
        x0, y0, x1, y1 = subject.box or (0, 0, 0, 0)
        return ((x0, y0, x1, y1),) if max(x0, 0) < min(x1, width) and max(y0, 0) < min(y1, height) else ()

    def _subject(self, message: Message) -> Subject:
        if message["object"] not in self._subjects:
            raise ValueError("That object has been deleted.")
        return self._subjects[message["object"]]

    def _label(self, message: Message) -> Label:
        classes = self._project.work.classes
        if message.get("class") in classes.by_id:
            return classes.by_id[message["class"]].label
        return classes.label_for(checked_name(message["name"]))

    def _save(self, message: Message, change: Record) -> None:
        record = {"kind": "edit", "id": text(message["id"]), "object": text(message["object"])}
        self._project.save(self._index, record | change, self._author)


def add_class(project: Project, message: Message) -> None:
    project.save_class({"class": project.work.classes.label_for(checked_name(message["name"]))})


def rename_class(project: Project, message: Message) -> None:
    classes, name = project.work.classes, checked_name(message["name"])
    if classes.named(name):
        raise ValueError(f"There is already a class named {name}.")
    project.save_class({"class": classes.by_id[message["class"]].label, "name": name})


def remove_class(project: Project, message: Message) -> None:
    category = project.work.classes.by_id[message["class"]]
    if category.given is not None:
        raise ValueError(f"The class {category.name} belongs to the data set.")
    if photo := _first_use(project, category):
        raise ValueError(f"An object in {photo} has the class {category.name}.")
    project.save_class({"class": category.label, "removed": True})


def _first_use(project: Project, category: Category) -> str | None:
    """Return the name of a photo in which an object has this added class."""
    for index in project.keys:
        if any(subject.category is category for subject in project.sheet(index).subjects.values()):
            return project.photos[index].name
    return None


def _step(message: Message) -> int:
    return min(max(1, int(number(message.get("step", 1)))), _COARSEST_STEP)
