"""`infer_objects`: several objects of one photo, whose masks share no pixel."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcore import _core
from pgmcore.config import Config
from pgmcore.inference import infer_batch
from pgmcore.inputs.origin import origin_of
from pgmcore.inputs.pixels import decoded
from pgmcore.inputs.prompts import (
    Box,
    BoxLike,
    ImageLike,
    ValueRange,
    checked_box,
    checked_threads,
    load_pixels,
)
from pgmcore.models import Model, weights
from pgmcore.result import Result

MOST_OBJECTS = 20_000
# Two cuts are of one object from these IoUs of their boxes and of their masks.
_SAME_BOX, _SAME_MASK = 0.7, 0.8


def infer_objects(
    image: ImageLike,
    boxes: Iterable[BoxLike],
    *,
    value_range: ValueRange = None,
    model: str | Model = "fast",
    config: Config | None = None,
    threads: int | None = None,
    device: str = "cpu",
) -> list[Result]:
    """Separate several objects of one photo from the background and from each other.

    Each box is cut as by `infer`, whose arguments these are. The objects whose boxes overlap then compete for
    each superpixel in one multi-label model, and every pixel that any of them claimed goes to exactly one.
    A box that gives nearly the same mask as an earlier one takes no part.

    Returns
    -------
    list of Result
        One for each box, in order. Such a repeat, and an object that loses all its pixels, has the flag
        "empty" and a score of zero.

    Examples
    --------
    >>> import pgmcore, skimage.data
    >>> cup, saucer = pgmcore.infer_objects(skimage.data.coffee(), [(165, 10, 420, 320), (70, 60, 488, 395)])
    >>> bool((cup.mask & saucer.mask).any())
    False
    """
    pixels, icc_profile = decoded(image)
    shape = load_pixels(pixels, value_range)[0].shape
    corners = []
    for index, box in enumerate(boxes):
        try:
            corners.append(checked_box(box, shape))
        except ValueError as error:
            error.add_note(f"in box {index}")
            raise
    _check_count(len(corners))
    alone = infer_batch(
        [pixels] * len(corners),
        corners,
        value_range=value_range,
        model=model,
        config=config,
        threads=threads,
        device=device,
    )
    origin = origin_of(image, pixels, value_range)
    alone = [dataclasses.replace(result, _icc_profile=icc_profile)._coming_from(origin) for result in alone]
    return make_exclusive(alone, corners, threads)


def make_exclusive(
    results: Sequence[Result], boxes: Sequence[Box], threads: int | None = None
) -> list[Result]:
    """Settle the overlaps of one photo's results, each cut from its box with no other prompt."""
    _check_count(len(results))
    kept = _without_repeats(results, boxes)
    rivals = [results[index] for index in kept], [boxes[index] for index in kept]
    settled = dict(zip(kept, compete(*rivals, _shipped_networks(), checked_threads(threads)), strict=True))
    return [
        settled[index][0]
        if index in settled
        else _with_logits(result, np.full_like(result._logits, -_core.CERTAIN))
        for index, result in enumerate(results)
    ]


def _without_repeats(results: Sequence[Result], boxes: Sequence[Box]) -> list[int]:
    """Detectors often box one object twice, and two equal claims would tear it in two."""
    kept: list[int] = []
    corners = np.empty((4, len(boxes)))  # of the kept ones
    for index, (x0, y0, x1, y1) in enumerate(boxes):
        left, top, right, bottom = corners[:, : len(kept)]
        widths = np.minimum(right, x1) - np.maximum(left, x0)
        shared = np.maximum(widths, 0) * (np.minimum(bottom, y1) - np.maximum(top, y0))
        either = (right - left) * (bottom - top) + (x1 - x0) * (y1 - y0) - shared
        alike = (results[kept[place]] for place in np.flatnonzero(shared >= _SAME_BOX * either))
        if not any(_mask_iou(results[index], earlier) >= _SAME_MASK for earlier in alike):
            corners[:, len(kept)] = x0, y0, x1, y1
            kept.append(index)
    return kept


def _mask_iou(first: Result, second: Result) -> float:
    from pgmcore.formats.masks import MaskWindow

    own, other = first.window_mask, MaskWindow(second.window_mask, *second.window[:2])
    shared = np.count_nonzero(own & other.within(first.window).pixels)
    either = np.count_nonzero(own) + np.count_nonzero(other.pixels) - shared
    return float(shared / (either or 1))


def _with_logits(result: Result, logits: NDArray[np.int8]) -> Result:
    result = dataclasses.replace(result, _logits=logits, _made={})
    if logits.max() > 0:
        return result
    return dataclasses.replace(result, score=0.0, flags=result.flags | {"empty"})


def compete(
    results: Sequence[Result],
    boxes: Sequence[Box],
    networks: _core.ContestNetworks,
    threads: int,
    taps: bool = False,
) -> list[tuple[Result, dict[str, Any]]]:
    """Return each object's new result, and for training what passed between the stages."""
    claims = [
        (box, result.window, result._colours, result._logits, result.score)
        for result, box in zip(results, boxes, strict=True)
    ]
    settled = _core.compete(claims, networks, threads, taps)
    return [
        (result if logits is None else _with_logits(result, logits), tapped)
        for result, (logits, tapped) in zip(results, settled, strict=True)
    ]


def _check_count(count: int) -> None:
    if count > MOST_OBJECTS:
        raise ValueError(f"at most {MOST_OBJECTS:,} objects of one photo can compete, got {count:,}")


@functools.cache
def _shipped_networks() -> _core.ContestNetworks:
    return _core.ContestNetworks(weights.core_networks(weights.read(weights.OBJECTS)))
