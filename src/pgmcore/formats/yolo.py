"""YOLO text: a file for each photo, a line for each object, in fractions of the photo's size."""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcore.files.atomic import atomic_write
from pgmcore.files.folder import ImageFolder, without_suffix
from pgmcore.formats.dataset import Box, Dataset, Entry, Id, as_id, locate, number, read_text
from pgmcore.formats.polygons import join_polygons, trace_polygons
from pgmcore.formats.writer import Encoder, Finished, Writer

CLASS_LIST = "classes.txt"
MAX_CLASS_ID = 100_000


def read_yolo(root: Path, names: list[str], folder: ImageFolder) -> Dataset:
    """Read the label files with these names under `root`."""
    dataset = Dataset([], sources=[root / name for name in names])
    if (root / CLASS_LIST).is_file():
        dataset.categories = read_class_list(root / CLASS_LIST)
        dataset.sources.append(root / CLASS_LIST)
    for name in names:
        entry = locate(folder, without_suffix(name))
        entry.normalised = True
        try:
            lines = enumerate(read_text(root / name).splitlines(), 1)
            entry.boxes = [
                _box(line, f"{name} line {n}") for n, line in lines if line.partition("#")[0].strip()
            ]
        except (OSError, ValueError) as error:
            entry.problem = str(error)
        dataset.entries.append(entry)
    return dataset


def unlabelled_photos(entries: list[Entry], folder: ImageFolder) -> Iterator[Entry]:
    """Yield the photos that lie beside labelled ones. In YOLO, no label file means no objects."""
    labelled = {entry.name for entry in entries if not entry.problem}
    named = {without_suffix(entry.name) for entry in entries} | {entry.name for entry in entries}
    for subfolder in sorted({posixpath.dirname(name) for name in labelled}):
        for photo in folder.photos_in(subfolder):
            name = posixpath.join(subfolder, photo)
            if without_suffix(name) not in named:
                yield locate(folder, name)


def read_class_list(path: Path) -> dict[Id, dict[str, Any]]:
    names = read_text(path).rstrip().splitlines()
    return {index: {"id": index, "name": name.strip()} for index, name in enumerate(names)}


def _box(line: str, place: str) -> Box:
    label, *words = line.partition("#")[0].split()
    box = Box(None)
    try:
        if len(words) not in (4, 5):
            raise ValueError(
                f"expected class, x, y, width, height and perhaps a confidence, got {line!r:.60}"
            )
        if isinstance(as_id(label), int):
            box.class_id = as_id(label)
        else:
            box.class_name = label
        x, y, width, height, *confidence = map(number, words)
        if max(map(abs, (x, y, width, height))) > 2:
            raise ValueError(f"expected fractions of the photo's size, got {line!r:.60}")
        box.confidence = confidence[0] if confidence else None
        box.corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    except ValueError as error:
        box.problem = f"{place}: {error}"
    return box


class YoloEncoder(Encoder):
    def add(self, index: int, box: Box, mask: NDArray[np.bool_], left: int, top: int) -> Any:
        polygon = np.add(join_polygons(trace_polygons(mask)), (left, top)) / (self.width, self.height)
        return " %.6f" * polygon.size % tuple(polygon.ravel().tolist())


class YoloWriter(Writer):
    encoder = YoloEncoder
    first_class_id = 0

    def paths(self, dataset: Dataset) -> Iterator[Path]:
        for class_id in dataset.categories:
            if not isinstance(class_id, int) or not 0 <= class_id <= MAX_CLASS_ID:
                raise ValueError(f"YOLO needs class ids from 0 to {MAX_CLASS_ID:,}, got {class_id!r}")
        yield self.output / CLASS_LIST
        yield from (self._label_file(entry) for entry in dataset.entries if not entry.problem)

    def write(self, dataset: Dataset, finished: Finished) -> None:
        for entry, outcome in finished:
            if not outcome["problem"]:
                with atomic_write(self._label_file(entry), "w", durable=False) as file:
                    for box, record in zip(entry.boxes, outcome["records"], strict=True):
                        if record["status"] == "ok":
                            file.write(f"{box.class_id}{record['shape']}\n")
            elif not entry.problem:
                self._label_file(entry).unlink(missing_ok=True)
        with atomic_write(self.output / CLASS_LIST, "w") as file:
            for class_id in range(max(map(int, dataset.categories), default=-1) + 1):
                name = dataset.categories.get(class_id, {}).get("name", f"unused-{class_id}")
                file.write(" ".join(str(name).split()) + "\n")

    def _label_file(self, entry: Entry) -> Path:
        return self.output / f"{without_suffix(entry.name)}.txt"
