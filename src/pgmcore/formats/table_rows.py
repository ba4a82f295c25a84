"""The rows of a CSV file of boxes, as programs and spreadsheets save it, under fixed column names."""

import csv
import io
import re
from collections.abc import Iterator

from pgmcore.files.tables import from_cell

CORNERS = ("x0", "y0", "x1", "y1")
_CORNER_HEADERS = (
    CORNERS,
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("left", "top", "right", "bottom"),
)
_CLASS_HEADERS = ("class", "classname", "category", "categoryname", "label", "labelname", "name")
# Column -> its headers, best first. Beside a file name column, "name" is the class.
_HEADERS = {
    "name": ("filename", "file", "imagename", "imagepath", "image", "path", "name", "imageid"),
    "image_id": ("imageid",),
    "id": ("id",),
    "class_id": ("classid", "categoryid"),
    "class": _CLASS_HEADERS,
    # Where one column numbers the classes and another names them.
    "other_class": _CLASS_HEADERS,
    "confidence": ("confidence", "conf", "score"),
    "width": ("imagewidth",),
    "height": ("imageheight",),
    # The photo's or the box's.
    "some_width": ("width",),
    "some_height": ("height",),
    "rotation": ("rotation", "angle"),
    "is_crowd": ("iscrowd", "isgroupof"),
    "split": ("split", "subset"),
    "number": ("number",),
    "flags": ("flags",),
    "mask_score": ("maskscore",),
    "status": ("status",),
    "message": ("message",),
}
_TITLE_ROWS = 100
_NUMBER = re.compile(r'[\s"]*-?[0-9][0-9.,]*[\s"]*')

# The line number, and the cells by column.
Row = tuple[int, dict[str, str]]


def table_rows(text: str) -> Iterator[Row]:
    """Yield each row under the header. Raises ValueError or `csv.Error` where rows could go unnoticed."""
    lines = io.StringIO(text).readlines()
    delimiter, first = find_header(text)
    reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
    columns: dict[str, int] = {}
    width, end = 0, first
    for cells in reader:
        start, end = end, first + reader.line_num
        if any(_holds_a_box(line, delimiter) for line in lines[start + 1 : end]):
            raise ValueError(f"line {start + 1} opens a quote that takes in the rows below it")
        row = {key: cells[place].strip() if place < len(cells) else "" for key, place in columns.items()}
        # Files that were joined repeat the header, perhaps in another order.
        if not row.get("x0", "")[:1].isdigit() and (header := _columns(cells)):
            columns, width = header, len(cells)
            continue
        if not columns:
            raise ValueError(f"line {start + 1} opens a quote that it does not close")
        filled = [cell for cell in cells if cell.strip()]
        if not filled or (len(filled) == 1 and cells[0].startswith("#")):
            continue
        if "mask_score" in columns:
            row = {key: from_cell(cell) for key, cell in row.items()}
        if any(cell.strip() for cell in cells[width:]):
            row["surplus"] = ""
        yield end, row


def find_header(text: str) -> tuple[str, int]:
    """Return the delimiter, and the number of lines above the header."""
    lines = text.split("\n", _TITLE_ROWS)[:_TITLE_ROWS]
    for above, line in enumerate(lines):
        for delimiter in ",;\t|":
            if _columns(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])):
                for place, title in enumerate(lines[:above], 1):
                    if _holds_a_box(title, delimiter):
                        raise ValueError(f"line {place} holds a box, but the first header is below it")
                return delimiter, above
    start = next(filter(str.strip, lines), "")
    raise ValueError(f"no header with name, x0, y0, x1 and y1; the file starts with {start!r:.80}")


def header_cells(text: str) -> tuple[list[str], dict[str, int]]:
    """Return the first header's cells as they are written, and the place of each column among them."""
    delimiter, above = find_header(text)
    cells = next(csv.reader([text.split("\n", above + 1)[above]], delimiter=delimiter, skipinitialspace=True))
    return cells, _columns(cells) or {}


def plain_header(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def _holds_a_box(line: str, delimiter: str) -> bool:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in line.split(delimiter)) >= len(CORNERS)


def _columns(cells: list[str]) -> dict[str, int] | None:
    """Return where each column is, or None if these cells are not the header."""
    places = {plain_header(cell): place for place, cell in reversed(list(enumerate(cells)))}
    corners = next((headers for headers in _CORNER_HEADERS if places.keys() >= set(headers)), None)
    if corners is None:
        return None
    columns = {key: places[header] for key, header in zip(CORNERS, corners, strict=True)}
    for key, headers in _HEADERS.items():
        header = next((header for header in headers if header in places), None)
        if header is not None:
            columns[key] = places.pop(header)
    return columns if "name" in columns else None
