"""The work, as the page is told of it."""

from functools import lru_cache
from typing import Any

from pgmcore.annotate.cutter import outlines_of
from pgmcore.annotate.history import Author
from pgmcore.annotate.project import UNSCORED, Project, Sheet, rank
from pgmcore.annotate.subjects import Cut, Subject
from pgmcore.formats.reading import DEFAULT_CLASS
from pgmcore.formats.writing import WRITERS

View = dict[str, Any]


def job_view(project: Project) -> View:
    work = project.work
    listed = [category for category in work.classes.by_id.values() if not category.removed]
    category = work.last_class if work.last_class in listed else next(iter(listed), None)
    return {
        "index": next((index for index, key in project.keys.items() if key == work.last_photo), 0),
        "rows": [row_view(project, index) for index in range(len(project.photos))],
        "nextClass": {"id": category.id, "name": category.name} if category else {"name": DEFAULT_CLASS},
        "defaultClass": DEFAULT_CLASS,
        "model": project.model,
        "formats": list(WRITERS),
        "format": project.dataset.output_format,
        "notices": project.notices + project.hidden_work,
    }


def classes_view(project: Project) -> list[View]:
    return [
        {"id": category.id, "name": category.name, "added": category.given is None}
        for category in project.work.classes.by_id.values()
        if not category.removed
    ]


def row_view(project: Project, index: int) -> View:
    entry = project.photos[index]
    score = min(map(rank, entry.boxes), default=UNSCORED)
    return {
        "name": entry.name,
        "score": None if score == UNSCORED else score,
        "state": _state(project, index),
    }


def photo_view(project: Project, index: int, author: Author) -> View:
    try:
        size, subjects = project.open(index).identity.size, project.subjects(index)
    except ValueError as error:
        project.problems[index] = str(error)
        return {"index": index, "problem": str(error), "objects": []}
    project.problems.pop(index, None)
    sheet, history = project.sheet(index), project.work_on(index).history
    ranks = _ranks(project, index, sheet)
    changed = "The file has changed since it was labelled. Check that the masks still fit."
    return {
        "index": index,
        "size": size,
        "objects": [{"key": key} | _object_view(subject, sheet.done) for key, subject in subjects.items()],
        "worst": min(ranks, key=ranks.__getitem__, default=next(iter(subjects), None)),
        "done": sheet.done,
        "note": changed if index in project.changed else None,
        "canUndo": history.can("undo", author),
        "canRedo": history.can("redo", author),
    }


def next_worst(project: Project, after: View | None) -> View | None:
    """Return the object that follows `after` by rising score, among those that nobody has seen to."""
    candidates = []
    for index in range(len(project.photos)):
        if index not in project.problems and not (sheet := project.sheet(index)).done:
            candidates += [(score, index, key) for key, score in _ranks(project, index, sheet).items()]
    last = (after["score"], after["photo"], after["object"]) if after else ()
    found = min((each for each in candidates if each > last), default=min(candidates, default=None))
    return found and dict(zip(("score", "photo", "object"), found, strict=True))


def _ranks(project: Project, index: int, sheet: Sheet) -> dict[str, float]:
    boxes = project.photos[index].boxes
    return {
        key: 0.0 if subject.review else rank(boxes[sheet.origins[key]])
        for key, subject in sheet.subjects.items()
        if subject.review or (key in sheet.origins and not subject.is_drawn)
    }


def _state(project: Project, index: int) -> str | None:
    if index in project.problems:
        return "unreadable"
    if index not in project.keys:
        return None
    sheet = project.sheet(index)
    if sheet.done:
        return "done"
    if index in project.changed or any(subject.review for subject in sheet.subjects.values()):
        return "review"
    return "edited" if any(edit.key for edit in project.work_on(index).history.edits) else None


def _object_view(subject: Subject, done: bool) -> View:
    view = {
        "name": subject.category.name if subject.category else DEFAULT_CLASS,
        "box": subject.box,
        "bounds": subject.bounds,
        "strokes": list(map(vars, subject.strokes)),
        "review": subject.review and not done,
    }
    try:
        if not (subject.cut and subject.cut.bounds):
            raise ValueError(subject.note or "it is empty")
        return view | {
            "outlines": _outlines(subject.cut),
            "score": subject.cut.score,
            "flags": subject.cut.flags,
        }
    except ValueError as error:
        return view | {"outlines": [], "note": f"No mask: {error}. Drag a box for it."}


@lru_cache(maxsize=1024)
def _outlines(cut: Cut) -> list[list[int]]:
    return outlines_of(cut.window())
