"""The work on one photo: decode it once, then cut and encode each of its boxes."""

import json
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
from pgmcore.jobs.threads import thread_map

# What reading a bad photo raises.
PHOTO_ERRORS = (OSError, ValueError, ImportError, MemoryError)


@dataclass(frozen=True)
class Settings:
    """What a worker needs besides the boxes."""

    root: Path
    encoder: type[Encoder]
    orient: bool = True
    # Threads for one photo: more than one only when there are fewer photos than cores.
    threads: int = 1


def cut_entries(entries: list[Entry], settings: Settings) -> list[tuple[str, bool]]:
    """Return each photo's outcome as it is stored. This is the function that workers run."""
    return [stored(cut_entry(entry, settings)) for entry in entries]


def stored(outcome: PhotoResult) -> tuple[str, bool]:
    """Return the outcome as JSON, and whether the photo itself could be used."""
    return json.dumps(outcome, separators=(",", ":")), outcome["problem"] is None


def cut_entry(entry: Entry, settings: Settings) -> PhotoResult:
    if entry.problem:
        return failed_entry(entry, entry.problem)
    try:
        pixels, size = _load(entry, settings)
    except PHOTO_ERRORS as error:
        return failed_entry(entry, photo_problem(error, entry, settings.root))
    encoder = settings.encoder(*size)
    corners = [_in_pixels(box.corners, size) if entry.normalised else box.corners for box in entry.boxes]
    records = []
    for index, result in enumerate(_results(pixels, entry.boxes, corners, settings.threads)):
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


def _load(entry: Entry, settings: Settings) -> tuple[NDArray[Any], tuple[int, int]]:
    if any(box.corners and not box.skipped for box in entry.boxes):
        photo = load_photo(entry, settings.root, orient=settings.orient, strided=True)
        return photo.pixels, photo.size
    size = read_size(settings.root / entry.name, orient=settings.orient)
    _check_size(entry, size, settings.root, settings.orient)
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


def _in_pixels(fractions: Corners | None, size: tuple[int, int]) -> Corners | None:
    if fractions is None:
        return None
    # Rounded, or the error of six decimals would grow a whole-pixel box by one pixel.
    x0, y0, x1, y1 = (round(value * side, 2) + 0.0 for value, side in zip(fractions, size * 2, strict=True))
    return x0, y0, x1, y1


def _results(
    pixels: NDArray[Any], boxes: list[Annotation], corners: list[Corners | None], threads: int
) -> Iterator[Result | str]:
    at_once = max(1, min(threads, len(boxes)))
    engine = Engine(None, threads // at_once, "cpu")
    # Finding the range of deep pixels takes longer than cutting a box.
    checked = cache(lambda: checked_pixels(pixels))

    def cut(index: int) -> Result | str:
        if corners[index] is None or boxes[index].skipped:
            return "no box"
        try:
            return engine.run([make_request(*checked(), corners[index])])[0].result
        except (ValueError, TypeError, MemoryError) as error:
            return str(error) or "out of memory"

    indices = range(len(boxes))
    # Only a few ahead, so that results do not pile up before the encoder.
    return map(cut, indices) if at_once == 1 else thread_map(cut, indices, at_once, ahead=3)
