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
    as_id,
    declared_size,
    number,
    read_text,
)
from pgmcore.formats.table_rows import CORNERS, Row, find_header, table_rows


def read_table(path: Path, folder: ImageFolder) -> Dataset:
    """Read `name,x0,y0,x1,y1` in pixels, with `x1` and `y1` exclusive, and the optional columns."""
    text = read_text(path)
    try:
        grouping = _grouping_mark(table_rows(text), delimiter=find_header(text)[0])
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None
    by_name = EntriesByName(folder)
    for line, row in table_rows(text):
        entry = by_name[row["name"]]
        if row.get("status") == "failed" and not any(row.get(key) for key in ("id", *CORNERS)):
            continue  # in our own report, the row of a photo without boxes
        box = _labelled_box(row)
        entry.boxes.append(box)
        try:
            if "surplus" in row:
                raise ValueError("more cells than the header has; quote the cells that hold a separator")
            size = declared_size(*(_ungrouped(row.get(key, ""), grouping) for key in ("width", "height")))
            if size and entry.declared_size not in (None, size):
                raise ValueError(f"the photo's size is {size} here and {entry.declared_size} above")
            entry.declared_size = size or entry.declared_size
            if "mask_score" in row:
                score = number(row["mask_score"], "mask_score") if row["mask_score"] else None
                box.extra = {"mask_score": score, "status": row.get("status"), "message": row.get("message")}
            box.confidence = _confidence(row.get("confidence", ""))
            x0, y0, x1, y1 = (number(_ungrouped(row[key], grouping), key) for key in CORNERS)
            box.corners = (x0, y0, x1, y1)
        except ValueError as error:
            box.problem = f"{path.name} line {line}: {error}"
    return Dataset(by_name.entries, sources=[path])


def _labelled_box(row: dict[str, str]) -> Annotation:
    box = Annotation(
        None, id=as_id(row["id"]) if row.get("id") else None, class_name=row.get("class") or None
    )
    if row.get("class_id"):
        box.class_id = as_id(row["class_id"])
    elif box.class_name and isinstance(as_id(box.class_name), int):
        box.class_id, box.class_name = as_id(box.class_name), None
    return box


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
