"""Masks as PNG files: one for each box, or one label map for each photo."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pgmcore.files.mask_png import encode_mask_png
from pgmcore.files.pictures import mask_pixels
from pgmcore.formats.dataset import Annotation, Dataset, Entry
from pgmcore.formats.folder_writer import FolderWriter, replace_file
from pgmcore.formats.masks import MaskWindow, Size
from pgmcore.formats.own_folders import label_map_name, mask_name
from pgmcore.formats.writer import Encoder, Finished, only_failed

MAX_LABEL = 65534


class MaskEncoder(Encoder):
    def add(self, index: int, box: Annotation, mask: MaskWindow) -> Any:
        return _as_text(encode_mask_png(mask_pixels(mask.pixels), mask.left, mask.top, *self.size))


class MaskWriter(FolderWriter):
    encoder = MaskEncoder

    def path_of(self, entry: Entry, box: Annotation | None) -> Path:
        return self.output / mask_name(entry, box)

    def paths(self, dataset: Dataset) -> Iterator[Path]:
        yield from super().paths(dataset)
        usable = (entry for entry in dataset.entries if not entry.problem)
        yield from (self.path_of(entry, box) for entry in usable for box in entry.boxes)

    def write(self, dataset: Dataset, finished: Finished) -> None:
        for entry, result in finished:
            if not entry.problem:
                for box, record in zip(entry.boxes, result["records"], strict=True):
                    replace_file(self.path_of(entry, box), _from_text(record.get("shape")))


class LabelEncoder(Encoder):
    """Numbers the photo's boxes from 1. Only stored masks can overlap; the smaller wins, then the earlier."""

    def __init__(self, size: Size, tolerance: float | None = None) -> None:
        super().__init__(size, tolerance)
        self._labels = np.zeros(size[::-1], np.uint16)
        self._areas = np.full(MAX_LABEL + 1, self._labels.size + 1, np.int32)

    def add(self, index: int, box: Annotation, mask: MaskWindow) -> Any:
        self._areas[index + 1] = area = mask.area
        window = self._labels[mask.slices]
        window[mask.pixels & (self._areas[window] > area)] = index + 1

    def finish(self) -> Any:
        return _as_text(encode_mask_png(self._labels, 0, 0, *self.size))


class LabelWriter(FolderWriter):
    encoder = LabelEncoder
    is_exclusive = True

    def path_of(self, entry: Entry, box: Annotation | None = None) -> Path:
        return self.output / label_map_name(entry)

    def paths(self, dataset: Dataset) -> Iterator[Path]:
        yield from super().paths(dataset)
        for entry in dataset.entries:
            if len(entry.boxes) > MAX_LABEL:
                raise ValueError(f"{entry.name} has more than the {MAX_LABEL:,} boxes that a label map holds")
            if not entry.problem:
                yield self.path_of(entry)

    def write(self, dataset: Dataset, finished: Finished) -> None:
        for entry, result in finished:
            if not entry.problem:
                replace_file(
                    self.path_of(entry), None if only_failed(result) else _from_text(result["whole"])
                )


def _as_text(content: bytes) -> str:
    return base64.b64encode(content).decode("ascii")


def _from_text(text: str | None) -> bytes | None:
    return None if text is None else base64.b64decode(text)
