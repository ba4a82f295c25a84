"""YOLO text: a file for each photo, a line for each object, in fractions of the photo's size."""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcore.files.atomic import atomic_write
from pgmcore.files.folder import ImageFolder, without_suffix
from pgmcore.formats.dataset import Annotation, Dataset, Entry, Id, as_id, locate, number, read_text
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
    rows: list[tuple[Entry, str, list[str]]] = []
    for name in names:
        entry = locate(folder, without_suffix(name))
        entry.normalised = True
        dataset.entries.append(entry)
        try:
            lines = [line.partition("#")[0].split() for line in read_text(root / name).split("\n")]
            rows += [(entry, f"{name} line {n}", words) for n, words in enumerate(lines, 1) if words]
        except (OSError, ValueError) as error:
            entry.problem = str(error)
    tracked = _are_track_ids([words[-1] for _, _, words in rows if len(words) in (6, 7)])
    for entry, place, words in rows:
        entry.boxes.append(_box(words, place, tracked))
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
    names = read_text(path).rstrip().split("\n")
    return {index: {"id": index, "name": name.strip()} for index, name in enumerate(names) if name.strip()}


def _are_track_ids(last_words: list[str]) -> bool:
    """Ultralytics and CVAT end a tracked box's line with its id, with or without a confidence before it."""
    return all(map(str.isdecimal, last_words)) and not set(last_words) <= {"0", "1"}


def _box(words: list[str], place: str, tracked: bool) -> Annotation:
    box, (label, *numbers), line = Annotation(None), words, " ".join(words)
    if tracked and len(numbers) in (5, 6):
        box.extra = {"track_id": as_id(numbers.pop())}
    try:
        if len(numbers) not in (4, 5):
            hint = "; polygons, turned boxes and keypoints are not read" if len(numbers) > 5 else ""
            raise ValueError(
                f"expected class, x, y, width, height and perhaps a confidence, got {line!r:.60}{hint}"
            )
        box.class_id = _class_number(label)
        box.class_name = label if box.class_id is None else None
        x, y, width, height, *confidence = map(number, numbers)
        if max(map(abs, (x, y, width, height))) > 2:
            raise ValueError(f"expected fractions of the photo's size, got {line!r:.60}")
        box.confidence = confidence[0] if confidence else None
        box.corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    except ValueError as error:
        box.problem = f"{place}: {error}"
    return box


def _class_number(label: str) -> int | None:
    """Ultralytics reads the class as a float, which is how `numpy.savetxt` writes it."""
    try:
        value = number(label)
    except ValueError:
        return None
    return int(value) if value.is_integer() else None


class YoloEncoder(Encoder):
    def add(self, index: int, box: Annotation, mask: NDArray[np.bool_], left: int, top: int) -> Any:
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
        yield from (self.path_of(entry) for entry in dataset.entries if not entry.problem)

    def write(self, dataset: Dataset, finished: Finished) -> None:
        for entry, outcome in finished:
            if not outcome["problem"]:
                with atomic_write(self.path_of(entry), "w", durable=False) as file:
                    for box, record in zip(entry.boxes, outcome["records"], strict=True):
                        if record["status"] == "ok":
                            file.write(f"{box.class_id}{record['shape']}\n")
            elif not entry.problem:
                self.path_of(entry).unlink(missing_ok=True)
        with atomic_write(self.output / CLASS_LIST, "w") as file:
            for class_id in range(max(map(int, dataset.categories), default=-1) + 1):
                name = dataset.categories.get(class_id, {}).get("name", f"unused-{class_id}")
                file.write(" ".join(str(name).split()) + "\n")

    def path_of(self, entry: Entry, box: Annotation | None = None) -> Path:
        return self.output / f"{without_suffix(entry.name)}.txt"
