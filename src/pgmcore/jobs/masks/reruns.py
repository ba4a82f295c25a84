"""A run into an output that has a report already: a repeat, a retry of some of its rows, or a mistake."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pgmcore.files.folder import ImageFolder, without_suffix
from pgmcore.files.images import read_size
from pgmcore.formats.class_lists import read_class_list
from pgmcore.formats.coco_output import segmentation_of
from pgmcore.formats.dataset import Annotation, Corners, Dataset, Entry, Id, PhotoResult, as_id
from pgmcore.formats.own_folders import read_source
from pgmcore.formats.reading import complete_ids, read_annotations
from pgmcore.formats.report import KEPT, Row, record_in
from pgmcore.formats.yolo import CLASS_LIST
from pgmcore.formats.yolo_output import YoloDatasetWriter
from pgmcore.jobs.masks.output import MasksOutput
from pgmcore.jobs.runner import PHOTO_ERRORS

_ADVICE = "choose another output, or replace it with --overwrite"


@dataclass
class Retry:
    """The output's data set with the retried boxes in their places.

    `earlier` has what became of each photo, by name, and `to_cut` the photos that hold a retried box.
    """

    dataset: Dataset
    earlier: dict[str, PhotoResult]
    to_cut: list[Entry]


def check_rerun(dataset: Dataset, output: MasksOutput) -> Retry | None:
    """Return the merged work if the run is a retry, and None if it repeats the output's own or is its first.

    Raises ValueError for any other run.
    """
    if not output.rows or output.own.overwrite:
        return None
    place = output.writer.output
    for name, value in output.settings.items():
        if (earlier := output.earlier_settings.get(name, value)) != value:
            raise ValueError(f"{place} holds masks made with the {name} {earlier}, not {value}; {_ADVICE}")
    boxes = list(_placed_boxes(dataset))
    has_masks = any(row["status"] == "ok" for row in output.rows)
    is_repeat = _is_repeat(boxes, output.rows)
    if is_repeat and (has_masks or len(boxes) >= len(output.rows)):
        return None
    if retried := _retried_rows(dataset, boxes, output.rows):
        return _merged(retried, output, dataset)
    if is_repeat:
        return None
    raise ValueError(
        f"{place} holds the masks of other boxes: this run neither repeats the one in {output.report.name} "
        f"nor retries its failed rows; {_ADVICE}"
    )


@dataclass
class _PlacedBox:
    entry: Entry
    box: Annotation
    # In pixels, as a report has them.
    corners: Corners | None


def _placed_boxes(dataset: Dataset) -> Iterator[_PlacedBox]:
    for entry in dataset.entries:
        corners = [None if entry.normalised else box.corners for box in entry.boxes]
        if entry.normalised and entry.boxes and not entry.problem:
            try:
                size = read_size(dataset.folder.root / entry.name, orient=dataset.orient)
                corners = [entry.corners_of(box, size) for box in entry.boxes]
            except PHOTO_ERRORS:
                corners = [None] * len(entry.boxes)
        for box, in_pixels in zip(entry.boxes, corners, strict=True):
            yield _PlacedBox(entry, box, in_pixels)


def _place_of(row: Row) -> tuple[str, Corners | None]:
    return row["name"], record_in(row)["corners"]


def _is_repeat(boxes: list[_PlacedBox], rows: list[Row]) -> bool:
    """Whether every mask would be made again, and all other boxes stand in for those that got none."""
    masks = Counter(_place_of(row) for row in rows if row["status"] == "ok")
    usable = (each for each in boxes if not (each.box.skipped or each.box.problem or each.entry.problem))
    wanted = Counter((each.entry.name, each.corners) for each in usable)
    without_mask = [without_suffix(row["name"]) for row in rows if row["status"] != "ok"]
    mended_photos = {without_suffix(name) for name, _ in wanted - masks} <= set(without_mask)
    return masks <= wanted and (mended_photos or (wanted - masks).total() <= len(without_mask))


def _retried_rows(dataset: Dataset, boxes: list[_PlacedBox], rows: list[Row]) -> dict[Id, _PlacedBox]:
    """Return the run's boxes by their ids in the output, or nothing if the run is no retry."""
    # Rows copied from a report are meant for it, even if an earlier retry has mended them since.
    are_copied = all(box.was_reported for box in dataset.boxes())
    by_id = {as_id(row["id"]): row for row in rows if row["id"]}
    by_place = {_place_of(row): row for row in by_id.values()}
    by_place |= {_place_of(row): row for row in by_id.values() if row["status"] != "ok"}
    retried: dict[Id, _PlacedBox] = {}
    for each in boxes:
        place = (each.entry.name, each.corners)
        row = by_id.get(as_id(each.box.id))
        # Ids are numbered afresh in a file that has none, so only a copied row is known by its id first.
        if row is None or not _is_same_row(each, row) or (not are_copied and place in by_place):
            row = row if row and _place_of(row) == place else by_place.get(place)
        if row is None or as_id(row["id"]) in retried:
            return {}
        would_lose_mask = each.box.skipped or each.box.problem or not (are_copied or _place_of(row) == place)
        if row["status"] == "ok" and would_lose_mask:
            return {}
        retried[as_id(row["id"])] = each
    return retried if are_copied or any(by_id[key]["status"] != "ok" for key in retried) else {}


def _is_same_row(each: _PlacedBox, row: Row) -> bool:
    """Whether a box with the row's id is that row, perhaps with its name or its corners put right."""
    name, corners = _place_of(row)
    same_photo = without_suffix(name).casefold() == without_suffix(each.entry.name).casefold()
    return same_photo or (row["status"] != "ok" and corners == each.corners)


def _merged(retried: dict[Id, _PlacedBox], output: MasksOutput, given: Dataset) -> Retry:
    dataset = replace(_read_back(output, given.folder), orient=given.orient)
    rows = {as_id(row["id"]): row for row in output.rows or () if row["id"]}
    entries = {entry.name: entry for entry in dataset.entries}
    to_cut: dict[str, Entry] = {}
    for entry in list(dataset.entries):
        for box in list(entry.boxes):
            row = rows[as_id(box.id)]
            box.skipped = row["message"] if row["status"] == "skipped" else None
            # A box that failed a check of its own file must not get past it now.
            box.problem = row["message"] if row["status"] == "failed" else None
            if (new := retried.get(as_id(box.id))) is None:
                continue
            box.corners = new.corners
            box.turned = new.box.turned
            box.mask = new.box.mask or box.mask
            box.problem = new.box.problem
            box.skipped = new.box.skipped
            if new.entry.name not in entries:
                entries[new.entry.name] = Entry(new.entry.name, problem=new.entry.problem)
                dataset.entries.append(entries[new.entry.name])
            target = to_cut[new.entry.name] = entries[new.entry.name]
            if target is not entry:
                target.boxes.append(entry.boxes.pop(entry.boxes.index(box)))
                if not entry.boxes:
                    dataset.entries.remove(entry)
                    target.id = entry.id if target.id is None else target.id
    complete_ids(dataset)
    problems = {row["name"]: row["message"] for row in output.rows or () if not row["id"]}
    earlier = {entry.name: _earlier_result(entry, rows, problems) for entry in dataset.entries}
    # A retried photo's boxes are all cut again, as they may compete. Masks from the input stay.
    for box in (box for entry in to_cut.values() for box in entry.boxes):
        row = rows[as_id(box.id)]
        box.mask = None if row["status"] == "ok" and row["message"] != KEPT else box.mask
    return Retry(dataset, earlier, list(to_cut.values()))


def _read_back(output: MasksOutput, folder: ImageFolder) -> Dataset:
    """Return the data set that the output was made from, in the report's order."""
    writer = output.writer
    if not writer.is_one_file:
        return _read_folder_back(output, folder)
    listed = read_annotations(output.report, folder)
    has_image_ids = any(row.get("image_id") for row in output.rows or ())
    if not writer.output.exists():
        raise ValueError(f"{writer.output} is gone, so a retry cannot be merged into it; {_ADVICE}")
    output.own.check([writer.output])
    stored = read_annotations(writer.output, folder)
    entries = {entry.name: entry for entry in stored.entries}
    boxes = {box.id: box for box in stored.boxes()}
    for entry in listed.entries:
        if stored.is_result_list and entry.name not in entries and not has_image_ids:
            entry.id = _inferred_image_id(entry, listed, stored, writer.output)
        entries.setdefault(entry.name, entry).boxes = [boxes.get(box.id, box) for box in entry.boxes]
    # A photo without boxes has no row, and stays behind the photo that it followed.
    places = {entry.name: place for place, entry in enumerate(listed.entries)}
    place = -1
    for name in entries:
        place = places.setdefault(name, place)
    in_order = sorted(entries.values(), key=lambda entry: places[entry.name])
    return replace(stored, entries=in_order, categories=stored.categories or listed.categories, sources=[])


def _read_folder_back(output: MasksOutput, folder: ImageFolder) -> Dataset:
    path = output.writer.output
    dataset, _ = read_source(path, folder)
    if not dataset.categories and path / CLASS_LIST in output.own.checksums:
        dataset.categories = read_class_list(path / CLASS_LIST)
    if any(row["status"] == "ok" for row in output.rows or ()):
        has_own_photos = isinstance(output.writer, YoloDatasetWriter)
        stored = read_annotations(path, None if has_own_photos else folder)
        masks = {box.id: box.mask for box in stored.boxes() if box.was_reported}
        for box in dataset.boxes():
            box.mask = masks.get(box.id)
    return replace(dataset, sources=[])


def _inferred_image_id(entry: Entry, listed: Dataset, stored: Dataset, path: Path) -> Id | None:
    """In a result list, 0.2.0 kept no id for a photo without masks. The other photos show the rule."""
    by_stem = {each.name: as_id(Path(each.name).stem) for each in listed.entries}
    by_place = {each.name: each.id for each in listed.entries}
    for rule in (by_stem, by_place):
        if all(rule.get(each.name) == as_id(each.id) for each in stored.entries):
            return rule[entry.name]
    raise ValueError(f"{path} does not have the image id of {entry.name}; run the first command again")


def _earlier_result(entry: Entry, rows: dict[Id, Row], problems: dict[str, str]) -> PhotoResult:
    records = [record_in(rows[as_id(box.id)]) for box in entry.boxes]
    for box, record in zip(entry.boxes, records, strict=True):
        if record["status"] == "ok":
            record["shape"] = segmentation_of(box.mask)
            record["bounds"] = record.get("bounds") or (box.mask.bounds() if box.mask else None)
    problem = None if entry.boxes else problems.get(entry.name)
    return {"size": entry.declared_size, "problem": problem, "records": records}
