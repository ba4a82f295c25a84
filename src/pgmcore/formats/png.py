"""Masks as PNG files: one for each box, or one label map for each photo."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from pgmcore.files.atomic import atomic_write
from pgmcore.files.folder import without_suffix
from pgmcore.files.mask_png import encode_mask_png
from pgmcore.files.ownership import name_problem
from pgmcore.files.pictures import mask_pixels
from pgmcore.formats.dataset import Annotation, Dataset, Entry
from pgmcore.formats.writer import Encoder, Finished, Writer

MAX_LABEL = 65534


class MaskEncoder(Encoder):
    def add(self, index: int, box: Annotation, mask: NDArray[np.bool_], left: int, top: int) -> Any:
        return _as_text(encode_mask_png(mask_pixels(mask), left, top, self.width, self.height))


class MaskWriter(Writer):
    encoder = MaskEncoder

    def paths(self, dataset: Dataset) -> Iterator[Path]:
        return (
            self.path_of(entry, box) for entry in dataset.entries if not entry.problem for box in entry.boxes
        )

    def write(self, dataset: Dataset, finished: Finished) -> None:
        for entry, outcome in finished:
            if not entry.problem:
                for box, record in zip(entry.boxes, outcome["records"], strict=True):
                    _replace(self.path_of(entry, box), record.get("shape"))

    def path_of(self, entry: Entry, box: Annotation | None) -> Path:
        box_id = quote(str(box.id), safe="", errors="replace") if box else ""
        return self.output / f"{without_suffix(entry.name)}_{box_id}.png"


class LabelEncoder(Encoder):
    """Numbers the photo's boxes from 1. Where masks overlap, the smaller wins, then the earlier."""

    def __init__(self, width: int, height: int) -> None:
        super().__init__(width, height)
        self._labels = np.zeros((height, width), np.uint16)
        self._areas = np.full(MAX_LABEL + 1, width * height + 1, np.int32)

    def add(self, index: int, box: Annotation, mask: NDArray[np.bool_], left: int, top: int) -> Any:
        self._areas[index + 1] = area = np.count_nonzero(mask)
        window = self._labels[top : top + mask.shape[0], left : left + mask.shape[1]]
        window[mask & (self._areas[window] > area)] = index + 1

    def finish(self) -> Any:
        return _as_text(encode_mask_png(self._labels, 0, 0, self.width, self.height))


class LabelWriter(Writer):
    encoder = LabelEncoder

    def paths(self, dataset: Dataset) -> Iterator[Path]:
        for entry in dataset.entries:
            if len(entry.boxes) > MAX_LABEL:
                raise ValueError(f"{entry.name} has more than the {MAX_LABEL:,} boxes that a label map holds")
            if not entry.problem:
                yield self.path_of(entry)

    def write(self, dataset: Dataset, finished: Finished) -> None:
        for entry, outcome in finished:
            if not entry.problem:
                _replace(self.path_of(entry), outcome.get("whole"))

    def path_of(self, entry: Entry, box: Annotation | None = None) -> Path:
        return self.output / f"{without_suffix(entry.name)}.png"


def _as_text(content: bytes) -> str:
    return base64.b64encode(content).decode("ascii")


def _replace(path: Path, encoded: str | None) -> None:
    """Write the picture; with none, remove an earlier run's, which would pass for this run's."""
    if encoded is None:
        if not name_problem(path):
            path.unlink(missing_ok=True)
        return
    with atomic_write(path, durable=False) as file:
        file.write(base64.b64decode(encoded))
