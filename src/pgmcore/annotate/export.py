"""The work as a data set, for the writers of `pgmcore masks`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pgmcore.annotate.photos import with_all_masks
from pgmcore.annotate.project import Project
from pgmcore.annotate.subjects import Cut, Subject
from pgmcore.formats.dataset import Annotation, Entry
from pgmcore.formats.reading import complete_ids
from pgmcore.jobs.masks.export import write_dataset


@dataclass(frozen=True)
class Summary:
    text: str
    # What the export lacks.
    warnings: list[str]


class Export:
    """The work as it stood when this was made. `write` may run on another thread while editing goes on."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._categories = {
            category.id: (category.given or {}) | {"id": category.id, "name": category.name}
            for category in project.work.classes.by_id.values()
            if not category.removed
        }
        # For each photo: the copy of its entry, and by place among its boxes the objects that the work holds.
        self._photos: list[tuple[Entry, dict[int, Subject]]] = []
        indices = {id(entry): index for index, entry in enumerate(project.photos)}
        for entry in project.dataset.entries:
            self._add(indices[id(entry)], entry)

    def write(
        self,
        output: Path,
        format_name: str | None,
        progress: Callable[[float], None],
        *,
        overwrite: bool = False,
        tolerance: float | None = None,
    ) -> Summary:
        """`progress` is told the share that is done."""
        photos = len(self._photos)
        if not photos:
            raise ValueError("there is nothing to export: no photo has an object, or is marked as done")
        project, entries = self._project, list[Entry]()
        for entry, saved in self._photos:
            progress(len(entries) / photos / 2)
            _apply_saved(entry, saved)
            entries.append(with_all_masks(entry, project.dataset, project.model))
        sources = [*project.dataset.sources, project.file.path]
        dataset = replace(project.dataset, entries=entries, categories=self._categories, sources=sources)
        complete_ids(dataset)
        statuses = write_dataset(
            dataset,
            output,
            format_name,
            overwrite=overwrite,
            tolerance=tolerance,
            progress=lambda done: progress((1 + done / photos) / 2),
        )
        objects = len(list(dataset.boxes())) - statuses["skipped"]
        without_mask = objects - statuses["ok"]
        remarks = {
            "Left out as unlabelled": (len(project.photos) - photos, "photo"),
            "Skipped by a filter or by the format": (statuses["skipped"], "object"),
        }
        text = f"Exported {_counted(statuses['ok'], 'mask')} in {_counted(photos, 'photo')}."
        text += "".join(f" {remark}: {_counted(*count)}." for remark, count in remarks.items() if count[0])
        warnings = [f"{without_mask:,} of {objects:,} have no mask."] if without_mask else []
        if unreadable := statuses["failed"] - without_mask:
            warnings.append(f"{_counted(unreadable, 'photo')} without objects cannot be read.")
        return Summary(text, warnings)

    def _add(self, index: int, entry: Entry) -> None:
        sheet, classes = self._project.sheet(index), self._project.work.classes
        keys = {place: key for key, place in sheet.origins.items()}
        pairs: list[tuple[Annotation, str | None]] = [
            (box, keys.get(place))
            for place, box in enumerate(entry.boxes)
            if box.skipped or keys[place] in sheet.subjects
        ]
        pairs += [
            (Annotation(None), key)
            for key, subject in sheet.subjects.items()
            if key not in sheet.origins and (subject.cut or subject.box or subject.strokes)
        ]
        boxes, saved, unsaved = [], {}, set(sheet.unsaved)
        for place, (box, key) in enumerate(pairs):
            category = sheet.subjects[key].category if key else classes.of(box)
            if category:
                self._categories.setdefault(category.id, {"id": category.id, "name": category.name})
            boxes.append(replace(box, class_id=category.id if category else None, class_name=None))
            if key and key not in unsaved:
                saved[place] = sheet.subjects[key]
        if boxes or sheet.done or entry.name not in self._project.bare:
            self._photos.append((replace(entry, boxes=boxes), saved))


def _apply_saved(entry: Entry, saved: dict[int, Subject]) -> None:
    """Give each box the work's mask, unless it has that already in the data set's own form."""
    for place, subject in saved.items():
        box, cut = entry.boxes[place], subject.cut
        if cut is None:
            box.problem = "its prompts gave no mask"
        elif subject.is_drawn or not _has_mask(box, cut):
            # A box that a person drew is only a prompt, and strokes may reach beyond it.
            if subject.is_drawn or entry.corners_of(box, cut.size) != subject.box:
                box.corners = box.turned = None
            box.mask, box.mask_score, box.flags = cut.rle, cut.score, cut.flags
            box.problem = box.failure = None


def _has_mask(box: Annotation, cut: Cut) -> bool:
    with suppress(ValueError, OSError):
        return (
            box.mask is not None and Cut.of(box.mask.draw(cut.size), cut.size, None, ()).counts == cut.counts
        )
    return False


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
