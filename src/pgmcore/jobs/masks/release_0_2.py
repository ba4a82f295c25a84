"""Which files release 0.2.0 wrote. Its reports and resume files name none, so their content must tell."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from pgmcore.files.folder import without_suffix
from pgmcore.files.images import read_image
from pgmcore.files.ownership import stays_inside
from pgmcore.formats.dataset import Dataset
from pgmcore.formats.report import Row
from pgmcore.formats.writer import Writer
from pgmcore.formats.writing import format_name
from pgmcore.jobs.journal import Journal

_CLASS_LIST = "classes.txt"
_POLYGON_LINE = re.compile(r"\d+( \d\.\d{6}){6,}")
# For each photo's name without its suffix, the rows of its masks.
_Masks = dict[str, list[Row]]


def finished_run(writer: Writer, rows: list[Row]) -> tuple[dict[str, str], list[Path]]:
    """Return the settings and the files of the run that wrote these rows."""
    if writer.is_one_file:
        is_ours = _holds(
            lambda: _ids_in(writer.output) == {row["id"] for row in rows if row["status"] == "ok"}
        )
        return {"model": "fast"}, [writer.output] if is_ours else []
    masks: _Masks = defaultdict(list)
    for row in rows:
        if row["status"] == "ok" and stays_inside(row["name"]):
            masks[without_suffix(row["name"])].append(row)
    # That release let several formats share a folder.
    found = {
        "png": list(_mask_pictures(writer.output, masks)),
        "label-map": list(_label_maps(writer.output, masks)),
        "yolo": list(_yolo_files(writer.output, masks)),
    }
    formats = [name for name, files in found.items() if files]
    name = format_name(writer) if format_name(writer) in formats or not formats else formats[0]
    files = [*found.get(name, ()), *_without_masks(writer.output, name)] if formats or not masks else []
    return {"format": name, "model": "fast"}, files


def left_by_stopped_run(paths: list[Path], dataset: Dataset, journal: Journal) -> list[Path]:
    """Return those of `paths` that hold nothing but what the resume file holds too."""
    shapes = set()
    for result in journal.results():
        shapes.add(json.dumps(result.get("whole")))
        shapes.update(json.dumps(record.get("shape")) for record in result.get("records", ()))
    names = {" ".join(str(category.get("name")).split()) for category in dataset.categories.values()}

    def is_known(path: Path) -> bool:
        if path.name == _CLASS_LIST:
            return all(line in names or line.startswith("unused-") for line in _lines(path))
        return all(json.dumps(shape) in shapes for shape in _shapes_in(path))

    return [path for path in paths if shapes and _holds(is_known, path)]


def _shapes_in(path: Path) -> Iterable[Any]:
    if path.suffix == ".txt":
        return [line[line.index(" ") :] for line in _lines(path)]
    if path.suffix.lower() == ".json":
        return [item["segmentation"] for item in _annotations(path)]
    return [base64.b64encode(path.read_bytes()).decode()]


def _mask_pictures(folder: Path, masks: _Masks) -> Iterator[Path]:
    for stem, rows in masks.items():
        for row in rows:
            path = folder / f"{stem}_{quote(row['id'], safe='')}.png"
            if _holds(_has_area, path, 255, row):
                yield path


def _label_maps(folder: Path, masks: _Masks) -> Iterator[Path]:
    def is_label_map(path: Path, rows: list[Row]) -> bool:
        # Where masks overlapped, the smallest kept all its pixels.
        smallest = min(rows, key=lambda row: int(row["area"]))
        return _has_area(path, int(smallest["number"]), smallest)

    paths = {folder / f"{stem}.png": rows for stem, rows in masks.items()}
    return (path for path, rows in paths.items() if _holds(is_label_map, path, rows))


def _yolo_files(folder: Path, masks: _Masks) -> Iterator[Path]:
    def is_label_file(path: Path, rows: list[Row]) -> bool:
        lines = _lines(path)
        same_classes = [line.partition(" ")[0] for line in lines] == [row["class_id"] for row in rows]
        return same_classes and all(map(_POLYGON_LINE.fullmatch, lines))

    paths = {folder / f"{stem}.txt": rows for stem, rows in masks.items()}
    return (path for path, rows in paths.items() if _holds(is_label_file, path, rows))


def _without_masks(folder: Path, name: str) -> list[Path]:
    """Return the class list and the blank files of photos without a mask, which may have no row."""

    def is_blank_map(path: Path) -> bool:
        pixels = _pixels(path)
        return pixels.dtype == np.uint16 and not pixels.any()

    if name == "yolo":
        blank = [path for path in folder.rglob("*.txt") if _holds(lambda file: not _lines(file), path)]
        return [folder / _CLASS_LIST, *blank]
    return [path for path in folder.rglob("*.png") if name == "label-map" and _holds(is_blank_map, path)]


def _holds(test: Callable[..., bool], *arguments: Any) -> bool:
    """A file that is missing, or is not even of the right kind, is not ours."""
    try:
        return test(*arguments)
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _has_area(path: Path, label: int, row: Row) -> bool:
    return int(np.count_nonzero(_pixels(path) == label)) == int(row["area"])


def _pixels(path: Path) -> NDArray[Any]:
    return read_image(path).pixels[..., 0]


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8").splitlines()


def _annotations(path: Path) -> list[dict[str, Any]]:
    content = json.loads(path.read_bytes())
    annotations: list[dict[str, Any]] = content if isinstance(content, list) else content["annotations"]
    if not all("mask_score" in item for item in annotations):
        raise ValueError(f"{path} has masks from elsewhere")
    return annotations


def _ids_in(path: Path) -> set[str]:
    return {str(item["id"]) for item in _annotations(path)}
