"""Prompts files of version 1 held no masks. Their objects are cut once more, and marked for review."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from pgmcore.annotate.classes import checked_name
from pgmcore.annotate.cutter import Prompts
from pgmcore.annotate.matching import Sighting, match
from pgmcore.annotate.project import Project
from pgmcore.annotate.subjects import Shape, Subject, text, well_formed
from pgmcore.annotate.workfile import Record, encoded
from pgmcore.files.atomic import atomic_write

# An object from a data set had its id and its corners as its key.
_GIVEN_KEY = re.compile(r"(.*) (?:None|\(((?:-?\d+(?:\.\d+)?(?:e[-+]\d+)?(?:, |(?=\)))){4})\))")


def upgrade(project: Project) -> None:
    """Rewrite the file, and keep a copy. The lines of an unreadable photo wait for a later start."""
    work, file = project.work, project.file
    file.claim()
    indices = {entry.name: index for index, entry in enumerate(project.photos)}
    by_photo: defaultdict[str, dict[int, Record]] = defaultdict(dict)
    for position, event in work.old_events.items():
        by_photo[event["photo"]][position] = event
    lines, draft = file.read(), list[Record]()
    for name, events in by_photo.items():
        try:
            project.open(indices[name])
        except (KeyError, ValueError):
            continue
        keys = _given_keys(project, indices[name], list(events.values()))
        for position, event in events.items():
            del work.old_events[position]
            try:
                with well_formed():
                    record = _record(project, indices[name], event, keys)
                project.save(indices[name], record, None, draft=draft)
                del lines[position]
            except ValueError as error:
                work.damaged[position] = str(error)
    if file.version == 1:
        with atomic_write(file.path.with_name(f"{file.path.name}.v1")) as copy:
            copy.write(file.path.read_bytes())
    if file.version == 1 or draft:
        file.rewrite([*lines.values(), *map(encoded, draft)])


def _given_keys(project: Project, index: int, events: list[Record]) -> dict[str, str]:
    """Return the present keys of the data set's objects, by their old ones."""
    subjects, origins = project.subjects(index), project.sheet(index).origins
    keys = [key for key in subjects if key in origins]
    by_id = {str(project.photos[index].boxes[origins[key]].id): subjects[key].category for key in keys}
    old = {}
    for event in events:
        if parts := _GIVEN_KEY.fullmatch(str(event.get("object"))):
            x0, y0, x1, y1 = map(float, (parts[2] or "0,0,0,0").split(","))
            old[parts[0]] = [Sighting(by_id.get(parts[1]), (x0, y0, x1, y1) if parts[2] else None)]
    given = {place: Sighting(subjects[key].category, subjects[key].box) for place, key in enumerate(keys)}
    return {key: keys[place] for key, place in match(old, given).items()}


def _record(project: Project, index: int, event: Record, keys: dict[str, str]) -> Record:
    for direction in ("undo", "redo"):
        if direction in event:
            return {"kind": direction, "id": text(event[direction])}
    key = keys.get(event["object"], text(event["object"]))
    record: Record = {"kind": "edit", "id": text(event["id"]), "object": key}
    if event.get("delete"):
        return record | {"delete": True}
    subjects = project.subjects(index)
    subject, name = subjects.get(key, Subject(None)), checked_name(event["name"])
    shape = replace(Shape.parse(event["id"], event), review=True)
    if not subject.category or subject.category.name != name:
        record |= {"class": project.work.classes.label_for(name), "create": key not in subjects}
    is_given_box = not subject.is_drawn and _GIVEN_KEY.fullmatch(event["object"]) and key in subjects
    if is_given_box and not shape.stroke and event["object"].endswith(f" {shape.box}"):
        return record
    if shape.stroke or (shape.box and shape.box != subject.box):
        changed = subject.reshaped(shape)
        with suppress(ValueError):  # the prompts are kept, without a mask
            box: Prompts = (shape.box,) if shape.box else ()
            shape = replace(shape, cut=project.open(index).cutter.cut(box + changed.strokes))
        record["shape"] = shape.fields()
    return record
