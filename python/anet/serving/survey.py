"""Prediction over a tree of photos: maps, overlays and a ranked table, resumable at any point."""

from collections import Counter
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from tqdm import tqdm

from anet.model.prediction import Predictor
from anet.model.preprocess import rgb_pixels
from anet.serving.records import MAPS, OVERLAYS, TABLE, Journal, Record, write_table
from anet.training.samples import list_pictures
from pgmcore.files.pictures import write_mask, write_overlay


class Survey:
    """A photo or a tree, and the folder for its results. `settings` must be the same to resume."""

    def __init__(self, source: Path, output: Path, settings: dict[str, Any], restart: bool = False) -> None:
        self.output = output
        ours = [output / MAPS, output / OVERLAYS]
        if any(source.resolve().is_relative_to(folder.resolve()) for folder in ours):
            raise ValueError(f"{source} lies where the results would go; choose another output folder")
        if source.is_file():
            self.root, self.images = source.parent.resolve(), [source.name]
        else:
            self.root, self.images = source.resolve(), list_pictures(source, skip=ours)
        self.journal = Journal(output, {"source": str(self.root), **settings})
        begun = self.journal.path.exists()
        for path in () if begun else (*ours, output / TABLE):
            if path.exists():
                raise ValueError(f"{path} exists, and is not from anet predict; choose another folder")
        earlier = self.journal.read() if begun and not restart else []
        self.records = {
            record.image: record for record in earlier if record.stamp == self._stamp(record.image)
        }
        self.stems = _output_stems(sorted({*self.images, *self.records}))

    def run(self, model: Predictor, *, refine: bool, overlays: bool, progress: bool) -> list[Record]:
        """Predict the photos that are not done yet, write the table, and return this source's records."""
        self.journal.rewrite(self.records.values())
        # A photo from an earlier call is redone too if a namesake has changed its outputs' name.
        renamed = [image for image, record in self.records.items() if record.stem != self.stems[image]]
        todo = sorted({*renamed, *(image for image in self.images if not self._is_done(image, overlays))})
        try:
            for image in tqdm(todo, unit="photo", disable=not progress or len(todo) < 2):
                self.records[image] = self._predict(model, image, refine, overlays)
                self.journal.append(self.records[image])
        finally:
            write_table(self.output, self.records.values())
        return [self.records[image] for image in self.images]

    def _predict(self, model: Predictor, image: str, refine: bool, overlays: bool) -> Record:
        stem, stamp = self.stems[image], self._stamp(image)
        map_path, overlay_path = self._outputs(stem)
        try:
            pixels = rgb_pixels(self.root / image)
            found = model.predict(pixels, refine=refine)
        except (OSError, ValueError, ImportError, MemoryError) as error:
            for stale in (map_path, overlay_path):
                stale.unlink(missing_ok=True)
            return Record(image, "failed", stamp, stem, error=str(error) or type(error).__name__)
        outline = (found.map > found.presence / 2) & found.present
        overlay_path.unlink(missing_ok=True)
        write_mask(map_path, found.map)
        if overlays:
            write_overlay(overlay_path, pixels, outline)
        status = "present" if found.present else "empty"
        return Record(image, status, stamp, stem, found.presence, np.count_nonzero(outline) / outline.size)

    def _outputs(self, stem: str) -> tuple[Path, Path]:
        return self.output / MAPS / f"{stem}.png", self.output / OVERLAYS / f"{stem}.jpg"

    def _stamp(self, image: str) -> str:
        with suppress(OSError):
            status = (self.root / image).stat()
            return f"{status.st_size} {status.st_mtime_ns}"
        return ""

    def _is_done(self, image: str, overlays: bool) -> bool:
        record = self.records.get(image)
        if record is None or record.status == "failed":
            return False
        return all(path.exists() for path in self._outputs(record.stem)[: 2 if overlays else 1])


def _output_stems(images: list[str]) -> dict[str, str]:
    """Each photo's path without its suffix, or with it where two would otherwise share a map."""
    stems = {image: str(PurePosixPath(image).with_suffix("")) for image in images}
    while True:
        counts = Counter(stem.lower() for stem in stems.values())
        clashing = {
            image: image for image, stem in stems.items() if counts[stem.lower()] > 1 and stem != image
        }
        if not clashing:
            return stems
        stems |= clashing
