"""The report that goes with every output: one CSV row for each input box."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from pgmcore.files.folder import without_suffix
from pgmcore.files.tables import read_rows
from pgmcore.formats.dataset import Annotation, Corners, Dataset, Entry, PhotoResult, Record, number

REPORT = "report.csv"
KEPT = "kept from the input"
CORNERS = ("x0", "y0", "x1", "y1")
# A table that starts with these is a report of ours, from any release.
_FIRST_COLUMNS = (
    *("name", "number", "id", "class_id", "class", *CORNERS, "confidence"),
    *("status", "mask_score", "area", "flags", "message"),
)
_MASK_CORNERS = tuple(f"mask_{corner}" for corner in CORNERS)
COLUMNS = (*_FIRST_COLUMNS, *_MASK_CORNERS, "image_id", "output", "checksum", "settings")
# Files that belong to no box have no row, and are listed in a hidden table beside the report.
OTHER_FILES = "files.csv"
OTHER_COLUMNS = ("output", "checksum")

Row = dict[str, str]


def report_rows(
    dataset: Dataset, entry: Entry, result: PhotoResult
) -> Iterator[tuple[Annotation | None, dict[str, object]]]:
    """Yield each box of a photo with its row. A failed photo without boxes gets a row too."""
    photo = {"name": entry.name, "image_id": entry.id}
    if result["problem"] and not entry.boxes:
        yield None, {**photo, "status": "failed", "message": result["problem"]}
    for position, (box, record) in enumerate(zip(entry.boxes, result["records"], strict=True), 1):
        row: dict[str, object] = {
            **photo,
            **dict(zip(CORNERS, record["corners"] or (), strict=False)),
            **dict(zip(_MASK_CORNERS, record.get("bounds") or (), strict=False)),
            "number": position,
            "id": box.id,
            "class_id": box.class_id,
            "class": None if box.class_id is None else dataset.categories[box.class_id].get("name"),
            "confidence": box.confidence,
            "status": record["status"],
            "mask_score": record.get("score"),
            "area": record.get("area"),
            "flags": " ".join(record.get("flags", ())),
            "message": KEPT if record.get("kept") else record.get("message"),
        }
        yield box, row


def read_report(path: Path) -> list[Row] | None:
    """Return the rows, or None if there is no report of ours at `path`."""
    return read_rows(path, _FIRST_COLUMNS)


def masks_in(folder: Path) -> Iterator[Path]:
    """Yield the files that `pgmcore masks` wrote, if `folder` is one of its outputs."""
    rows = read_report(folder / REPORT)
    if rows is None:
        return
    yield folder / REPORT
    is_yolo = (folder / "classes.txt").exists()
    for row in chain(rows, read_rows(folder / f".{OTHER_FILES}", OTHER_COLUMNS) or ()):
        if "output" in row:
            yield folder / row["output"]
        else:  # Release 0.2.0 named no files. Only its YOLO files could lie beside the photos.
            stem = without_suffix(row["name"])
            names = {f"{stem}_{row['id']}.png", f"{stem}.txt", f"{stem}.png"}
            yield from (folder / name for name in names if name != row["name"] or not is_yolo)


def record_in(row: Row) -> Record:
    """Return what a row says of its box. The mask itself is in the output."""
    corners = _corners_in(row, CORNERS, float)
    if row["status"] == "ok":
        return {
            "status": "ok",
            "corners": corners,
            "score": number(row["mask_score"], "mask_score") if row["mask_score"] else None,
            "flags": row["flags"].split(),
            "area": round(number(row["area"], "area")),
            "bounds": _corners_in(row, _MASK_CORNERS, round),
            "kept": row["message"] == KEPT,
        }
    if row["status"] == "skipped":
        return {"status": "skipped", "corners": corners, "message": row["message"]}
    return {"status": "failed", "corners": corners, "message": row["message"]}


def _corners_in(row: Row, columns: tuple[str, ...], kind: Callable[[float], float]) -> Corners | None:
    if not row.get(columns[0]):
        return None
    x0, y0, x1, y1 = (kind(number(row[key], key)) for key in columns)
    return x0, y0, x1, y1
