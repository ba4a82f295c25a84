"""The job behind `anet predict`: a map and perhaps an overlay for each photo, and two tables of them all."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from anet.model.prediction import Predictor, find_objects
from anet.model.preprocess import rgb_pixels
from anet.serving.tables import DETECTIONS, MAPS, TABLE, status_of, write_detections, write_table
from pgmcore import __version__
from pgmcore.files.images import read_image
from pgmcore.files.pictures import encode_mask, encode_overlay, mask_pixels
from pgmcore.jobs.photos.history import PhotoRecord
from pgmcore.jobs.photos.job import PhotoJob, Task

OVERLAYS = "overlays"


class Survey(PhotoJob):
    """`identity` names the model and its engine. The threshold is applied only in the tables and overlays."""

    command = "anet predict"
    restart_option = "--restart"
    tables = (TABLE, DETECTIONS)
    folders = (MAPS, OVERLAYS)

    def __init__(
        self,
        output: Path,
        model: Predictor,
        identity: dict[str, str],
        *,
        threshold: float,
        refine: bool,
        overlays: bool,
    ) -> None:
        super().__init__(output)
        self.model = model
        self.identity = identity
        self.threshold = threshold
        self.refine = refine
        self.overlays = overlays

    def settings(self) -> dict[str, Any]:
        return {**self.identity, "refine": self.refine}

    def build(self) -> str:
        return __version__

    def file_names(self, stem: str) -> list[str]:
        return [_map_name(stem), *([_overlay_name(stem)] if self.overlays else [])]

    def files_to_write(self, task: Task) -> list[str]:
        return [_overlay_name(task.stem)] if task.earlier else self.file_names(task.stem)

    def is_complete(self, record: PhotoRecord) -> bool:
        if _overlay_name(record["stem"]) not in record["files"]:
            return not self.overlays
        return bool(record["values"]["tinted"] == self._is_present(record["values"]))

    def process(self, task: Task) -> tuple[dict[str, bytes], dict[str, Any]]:
        pixels = rgb_pixels(task.path)
        files = {}
        if task.earlier:  # Only the overlay is missing, or was drawn for another threshold.
            values = dict(task.earlier["values"])
            levels = read_image(self.output / _map_name(task.stem)).pixels[..., 0]
        else:
            found = self.model.predict(pixels, refine=self.refine)
            outline = found.map > found.presence / 2
            values = {
                "presence": found.presence,
                "area": np.count_nonzero(outline) / outline.size,
                "size": outline.shape[::-1],
                "objects": find_objects(found.map, outline),
            }
            levels = mask_pixels(found.map)
            files[_map_name(task.stem)] = encode_mask(levels, "PNG")
        if self.overlays or task.earlier:
            values["tinted"] = self._is_present(values)
            tinted = levels > (int(255 * values["presence"] / 2) if values["tinted"] else 255)
            files[_overlay_name(task.stem)] = encode_overlay(_overlay_name(task.stem), pixels, tinted)
        return files, values

    def write_tables(self, records: Sequence[PhotoRecord]) -> None:
        write_table(self.output, records, self.threshold)
        write_detections(self.output, records, self.threshold)

    def _is_present(self, values: dict[str, Any]) -> bool:
        return status_of(values, self.threshold) == "present"


def _map_name(stem: str) -> str:
    return f"{MAPS}/{stem}.png"


def _overlay_name(stem: str) -> str:
    return f"{OVERLAYS}/{stem}.jpg"
