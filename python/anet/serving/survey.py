"""The job behind `anet predict`: a few pictures for each photo, and two tables of them all."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anet.model.prediction import Predictor
from anet.model.preprocess import rgb_pixels
from anet.serving.tables import DETECTIONS, MAPS, TABLE, status_of, write_detections, write_table
from pgmcore import __version__
from pgmcore.files.images import read_image
from pgmcore.files.pictures import encode_mask, encode_overlay, mask_pixels
from pgmcore.jobs.photos.history import PhotoRecord
from pgmcore.jobs.photos.job import PhotoJob, Task

OVERLAYS, OUTLINES = "overlays", "outlines"


class Survey(PhotoJob):
    """`identity` names the model and its engine. The threshold is applied only in the tables and overlays."""

    command = "anet predict"
    restart_option = "--restart"
    tables = (TABLE, DETECTIONS)
    folders = (MAPS, OVERLAYS, OUTLINES)

    def __init__(
        self,
        output: Path,
        model: Predictor,
        identity: dict[str, str],
        *,
        threshold: float,
        refine: bool,
        second_look: bool | None,
        overlays: bool,
    ) -> None:
        super().__init__(output)
        self.model = model
        self.identity = identity
        self.threshold = threshold
        self.refine = refine
        self.second_look = second_look
        self.overlays = overlays

    def settings(self) -> dict[str, Any]:
        asked = {} if self.second_look is None else {"second look": self.second_look}
        return {**self.identity, "refine": self.refine, **asked}

    def build(self) -> str:
        return __version__

    def file_names(self, stem: str) -> list[str]:
        # A visible object is dark in the map, so its outline needs a file of its own.
        mask = [_outline_name(stem)] if self.model.config.outcomes == 3 else []
        return [_map_name(stem), *mask, *([_overlay_name(stem)] if self.overlays else [])]

    def files_to_write(self, task: Task) -> list[str]:
        return [_overlay_name(task.stem)] if task.earlier else self.file_names(task.stem)

    def is_complete(self, record: PhotoRecord) -> bool:
        if _overlay_name(record["stem"]) not in record["files"]:
            return not self.overlays
        return bool(record["values"]["tinted"] == self._has_object(record["values"]))

    def process(self, task: Task) -> tuple[dict[str, bytes], dict[str, Any]]:
        pixels = rgb_pixels(task.path)
        files = {}
        if task.earlier:  # Only the overlay is missing, or was drawn for another threshold.
            values = dict(task.earlier["values"])
            outline = self._saved_outline(task.stem, values)
        else:
            found = self.model.predict(pixels, refine=self.refine, second_look=self.second_look)
            outline = found.segmentation()
            values = {
                "presence": found.presence,
                "area": np.count_nonzero(outline) / outline.size,
                "size": outline.shape[::-1],
                "objects": found.objects_in(outline),
            }
            levels = mask_pixels(found.map)
            files[_map_name(task.stem)] = encode_mask(levels, "PNG")
            if found.objectness is not None:
                values["objectness"] = found.objectness
                files[_outline_name(task.stem)] = encode_mask(
                    mask_pixels(outline & _sees_object(values)), "PNG"
                )
            if self.overlays and not _sees_object(values):
                outline = _outline_in(levels, values)
        if self.overlays or task.earlier:
            values["tinted"] = self._has_object(values)
            name = _overlay_name(task.stem)
            files[name] = encode_overlay(name, pixels, outline & values["tinted"])
        return files, values

    def write_tables(self, records: Sequence[PhotoRecord]) -> None:
        write_table(self.output, records, self.threshold)
        write_detections(self.output, records, self.threshold)

    def _has_object(self, values: dict[str, Any]) -> bool:
        return status_of(values, self.threshold) != "empty"

    def _saved_outline(self, stem: str, values: dict[str, Any]) -> NDArray[np.bool_]:
        if _sees_object(values):
            return read_image(self.output / _outline_name(stem)).pixels[..., 0] > 0
        return _outline_in(read_image(self.output / _map_name(stem)).pixels[..., 0], values)


def _sees_object(values: dict[str, Any]) -> bool:
    """Whether a model of three outcomes finds an object, whatever the threshold."""
    return status_of(values, math.inf) == "visible"


def _outline_in(levels: NDArray[np.uint8], values: dict[str, Any]) -> NDArray[np.bool_]:
    return levels > int(255 * values["presence"] / 2)


def _map_name(stem: str) -> str:
    return f"{MAPS}/{stem}.png"


def _outline_name(stem: str) -> str:
    return f"{OUTLINES}/{stem}.png"


def _overlay_name(stem: str) -> str:
    return f"{OVERLAYS}/{stem}.jpg"
