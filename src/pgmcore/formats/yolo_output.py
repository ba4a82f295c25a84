"""Writes YOLO polygons: label files alone, or a whole data set that Ultralytics trains on."""

import logging
import posixpath
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pgmcore.files.atomic import atomic_write
from pgmcore.files.folder import labels_beside, without_suffix
from pgmcore.files.images import read_header, read_image
from pgmcore.files.pictures import encode_pixels
from pgmcore.formats.class_lists import MAX_CLASS_ID, placeholder
from pgmcore.formats.dataset import Annotation, Dataset, Entry, PhotoResult
from pgmcore.formats.folder_writer import FolderWriter, replace_file
from pgmcore.formats.masks import MaskWindow, Polygons, StoredMask
from pgmcore.formats.own_folders import COPY_KEY
from pgmcore.formats.polygons import Polygon, join_polygons, yolo_polygon
from pgmcore.formats.splits import SPLITS, splits_named
from pgmcore.formats.writer import Encoder, Finished, only_failed
from pgmcore.formats.yolo import CLASS_LIST

log = logging.getLogger(__name__)

DATA_YAML = "data.yaml"
# What Ultralytics reads with no further package.
_TRAINABLE = frozenset({".bmp", ".jpeg", ".jpg", ".mpo", ".png", ".tif", ".tiff", ".webp"})
# Folders that exports put their photos in, and that say nothing about them.
_LAYOUT_FOLDERS = frozenset({"images", "JPEGImages", "data", "default"})


class YoloEncoder(Encoder):
    def add(self, index: int, box: Annotation, mask: MaskWindow) -> Any:
        polygon = yolo_polygon(mask.pixels, self.tolerance) + np.array([mask.left, mask.top])
        return _line(self._fractions(polygon))

    def pass_through(self, box: Annotation, stored: StoredMask) -> tuple[Any, StoredMask] | None:
        if not isinstance(stored, Polygons):
            return None
        if stored.normalised:
            return _line(stored.parts[0].tolist()), stored
        return _line(self._fractions(join_polygons(stored.vertices(self.size)))), stored

    def _fractions(self, polygon: Polygon) -> list[float]:
        fractions: list[float] = (polygon / self.size).clip(0, 1).round(6).ravel().tolist()
        return fractions


class YoloWriter(FolderWriter):
    encoder = YoloEncoder
    first_class_id = 0
    class_file = CLASS_LIST

    def reason_to_skip(self, box: Annotation) -> str | None:
        return "YOLO cannot mark a crowd, and would train on it as one object" if box.is_crowd else None

    def path_of(self, entry: Entry, box: Annotation | None = None) -> Path:
        return self.output / f"{without_suffix(entry.name)}.txt"

    def paths(self, dataset: Dataset) -> Iterator[Path]:
        for class_id in dataset.categories:
            if not isinstance(class_id, int) or not 0 <= class_id <= MAX_CLASS_ID:
                limit = f"YOLO needs class ids from 0 to {MAX_CLASS_ID:,}"
                raise ValueError(f"{limit}, got {class_id!r}; number the classes with --names")
        yield from super().paths(dataset)
        yield self.output / self.class_file
        yield from (self.path_of(entry) for entry in dataset.entries if not entry.problem)

    def write(self, dataset: Dataset, finished: Finished) -> None:
        for entry, result in finished:
            if not entry.problem:
                self.write_photo(dataset, entry, result)

    def write_photo(self, dataset: Dataset, entry: Entry, result: PhotoResult) -> None:
        pairs = zip(entry.boxes, result["records"], strict=True)
        text = "".join(
            f"{box.class_id}{record['shape']}\n" for box, record in pairs if record["status"] == "ok"
        )
        replace_file(self.path_of(entry), None if only_failed(result) else text.encode())

    def describe(self, dataset: Dataset, finished: Finished) -> None:
        super().describe(dataset, finished)
        with atomic_write(self.output / self.class_file, "w") as file:
            file.write(self.class_text(dataset))

    def class_text(self, dataset: Dataset) -> str:
        return "".join(f"{name}\n" for name in _class_names(dataset))


class YoloDatasetWriter(YoloWriter):
    """The photos are copied, so that training can neither change the originals nor lose them."""

    class_file = DATA_YAML

    def path_of(self, entry: Entry, box: Annotation | None = None) -> Path:
        return self.output / labels_beside(_copy_name(entry))

    def paths(self, dataset: Dataset) -> Iterator[Path]:
        yield from super().paths(dataset)
        yield from (self._copy_of(dataset, entry) for entry in dataset.entries if not entry.problem)

    def write_photo(self, dataset: Dataset, entry: Entry, result: PhotoResult) -> None:
        super().write_photo(dataset, entry, result)
        source, copy = dataset.folder.root / entry.name, self._copy_of(dataset, entry)
        # A photo without a label file would train as one without objects.
        if only_failed(result):
            replace_file(copy, None)
        elif _must_be_converted(dataset, entry):
            replace_file(copy, encode_pixels(read_image(source, orient=dataset.orient).pixels, "PNG"))
        else:
            with source.open("rb") as original, atomic_write(copy, durable=False) as file:
                shutil.copyfileobj(original, file)

    def index_item(self, dataset: Dataset, entry: Entry, result: PhotoResult) -> dict[str, Any]:
        copy = self._copy_of(dataset, entry).relative_to(self.output).as_posix()
        return super().index_item(dataset, entry, result) | {COPY_KEY: copy}

    def class_text(self, dataset: Dataset) -> str:
        import yaml  # slow to import

        groups = {entry.splits or ("train",) for entry in dataset.entries if self.path_of(entry).is_file()}
        folders = {split: sorted(_folder_of(each) for each in groups if split in each) for split in SPLITS}
        notes = ""
        for split in ("train", "val"):
            if not folders[split]:
                folders[split] = next(filter(None, folders.values()), [_folder_of(())])
                note = (
                    f"the input has no {split} photos, so {split} in {DATA_YAML} is {folders[split][0]} too"
                )
                log.warning("%s", note)
                notes += f"# {note}\n"
        content: dict[str, Any] = {
            split: each[0] if len(each) == 1 else each for split, each in folders.items() if each
        }
        content["names"] = dict(enumerate(_class_names(dataset)))
        return notes + yaml.safe_dump(content, allow_unicode=True, sort_keys=False)

    def _copy_of(self, dataset: Dataset, entry: Entry) -> Path:
        name = _copy_name(entry)
        return self.output / (f"{without_suffix(name)}.png" if _must_be_converted(dataset, entry) else name)


def _line(fractions: list[float]) -> str:
    return "".join(f" {value!r}" for value in fractions)


def _class_names(dataset: Dataset) -> list[str]:
    ids = range(max(map(int, dataset.categories), default=-1) + 1)
    names = (dataset.categories.get(each, {"name": placeholder(each)}).get("name", each) for each in ids)
    return [" ".join(str(name).split()) for name in names]


def _folder_of(splits: tuple[str, ...]) -> str:
    return f"images/{'-'.join(splits) or 'train'}"


def _copy_name(entry: Entry) -> str:
    *folders, name = entry.name.split("/")
    own = [
        each
        for each in folders
        if each not in _LAYOUT_FOLDERS and not all(map(splits_named, each.split("-")))
    ]
    return posixpath.join(_folder_of(entry.splits), *own, name)


def _must_be_converted(dataset: Dataset, entry: Entry) -> bool:
    """Ultralytics skips some formats, and turns every photo as its EXIF says."""
    if posixpath.splitext(entry.name)[1].lower() not in _TRAINABLE:
        return True
    try:
        return not (dataset.orient or entry.problem) and read_header(dataset.folder.root / entry.name)[1] != 1
    except (OSError, ValueError):
        return False
