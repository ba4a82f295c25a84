"""Boxes in a CSV file."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from pgmcore.files.folder import ImageFolder
from pgmcore.formats.dataset import (
    Annotation,
    Dataset,
    EntriesByName,
    Entry,
    as_id,
    declared_size,
    number,
    read_text,
)
from pgmcore.formats.splits import splits_named
from pgmcore.formats.table_rows import CORNERS, Row, find_header, header_cells, plain_header, table_rows


def read_table(path: Path, folder: ImageFolder) -> Dataset:
    """Read `name,x0,y0,x1,y1` in pixels, with `x1` and `y1` exclusive, and the optional columns."""
    text = read_text(path)
    try:
        grouping = _grouping_mark(table_rows(text), delimiter=find_header(text)[0])
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None
    cells, columns = header_cells(text)
    is_open_images = {"imageid", "labelname"} <= set(map(plain_header, cells))
    by_name = EntriesByName(folder)
    for line, row in table_rows(text):
        entry = by_name[row["name"]]
        entry.normalised = is_open_images
        entry.splits = entry.splits or splits_named(row.get("split", ""))
        if given := row.get("image_id"):
            # Ids such as 000139 are text.
            image_id = as_id(given) if str(as_id(given)) == given.removesuffix(".0") else given
            if entry.id not in (None, image_id):
                raise ValueError(f"{path}: {entry.name} has two image ids, {entry.id} and {image_id}")
            entry.id = image_id
        if row.get("status") == "failed" and not any(row.get(key) for key in ("id", *CORNERS)):
            continue  # in our own report, the row of a photo without boxes
        box = _labelled_box(row)
        entry.boxes.append(box)
        try:
            _read_numbers(row, entry, box, grouping)
        except ValueError as error:
            box.problem = f"{path.name} line {line}: {error}"
    dataset = Dataset(by_name.entries, folder, sources=[path])
    unused = [
        cell.strip() for place, cell in enumerate(cells) if place not in columns.values() and cell.strip()
    ]
    if unused and not columns.keys() & {"class", "class_id"}:
        advice = "if one holds the classes, call it class"
        dataset.notices.append(
            f"{path.name} has no class column, and {', '.join(unused):.200} was left unused; {advice}"
        )
    return dataset


def _labelled_box(row: dict[str, str]) -> Annotation:
    box = Annotation(None, id=as_id(row["id"]) if row.get("id") else None, was_reported="mask_score" in row)
    labels = [row[key] for key in ("class", "other_class") if row.get(key)]
    numbers = [as_id(label) for label in labels if isinstance(as_id(label), int)]
    names = [label for label in labels if not isinstance(as_id(label), int)]
    if row.get("class_id"):
        box.class_id, box.class_name = as_id(row["class_id"]), next(iter(labels), None)
    else:
        box.class_id, box.class_name = next(iter(numbers), None), next(iter(names), None)
    if row.get("is_crowd", "").casefold() in ("1", "1.0", "true"):
        box.extra = {"iscrowd": 1}
    return box


def _read_numbers(row: dict[str, str], entry: Entry, box: Annotation, grouping: str) -> None:
    def cell(key: str) -> str:
        return _ungrouped(row.get(key, ""), grouping)

    if "surplus" in row:
        raise ValueError("more cells than the header has; quote the cells that hold a separator")
    if box.was_reported:
        box.mask_score = number(row["mask_score"], "mask_score") if row["mask_score"] else None
        box.flags = tuple(row.get("flags", "").split())
        box.recall(row.get("status"), row.get("message"))
    box.confidence = _confidence(row.get("confidence", ""))
    x0, y0, x1, y1 = (number(cell(key), key) for key in CORNERS)
    if entry.normalised and max(x1, y1) > 2:
        raise ValueError("expected fractions of the photo's size, as in Open Images")
    if number(row.get("rotation") or 0, "the rotation"):
        raise ValueError("the box is turned, and a table does not say by what unit or about which point")
    size = declared_size(cell("width"), cell("height"))
    if not size and (unnamed := declared_size(cell("some_width"), cell("some_height"))):
        is_the_box = abs(unnamed[0] - (x1 - x0)) <= 1.5 and abs(unnamed[1] - (y1 - y0)) <= 1.5
        size = None if is_the_box else unnamed
    if size and entry.declared_size not in (None, size):
        raise ValueError(f"the photo's size is {size} here and {entry.declared_size} above")
    entry.declared_size = size or entry.declared_size
    box.corners = (x0, y0, x1, y1)


def _confidence(cell: str) -> float | None:
    if not cell:
        return None
    value = number(cell.removesuffix("%"), "the confidence")
    return round(value / 100, 12) if cell.endswith("%") else value


def _grouping_mark(rows: Iterator[Row], delimiter: str) -> str:
    """Return the mark that groups thousands, if any. 1,234 is settled by the file's other numbers."""
    decimal_marks: set[str] = set()
    doubts: dict[str, tuple[int, str]] = {}
    for line, row in rows:
        for cell in (row.get(key, "") for key in (*CORNERS, "width", "height")):
            if match := re.fullmatch(r"-?[1-9][0-9]?([.,])[0-9]{3}", cell):
                doubts.setdefault(match[1], (line, cell))
            elif match := re.search(r"([.,])[0-9]+$", cell):
                decimal_marks.add(match[1])
    if len(decimal_marks) == 1:
        return "," if "." in decimal_marks else "."
    if delimiter == ",":
        doubts.pop(".", None)
    for line, cell in doubts.values():
        readings = f"{cell.replace(',', '.')} or {re.sub('[.,]', '', cell)} pixels"
        raise ValueError(f"line {line}: {cell} could be {readings}; save it without digit grouping")
    return ""


def _ungrouped(cell: str, grouping: str) -> str:
    """Drop the marks that group thousands, and spell a typographic minus plainly."""
    return re.sub(rf"(?<=[0-9])[\s'\u2019{grouping}](?=[0-9]{{3}}\b)", "", cell).replace("\u2212", "-")
