"""The work on one photo: decode it once, then cut and encode each of its boxes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcore import Result
from pgmcore.engine import Engine
from pgmcore.files.images import Photo, read_image, read_size
from pgmcore.formats.dataset import Annotation, Corners, Entry, PhotoResult, Record
from pgmcore.formats.writer import Encoder
from pgmcore.inputs.pixels import checked_pixels
from pgmcore.inputs.prompts import make_request
from pgmcore.jobs.runner import PHOTO_ERRORS, Job, build_digest, file_stamp, work_key
from pgmcore.jobs.threads import thread_map


@dataclass(frozen=True)
class MasksJob(Job[Entry]):
    """What a worker needs besides the boxes."""

    root: Path
    encoder: type[Encoder]
    model: str = "fast"
    orient: bool = True
    # Threads for one photo: more than one only when there are fewer photos than cores.
    threads: int = 1

    unit = "boxes"
    units_a_task = 16

    def work(self, item: Entry) -> PhotoResult:
        return cut_entry(item, self)

    def failed(self, item: Entry, problem: str) -> PhotoResult:
        return failed_entry(item, problem)

    def units(self, item: Entry) -> int:
        return len(item.boxes)

    def key(self, entry: Entry) -> bytes:
        stamp = None if entry.problem else file_stamp(self.root / entry.name)
        return work_key(build_digest(self.model), entry, stamp, self.encoder.__name__, self.orient)


def cut_entry(entry: Entry, job: MasksJob) -> PhotoResult:
    if entry.problem:
        return failed_entry(entry, entry.problem)
    try:
        pixels, size = _load(entry, job)
    except PHOTO_ERRORS as error:
        return failed_entry(entry, photo_problem(error, entry, job.root))
    encoder = job.encoder(*size)
    corners = pixel_corners(entry, size)
    records = []
    for index, result in enumerate(_results(pixels, entry.boxes, corners, job)):
        records.append(record_of(result, encoder, index, entry.boxes[index], corners[index]))
    return {"size": size, "problem": None, "records": records, "whole": encoder.finish()}


def photo_problem(error: Exception, entry: Entry, root: Path) -> str:
    return str(error).replace(str(root / entry.name), entry.name) or "out of memory"


def failed_entry(entry: Entry, problem: str) -> PhotoResult:
    records = [_without_mask(box, None if entry.normalised else box.corners, problem) for box in entry.boxes]
    return {"size": None, "problem": problem, "records": records}


def record_of(
    result: Result | str, encoder: Encoder, index: int, box: Annotation, corners: Corners | None
) -> Record:
    """Return the record of a box, given its result or the reason why it has none."""
    if isinstance(result, str):
        return _without_mask(box, corners, result)
    mask = result.window_mask
    area = int(np.count_nonzero(mask))
    if area == 0:
        return _without_mask(box, corners, "no object was found in the box")
    return {
        "status": "ok",
        "corners": corners,
        "score": round(float(result.score), 4),
        "flags": sorted(result.flags),
        "area": area,
        "shape": encoder.add(index, box, mask, *result.window[:2]),
    }


def _without_mask(box: Annotation, corners: Corners | None, problem: str) -> Record:
    if box.skipped:
        return {"status": "skipped", "corners": corners, "message": "left out by the filters"}
    return {"status": "failed", "corners": corners, "message": box.problem or problem}


def load_photo(entry: Entry, root: Path, *, orient: bool, strided: bool = False) -> Photo:
    """Decode an entry's photo, and raise ValueError unless it has the size that the annotation declares."""
    photo = read_image(root / entry.name, orient=orient, strided=strided)
    _check_size(entry, photo.size, root, orient)
    return photo


def _load(entry: Entry, job: MasksJob) -> tuple[NDArray[Any], tuple[int, int]]:
    if any(box.corners and not box.skipped for box in entry.boxes):
        photo = load_photo(entry, job.root, orient=job.orient, strided=True)
        return photo.pixels, photo.size
    size = read_size(job.root / entry.name, orient=job.orient)
    _check_size(entry, size, job.root, job.orient)
    return np.empty(0), size


def _check_size(entry: Entry, size: tuple[int, int], root: Path, orient: bool) -> None:
    if entry.declared_size in (None, size):
        return
    problem = "{} is {} x {}, but the annotation says {} x {}".format(
        entry.name, *size, *entry.declared_size or ()
    )
    if entry.declared_size == read_size(root / entry.name, orient=not orient):
        problem += f"; it has an EXIF rotation, so try {'with' if orient else 'without'} --ignore-exif"
    raise ValueError(problem)


def pixel_corners(entry: Entry, size: tuple[int, int]) -> list[Corners | None]:
    return [_in_pixels(box.corners, size) if entry.normalised else box.corners for box in entry.boxes]


def _in_pixels(fractions: Corners | None, size: tuple[int, int]) -> Corners | None:
    if fractions is None:
        return None
    # Rounded, or the error of six decimals would grow a whole-pixel box by one pixel.
    x0, y0, x1, y1 = (round(value * side, 2) + 0.0 for value, side in zip(fractions, size * 2, strict=True))
    return x0, y0, x1, y1


def _results(
    pixels: NDArray[Any], boxes: list[Annotation], corners: list[Corners | None], job: MasksJob
) -> Iterator[Result | str]:
    at_once = max(1, min(job.threads, len(boxes)))
    engine = Engine(None, job.threads // at_once, "cpu", job.model)
    # Finding the range of deep pixels takes longer than cutting a box.
    checked = cache(lambda: checked_pixels(pixels))

    def cut(index: int) -> Result | str:
        if corners[index] is None or boxes[index].skipped or boxes[index].problem:
            return "no box"
        try:
            return engine.run([make_request(*checked(), corners[index])])[0].result
        except (ValueError, TypeError, MemoryError) as error:
            return str(error) or "out of memory"

    indices = range(len(boxes))
    # Only a few ahead, so that results do not pile up before the encoder.
    return map(cut, indices) if at_once == 1 else thread_map(cut, indices, at_once, ahead=3)
