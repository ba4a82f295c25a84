"""Boxes in a CSV file, as programs and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pgmcore.files.folder import ImageFolder
from pgmcore.formats.dataset import Box, Dataset, EntriesByName, as_id, declared_size, number, read_text
from pgmcore.formats.report import from_cell

_CORNERS = ("x0", "y0", "x1", "y1")
_CORNER_HEADERS = (
    _CORNERS,
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("left", "top", "right", "bottom"),
)
# Column -> its headers, best first. Beside a file name column, "name" is the class.
_HEADERS = {
    "name": ("filename", "file", "imagename", "imagepath", "image", "path", "name"),
    "id": ("id",),
    "class_id": ("classid", "categoryid"),
    "class": ("class", "classname", "category", "label", "name"),
    "confidence": ("confidence", "conf", "score"),
    "width": ("imagewidth",),
    "height": ("imageheight",),
    "mask_score": ("maskscore",),
    "status": ("status",),
    "message": ("message",),
}
_TITLE_ROWS = 100

Row = tuple[int, dict[str, str]]


def read_table(path: Path, folder: ImageFolder) -> Dataset:
    """Read `name,x0,y0,x1,y1` in pixels, with `x1` and `y1` exclusive, and the optional columns."""
    text = read_text(path)
    try:
        delimiter = _find_delimiter(text, path)
        grouping = _grouping_mark(_rows(text, delimiter), delimiter, path)
    except csv.Error as error:
        raise ValueError(f"{path} is not a valid CSV file: {error}") from None
    by_name = EntriesByName(folder)
    for line, row in _rows(text, delimiter):
        entry = by_name[row["name"]]
        if "mask_score" in row and not row["id"]:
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
            box.confidence = _confidence(row.get("confidence", ""))
            x0, y0, x1, y1 = (number(_ungrouped(row[key], grouping), key) for key in _CORNERS)
            box.corners = (x0, y0, x1, y1)
        except ValueError as error:
            box.problem = f"{path.name} line {line}: {error}"
    return Dataset(by_name.entries, sources=[path])


def _labelled_box(row: dict[str, str]) -> Box:
    box = Box(None, id=as_id(row["id"]) if row.get("id") else None, class_name=row.get("class") or None)
    if row.get("class_id"):
        box.class_id = as_id(row["class_id"])
    elif box.class_name and isinstance(as_id(box.class_name), int):
        box.class_id, box.class_name = as_id(box.class_name), None
    if "mask_score" in row:
        score = number(row["mask_score"]) if row["mask_score"] else None
        box.extra = {"mask_score": score, "status": row.get("status"), "message": row.get("message")}
    return box


def _confidence(cell: str) -> float | None:
    if not cell:
        return None
    value = number(cell.removesuffix("%"), "the confidence")
    return round(value / 100, 12) if cell.endswith("%") else value


def _columns(cells: list[str]) -> dict[str, int] | None:
    """Return where each column is, or None if these cells are not the header."""
    places = {
        re.sub(r"[\W_]", "", cell.casefold()): place for place, cell in reversed(list(enumerate(cells)))
    }
    corners = next((headers for headers in _CORNER_HEADERS if places.keys() >= set(headers)), None)
    if corners is None:
        return None
    columns = {key: places[header] for key, header in zip(_CORNERS, corners, strict=True)}
    for key, headers in _HEADERS.items():
        header = next((header for header in headers if header in places), None)
        if header is not None:
            columns[key] = places.pop(header)
    return columns if "name" in columns else None


def _find_delimiter(text: str, path: Path) -> str:
    for line in islice(io.StringIO(text), _TITLE_ROWS):
        for delimiter in ",;\t|":
            if _columns(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])):
                return delimiter
    first_line = text.lstrip().partition("\n")[0]
    raise ValueError(f"{path} has no header with name, x0, y0, x1 and y1; it starts with {first_line!r:.80}")


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    """Yield the line number and the cells of each row under the header."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    header = next((cells for cells in reader if _columns(cells)), [])
    columns = _columns(header) or {}
    for cells in reader:
        filled = [cell for cell in cells if cell.strip()]
        if not filled or cells == header or (len(filled) == 1 and cells[0].startswith("#")):
            continue
        row = {key: cells[place].strip() if place < len(cells) else "" for key, place in columns.items()}
        if "mask_score" in columns:
            row = {key: from_cell(cell) for key, cell in row.items()}
        if any(cell.strip() for cell in cells[len(header) :]):
            row["surplus"] = ""
        yield reader.line_num, row


def _grouping_mark(rows: Iterator[Row], delimiter: str, path: Path) -> str:
    """Return the mark that groups thousands, if any. 1,234 is settled by the file's other numbers."""
    decimal_marks: set[str] = set()
    doubts: dict[str, tuple[int, str]] = {}
    for line, row in rows:
        for cell in (row.get(key, "") for key in (*_CORNERS, "width", "height")):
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
        raise ValueError(f"{path} line {line}: {cell} could be {readings}; save it without digit grouping")
    return ""


def _ungrouped(cell: str, grouping: str) -> str:
    """Drop the marks that group thousands, and spell a typographic minus plainly."""
    return re.sub(rf"(?<=[0-9])[\s'\u2019{grouping}](?=[0-9]{{3}}\b)", "", cell).replace("\u2212", "-")
