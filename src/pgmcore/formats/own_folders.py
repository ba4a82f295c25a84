"""Reads back a folder that we wrote. Its report and its index hold what the masks' files cannot."""

from pathlib import Path
from urllib.parse import quote

from pgmcore.files.folder import ImageFolder, without_suffix
from pgmcore.formats.coco import check_version, read_categories, read_images
from pgmcore.formats.dataset import Annotation, Dataset, Entry, Id, as_id
from pgmcore.formats.json_files import load_json
from pgmcore.formats.masks import MaskFile, Size
from pgmcore.formats.report import REPORT, Row, read_report, record_in
from pgmcore.formats.table import read_table

# A COCO file of the photos and classes, without annotations.
INDEX = ".index.json"
# In the index: where the folder has its own copy of a photo.
COPY_KEY = "pgmcore_copy"
# How far a simplified polygon's box may lie from its mask's: pixels, and a share of the mask's size.
_SLACK, _RELATIVE_SLACK = 4, 0.1


def is_own_folder(path: Path) -> bool:
    return read_report(path / REPORT) is not None


def mask_name(entry: Entry, box: Annotation | None) -> str:
    box_id = quote(str(box.id), safe="", errors="replace") if box else ""
    return f"{without_suffix(entry.name)}_{box_id}.png"


def label_map_name(entry: Entry) -> str:
    return f"{without_suffix(entry.name)}.png"


def read_source(path: Path, folder: ImageFolder) -> tuple[Dataset, dict[str, str]]:
    """Return the data set that the folder was made from, and each photo's name by that of its copy."""
    dataset = read_table(path / REPORT, folder)
    index = load_json(path / INDEX) if (path / INDEX).is_file() else None
    if not isinstance(index, dict):  # release 0.2.0 wrote none
        return dataset, {}
    check_version(index, path / INDEX)
    reported = {entry.name: entry for entry in dataset.entries}
    dataset.entries, originals = [], {}
    for image in read_images(index, path / INDEX, folder).values():
        image.boxes = reported.pop(image.name, image).boxes
        if image.extra and COPY_KEY in image.extra:
            originals[str(image.extra.pop(COPY_KEY))] = image.name
        dataset.entries.append(image)
    dataset.entries += reported.values()
    dataset.categories = read_categories(index, path / INDEX)
    dataset.sources.append(path / INDEX)
    for box in dataset.boxes():
        box.class_name = None if box.class_id in dataset.categories else box.class_name
    return dataset, originals


def read_mask_folder(path: Path, folder: ImageFolder) -> Dataset:
    """Read a folder of PNG masks or label maps."""
    dataset, _ = read_source(path, folder)
    rows = _rows_by_id(path)
    cut = [(entry, box) for entry in dataset.entries for box in entry.boxes if _was_cut(box)]
    has_label_maps = not any((path / mask_name(entry, box)).is_file() for entry, box in cut)
    dataset.output_format = "label-map" if has_label_maps else "png"
    for entry, box in cut:
        file = path / (label_map_name(entry) if has_label_maps else mask_name(entry, box))
        label = as_id(rows.get(as_id(box.id), {}).get("number"))
        if not entry.problem and file.is_file() and isinstance(label, int):
            box.mask = MaskFile(file, file.stat().st_mtime_ns, label if has_label_maps else None)
            dataset.sources.append(file)
    return dataset


def restore_yolo(dataset: Dataset, path: Path) -> None:
    """Bring back the ids, boxes and scores of the labels in one of our YOLO folders."""
    source, originals = read_source(path, dataset.folder)
    rows = _rows_by_id(path)
    dataset.sources += source.sources
    for class_id, category in source.categories.items():
        if dataset.categories.get(class_id, {}).get("name") == category.get("name"):
            dataset.categories[class_id] = category
    unmatched = {entry.name: entry for entry in source.entries}
    for entry in dataset.entries:
        if earlier := unmatched.pop(originals.get(entry.name, entry.name), None):
            entry.id, entry.extra, entry.declared_size = earlier.id, earlier.extra, earlier.declared_size
            entry.splits = entry.splits or earlier.splits
            _restore_boxes(entry, earlier.boxes, rows)
    # A photo whose boxes all failed has no label file.
    failed = (each for each in unmatched.values() if each.boxes and not any(map(_was_cut, each.boxes)))
    dataset.entries += [entry for entry in failed if not originals]


def _rows_by_id(path: Path) -> dict[Id, Row]:
    return {as_id(row["id"]): row for row in read_report(path / REPORT) or ()}


def _was_cut(box: Annotation) -> bool:
    return not (box.failure or box.skipped)


def _restore_boxes(entry: Entry, reported: list[Annotation], rows: dict[Id, Row]) -> None:
    """The lines are the report's masks in order, unless someone has edited the file since."""
    cut = [box for box in reported if _was_cut(box)]
    if len(cut) != len(entry.boxes):
        return
    pairs = list(zip(entry.boxes, cut, strict=True))
    if all(_is_from(line, rows.get(as_id(box.id)), entry.declared_size) for line, box in pairs):
        for line, box in pairs:
            box.mask = line.mask
        for box in reported:
            box.class_name = None
        entry.boxes, entry.normalised = reported, False


def _is_from(line: Annotation, row: Row | None, size: Size | None) -> bool:
    if not (row and line.mask and line.corners) or line.class_id != as_id(row["class_id"]):
        return False
    bounds = record_in(row).get("bounds")
    if not (size and bounds):
        return True
    slack = _SLACK + _RELATIVE_SLACK * max(bounds[2] - bounds[0], bounds[3] - bounds[1])
    return all(
        abs(at * side - edge) <= slack for at, side, edge in zip(line.corners, size * 2, bounds, strict=True)
    )
