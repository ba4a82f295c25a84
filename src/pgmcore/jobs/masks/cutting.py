"""The work on one photo: decode it once, then cut and encode each of its boxes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmcore import Result
from pgmcore.engine import Engine
from pgmcore.files.images import read_header
from pgmcore.formats.dataset import Annotation, Corners, Entry, PhotoResult, Record
from pgmcore.formats.masks import MaskWindow, Size
from pgmcore.formats.writer import Encoder
from pgmcore.inputs.pixels import checked_pixels
from pgmcore.inputs.prompts import ValueRange, checked_box, make_request
from pgmcore.jobs.masks.photos import check_size, load_photo, orientation_problem, photo_problem
from pgmcore.jobs.runner import PHOTO_ERRORS, Job, build_digest, file_stamp, work_key
from pgmcore.jobs.threads import thread_map
from pgmcore.models.weights import OBJECTS
from pgmcore.objects import make_exclusive

_BOX_ERRORS = (ValueError, TypeError, MemoryError)


@dataclass(frozen=True)
class MasksJob(Job[Entry]):
    """What a worker needs besides the boxes."""

    root: Path
    encoder: type[Encoder]
    # None cuts nothing.
    model: str | None = "fast"
    orient: bool = True
    exclusive: bool = False
    tolerance: float | None = None
    value_range: ValueRange = None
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
        options = replace(self, root=Path(), threads=1)
        builds = self.model and build_digest(self.model), self.exclusive and build_digest(Path(OBJECTS).stem)
        return work_key(builds, entry, stamp, options)


class Cutout(NamedTuple):
    mask: MaskWindow
    score: float
    flags: frozenset[str]


def cut_entry(entry: Entry, job: MasksJob) -> PhotoResult:
    if entry.problem:
        return failed_entry(entry, entry.problem)
    try:
        pixels, size, orientation = _load(entry, job)
    except PHOTO_ERRORS as error:
        return failed_entry(entry, photo_problem(error, entry, job.root))
    boxes = boxes_in_pixels(entry, size)
    for box in boxes if orientation >= 5 else ():
        box.problem = box.problem or orientation_problem(entry, box.corners, size, job.orient)
    encoder = job.encoder(size, job.tolerance)
    cutouts = cut_boxes(pixels, [box for box in boxes if needs_cutting(box)], boxes, job)
    records = []
    for index, box in enumerate(boxes):
        if box.skipped or box.problem:
            records.append(_without_mask(box, box.corners, ""))
        elif box.mask:
            records.append(_kept(encoder, index, box))
        else:
            records.append(_cut(encoder, index, box, next(cutouts) if box.corners else "no box"))
    is_turned = job.orient and orientation != 1
    return {"size": size, "problem": None, "records": records, "whole": encoder.finish(), "turned": is_turned}


def failed_entry(entry: Entry, problem: str) -> PhotoResult:
    records = [_without_mask(box, None if entry.normalised else box.corners, problem) for box in entry.boxes]
    return {"size": None, "problem": problem, "records": records}


def boxes_in_pixels(entry: Entry, size: Size) -> list[Annotation]:
    return [replace(box, corners=entry.corners_of(box, size)) for box in entry.boxes]


def needs_cutting(box: Annotation) -> bool:
    return bool(box.corners) and not (box.skipped or box.problem or box.mask)


def cut_boxes(
    pixels: NDArray[Any], wanted: list[Annotation], all_boxes: list[Annotation], job: MasksJob
) -> Iterator[Cutout | str]:
    """Yield for each wanted box its mask, or the reason why it has none."""
    if job.model is None:
        yield from (box.failure or "no mask" for box in wanted)
        return
    size = pixels.shape[1], pixels.shape[0]
    results: Iterable[Result | str] = _alone(pixels, wanted, job, job.model)
    if job.exclusive:
        results = _competed(list(results), wanted, job.threads)
    taken = _stored_pixels(all_boxes, size) if job.exclusive else None
    for box, result in zip(wanted, results, strict=True):
        if isinstance(result, str):
            yield result
            continue
        mask = MaskWindow(result.window_mask, *result.window[:2])
        if box.turned:
            mask.pixels[...] &= box.turned.draw(size).within(result.window).pixels
        if taken is not None:
            mask.pixels[...] &= ~taken[mask.slices]
        if mask.pixels.any():
            yield Cutout(mask, result.score, result.flags)
        else:
            yield "no object was found in the box" + (
                ", or other boxes took all of it" if job.exclusive else ""
            )


def _alone(
    pixels: NDArray[Any], boxes: list[Annotation], job: MasksJob, model: str
) -> Iterator[Result | str]:
    at_once = max(1, min(job.threads, len(boxes)))
    engine = Engine(None, job.threads // at_once, "cpu", model)
    # Checking deep pixels takes longer than cutting a box.
    checked = cache(lambda: checked_pixels(pixels, job.value_range))

    def cut(box: Annotation) -> Result | str:
        try:
            return engine.run([make_request(*checked(), box.corners)])[0].result
        except _BOX_ERRORS as error:
            return str(error) or "out of memory"

    # Only a few ahead, so that results do not pile up before the encoder.
    return map(cut, boxes) if at_once == 1 else thread_map(cut, boxes, at_once, ahead=3)


def _competed(results: list[Result | str], boxes: list[Annotation], threads: int) -> list[Result | str]:
    cut = {index: result for index, result in enumerate(results) if isinstance(result, Result)}
    corners = [checked_box(boxes[index].corners or (), result.shape) for index, result in cut.items()]
    try:
        settled = dict(zip(cut, make_exclusive(list(cut.values()), corners, threads), strict=True))
    except _BOX_ERRORS as error:
        return [str(error) or "out of memory"] * len(results)
    return [settled.get(index, result) for index, result in enumerate(results)]


def _stored_pixels(boxes: list[Annotation], size: Size) -> NDArray[np.bool_] | None:
    """Return what the stored masks cover. It is theirs, and stays so."""
    stored = [box.mask for box in boxes if box.mask and not (box.skipped or box.problem or box.is_crowd)]
    if not stored:
        return None
    taken = np.zeros(size[::-1], bool)
    for each in stored:
        with suppress(*PHOTO_ERRORS):  # that box fails by itself
            mask = each.draw(size)
            taken[mask.slices] |= mask.pixels
    return taken


def _cut(encoder: Encoder, index: int, box: Annotation, cutout: Cutout | str) -> Record:
    if isinstance(cutout, str):
        return _without_mask(box, box.corners, cutout)
    shape = encoder.add(index, box, cutout.mask)
    return _with_mask(box, cutout.mask, shape, round(float(cutout.score), 4), cutout.flags)


def _kept(encoder: Encoder, index: int, box: Annotation) -> Record:
    assert box.mask is not None
    as_it_is = encoder.pass_through(box, box.mask)
    try:
        mask = (as_it_is[1] if as_it_is else box.mask).draw(encoder.size)
    except PHOTO_ERRORS as error:
        return _without_mask(box, box.corners, f"{error}; --recut replaces it")
    if not as_it_is and not mask.area:
        return _without_mask(box, box.corners, "the stored mask is empty; --recut replaces it")
    shape = as_it_is[0] if as_it_is else encoder.add(index, box, mask)
    record = _with_mask(box, mask, shape, box.mask_score, box.flags)
    record["kept"] = True
    return record


def _with_mask(
    box: Annotation, mask: MaskWindow, shape: Any, score: float | None, flags: Iterable[str]
) -> Record:
    bounds = mask.bounds
    return {
        "status": "ok",
        "corners": box.corners or bounds,
        "score": score,
        "flags": sorted(flags),
        "area": mask.area,
        "bounds": bounds,
        "shape": shape,
    }


def _without_mask(box: Annotation, corners: Corners | None, problem: str) -> Record:
    if box.skipped:
        return {"status": "skipped", "corners": corners, "message": box.skipped}
    return {"status": "failed", "corners": corners, "message": box.problem or problem}


def _load(entry: Entry, job: MasksJob) -> tuple[NDArray[Any], Size, int]:
    """Return the pixels if they are needed, the size, and the EXIF orientation."""
    if job.model and any(map(needs_cutting, entry.boxes)):
        photo = load_photo(entry, job.root, orient=job.orient, strided=True)
        return photo.pixels, photo.size, photo.orientation
    size, orientation = read_header(job.root / entry.name, orient=job.orient)
    check_size(entry, size, job.root, job.orient)
    return np.empty(0), size, orientation
