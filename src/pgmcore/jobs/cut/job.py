"""A folder of cut-outs, with a report that lists the least certain first."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from pgmcore.files.cutouts import Framing
from pgmcore.files.images import read_image
from pgmcore.files.pictures import encode_mask, encode_overlay
from pgmcore.files.tables import path_cell, write_rows
from pgmcore.formats.report import REPORT
from pgmcore.jobs.cut.cutter import Cutter
from pgmcore.jobs.photos.history import PhotoRecord
from pgmcore.jobs.photos.job import PhotoJob, Task
from pgmcore.jobs.runner import build_digest, file_stamp, load_model

_COLUMNS = ("image", "status", "score", "area", "flags", "output", "message")


class CutJob(PhotoJob):
    command = "pgmcore cut"
    tables = (REPORT,)
    units_a_task = 4

    def __init__(
        self, output: Path, cutter: Cutter, framing: Framing, suffix: str, *, masks: bool, overlays: bool
    ) -> None:
        super().__init__(output)
        self.cutter = cutter
        self.framing = framing
        self.suffix = suffix
        self.masks = masks
        self.overlays = overlays
        self._stamps = [file_stamp(path) for path in cutter.files()]

    def settings(self) -> dict[str, Any]:
        fill = self.framing.fill and list(self.framing.fill)
        pad = [self.framing.pad_pixels, self.framing.pad_share]
        return asdict(self.cutter) | {
            "format": self.suffix,
            "fill": fill,
            "crop": self.framing.crop,
            "pad": pad,
        }

    def build(self) -> str:
        return f"{build_digest(self.cutter.model)} {self._stamps}"

    def inputs(self) -> list[Path]:
        return self.cutter.files()

    def prepare(self) -> None:
        self.cutter.check()
        load_model(self.cutter.model)

    def file_names(self, stem: str) -> list[str]:
        return list(self._names(stem).values())

    def _names(self, stem: str) -> dict[str, str]:
        names = {"cutout": f"{stem}.{self.suffix}"}
        if self.masks:
            names["mask"] = f"masks/{stem}.png"
        if self.overlays:
            names["overlay"] = f"overlays/{stem}.jpg"
        return names

    def process(self, task: Task) -> tuple[dict[str, bytes], dict[str, Any]]:
        photo = read_image(task.path, strided=True)
        result = self.cutter.cut(photo, self.threads)
        area = int(np.count_nonzero(result.window_mask))
        if area == 0:
            raise ValueError("no object was found")
        names = self._names(task.stem)
        files = {
            names["cutout"]: self.framing.encode(
                result.cutout(), names["cutout"], photo.icc_profile, result._deep
            )
        }
        if self.masks:
            files[names["mask"]] = encode_mask(result.mask, "PNG")
        if self.overlays:
            files[names["overlay"]] = encode_overlay(
                names["overlay"], photo.pixels, result.mask, photo.icc_profile
            )
        return files, {"score": round(result.score, 4), "area": area, "flags": " ".join(sorted(result.flags))}

    def write_tables(self, records: Sequence[PhotoRecord]) -> None:
        # Failed photos have no score, and come first.
        ranked = sorted(records, key=lambda record: (record["values"].get("score", -1), record["image"]))
        write_rows(self.output / REPORT, _COLUMNS, map(self._row, ranked), raw_names=True)

    def _row(self, record: PhotoRecord) -> dict[str, Any]:
        image = path_cell(record["image"])
        if record["problem"]:
            return {"image": image, "status": "failed", "message": record["problem"]}
        output = path_cell(self._names(record["stem"])["cutout"])
        return {"image": image, "status": "ok", "output": output, **record["values"]}
