"""`infer_objects`: several objects of one photo, whose masks share no pixel."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any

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

    Returns
    -------
    list of Result
        One for each box, in order. An object that loses all its pixels, as a repeated box does, has the flag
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
    return [result for result, _ in compete(results, boxes, _shipped_networks(), checked_threads(threads))]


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
    settled = []
    for result, (logits, tapped) in zip(results, _core.compete(claims, networks, threads, taps), strict=True):
        if logits is not None:
            result = dataclasses.replace(result, _logits=logits, _made={})
            if logits.max() <= 0:
                result = dataclasses.replace(result, score=0.0, flags=result.flags | {"empty"})
        settled.append((result, tapped))
    return settled


def _check_count(count: int) -> None:
    if count > MOST_OBJECTS:
        raise ValueError(f"at most {MOST_OBJECTS:,} objects of one photo can compete, got {count:,}")


@functools.cache
def _shipped_networks() -> _core.ContestNetworks:
    return _core.ContestNetworks(weights.core_networks(weights.read(weights.OBJECTS)))
