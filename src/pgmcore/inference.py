"""`infer`, `infer_batch` and `superpixels`."""

import functools
import operator
import os
from collections.abc import Iterable
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pgmcore import _core
from pgmcore.config import Config
from pgmcore.editing import Editor, Step
from pgmcore.engine import Engine
from pgmcore.inputs.batches import batch_columns
from pgmcore.inputs.levels import Levels
from pgmcore.inputs.origin import Origin, origin_of
from pgmcore.inputs.prompts import (
    BoxLike,
    ImageLike,
    ValueRange,
    checked_box,
    checked_clicks,
    checked_marks,
    checked_prior,
    load_pixels,
    make_request,
)
from pgmcore.models import Model
from pgmcore.result import Result

_GRAPHS_PER_LAUNCH = 128


def infer(
    image: ImageLike,
    box: BoxLike | None = None,
    *,
    points: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    foreground: ArrayLike | None = None,
    background: ArrayLike | None = None,
    prior: ArrayLike | None = None,
    value_range: ValueRange = None,
    model: str | Model = "fast",
    config: Config | None = None,
    threads: int | None = None,
    device: str = "cpu",
) -> Result:
    """Separate an object from its background. With no prompt, find the photo's main object.

    Parameters
    ----------
    image : array, tensor, PIL image, path, bytes or open file
        (H, W), (H, W, C) or (C, H, W): grey, grey and opacity, RGB or RGBA; integers or floats.
        Files are turned as their EXIF orientation says. Transparent pixels are background.
    box : (x0, y0, x1, y1), optional
        In pixels, x1 and y1 exclusive. It is rounded outward and clipped. All outside it is background.
    points : (N, 2), optional
        Clicks (x, y), in order. Each amends the mask so far, as in a `Session` with radius 0. If no other
        prompt says which object is meant, the first foreground click picks it.
    labels : (N,), optional
        1 for a foreground click and 0 for a background one. All are 1 by default.
    foreground, background : (H, W) bool, optional
        Strokes or clicks. Each marked pixel keeps its label, even outside the box; none may have both.
    prior : 2-D array, optional
        Foreground probabilities from 0 to 1, or from 0 to 255, of any size; stretched over the image.
    value_range : (low, high), optional
        The values of black and white. Other than in 8-bit images, they are by default found around the box.
    model : str or pgmcore.models.Model
        "fast", "best" (which needs the `best` extra), or a model of your own.
    config : Config, optional
    threads : int, optional
        All cores by default. The result does not depend on it.
    device : {"cpu", "cuda"}
        Where the pairwise assembly, the solver and the predictor of "best" run.

    Examples
    --------
    >>> import pgmcore, skimage.data
    >>> result = pgmcore.infer(skimage.data.coffee(), box=(165, 10, 420, 320))
    >>> result.mask.shape
    (400, 600)
    """
    engine = Engine(config, threads, device, model)
    loaded = load_pixels(image, value_range)
    origin = origin_of(image, loaded[0], value_range)
    if points is None and labels is None:
        request = make_request(*loaded, box, foreground, background, prior)
        return engine.run([request])[0].result._coming_from(origin)

    shape = loaded[0].shape
    clicks = checked_clicks(() if points is None else points, labels, shape)
    marks = checked_marks(foreground, background, shape)
    editor = Editor(engine, loaded, marks, None if prior is None else checked_prior(prior, shape))
    has_object = box is not None or prior is not None or (marks is not None and marks.max() > 0)
    step = Step(None if box is None else checked_box(box, shape), has_object=has_object)
    for click in clicks:
        step = editor.after_stroke(step, click, on_show=False)
    return editor.result(step)._coming_from(origin)


@overload
def infer_batch(
    images: "Iterable[ImageLike] | ImageLike",
    boxes: Iterable[BoxLike | None] | None = None,
    *,
    errors: Literal["raise"] = "raise",
    **options: Any,
) -> list[Result]: ...
@overload
def infer_batch(
    images: "Iterable[ImageLike] | ImageLike",
    boxes: Iterable[BoxLike | None] | None = None,
    *,
    errors: Literal["return"],
    **options: Any,
) -> list[Result | Exception]: ...
def infer_batch(  # type: ignore[misc]
    images: "Iterable[ImageLike] | ImageLike",
    boxes: Iterable[BoxLike | None] | None = None,
    *,
    foreground: Iterable[ArrayLike | None] | None = None,
    background: Iterable[ArrayLike | None] | None = None,
    prior: Iterable[ArrayLike | None] | None = None,
    value_range: ValueRange = None,
    model: str | Model = "fast",
    config: Config | None = None,
    threads: int | None = None,
    device: str = "cpu",
    errors: Literal["raise", "return"] = "raise",
) -> list[Any]:
    """Run `infer` on many images, on all cores, and return the results in order.

    Each kind of prompt is a sequence with one entry, or None, for each image. A single image goes with
    every entry, and is read once. With `errors="return"` an item's exception takes its place; by default the
    first is raised, with a note of its index.
    """
    from pgmcore.jobs.threads import thread_map

    if errors not in ("raise", "return"):
        raise ValueError(f'errors must be "raise" or "return", got {errors!r}')
    engine = Engine(config, threads, device, model)
    prompts = {"boxes": boxes, "foreground": foreground, "background": background, "prior": prior}
    sources, *columns = batch_columns(images, prompts)
    count = len(sources)

    # Neighbouring items often share a photo, which is then read and checked once.
    first_uses: dict[object, int] = {}
    origins: dict[int, Origin] = {}

    @functools.lru_cache(engine.threads)
    def load(index: int) -> tuple[tuple[NDArray[Any], Levels], Origin]:
        loaded = load_pixels(sources[index], value_range)
        return loaded, origin_of(sources[index], loaded[0], value_range)

    def advance(index: int) -> _core.Request | Result | Exception:
        """The CPU finishes each item alone; a GPU waits for many."""
        try:
            image = sources[index]
            key = os.fspath(image) if isinstance(image, str | os.PathLike) else id(image)
            loaded, origin = load(first_uses.setdefault(key, index))
            request = make_request(*loaded, *(column[index] for column in columns))
            if engine.cuda:
                origins[index] = origin
                return request
            return engine.run([request], max(1, engine.threads // count))[0].result._coming_from(origin)
        except Exception as error:
            if errors == "return":
                return error
            error.add_note(f"in item {index} of the batch")
            raise

    results: list[Any] = []
    step = _GRAPHS_PER_LAUNCH if engine.cuda else max(count, 1)
    for first in range(0, count, step):
        items = list(thread_map(advance, range(first, min(first + step, count)), engine.threads))
        cuts = iter(engine.run([item for item in items if isinstance(item, _core.Request)]))
        for index, item in enumerate(items, first):
            is_request = isinstance(item, _core.Request)
            results.append(next(cuts).result._coming_from(origins.pop(index)) if is_request else item)
    return results


def superpixels(image: ImageLike, count: int = 1200, *, seed: int = 0) -> NDArray[np.int32]:
    """Split an image, at full size, into about `count` watershed superpixels.

    Returns (H, W) int32 labels from 0 up, with no gaps; each superpixel is 4-connected. The flood runs over
    the Lab gradient, from the smoothest pixel of each tile of a grid that `seed` shifts.
    """
    if not 1 <= operator.index(count) < 2**31:
        raise ValueError(f"count must be a positive integer, got {count}")
    if not 0 <= operator.index(seed) < 2**32:
        raise ValueError(f"seed must be from 0 to 2**32 - 1, got {seed}")
    pixels, levels = load_pixels(image)
    return _core.superpixels(pixels, levels.around(pixels, None), count, seed)
