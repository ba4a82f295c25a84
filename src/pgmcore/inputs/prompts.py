"""Checks what users pass as an image and a prompt, and puts it in the core's terms."""

import math
import numbers
import os
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pgmcore import _core
from pgmcore.inputs.levels import Levels
from pgmcore.inputs.pixels import checked_pixels, decoded

if TYPE_CHECKING:
    from PIL.Image import Image

Box: TypeAlias = tuple[int, int, int, int]
BoxLike: TypeAlias = Sequence[float] | NDArray[Any]
ImageLike: TypeAlias = "ArrayLike | Image | str | os.PathLike[str] | bytes | IO[bytes]"
ValueRange: TypeAlias = Sequence[float] | None


_FARTHEST = 1e7


class Stroke(NamedTuple):
    points: NDArray[np.float64]
    radius: float
    foreground: bool


def load_pixels(image: ImageLike, value_range: ValueRange = None) -> tuple[NDArray[Any], Levels]:
    array, icc_profile = decoded(image)
    pixels, levels = checked_pixels(array, value_range)
    return pixels, levels._replace(icc_profile=icc_profile) if icc_profile else levels


def checked_box(box: BoxLike, shape: Sequence[int]) -> Box:
    """Round the box outward and clip it to an image of that shape."""
    values = _four_numbers(box)
    x0, y0, x1, y1 = corners = [float(value) for value in values]
    height, width = shape[:2]
    if not all(map(math.isfinite, corners)):
        problem = "must be finite"
    elif max(height, width) > 1 and _are_fractions(values):
        problem = "seems to be in fractions of the image; multiply it by the width and height to get pixels"
    elif x1 < x0 or y1 < y0:
        problem = "is inverted; it is (x0, y0, x1, y1), not (x, y, width, height)"
    elif x1 == x0 or y1 == y0:
        problem = "is empty; x1 and y1 are exclusive"
    elif x1 <= 0 or y1 <= 0 or x0 >= width or y0 >= height:
        problem = f"lies outside the {width} x {height} image"
    else:
        return (
            max(math.floor(x0), 0),
            max(math.floor(y0), 0),
            min(math.ceil(x1), width),
            min(math.ceil(y1), height),
        )
    raise ValueError(f"box ({x0:g}, {y0:g}, {x1:g}, {y1:g}) {problem}")


def _four_numbers(box: Any) -> list[int | float]:
    """A detector's boxes come as rows of an array or a tensor, so a single row is taken too."""
    try:
        values = [] if isinstance(box, str) else list(box.tolist() if hasattr(box, "tolist") else box)
        if len(values) == 1:
            return _four_numbers(values[0])
        x0, y0, x1, y1 = (
            int(float(value)) if isinstance(value, numbers.Integral) else float(value) for value in values
        )
    except (TypeError, ValueError, OverflowError, RecursionError):
        is_table = len(getattr(box, "shape", ())) == 2
        hint = "; for several boxes use infer_batch or infer_objects" if is_table else ""
        raise ValueError(f"box must be four numbers (x0, y0, x1, y1), got {box!r:.200}{hint}") from None
    return [x0, y0, x1, y1]


def _are_fractions(corners: list[int | float]) -> bool:
    """A detector's normalised box may overhang the image a little."""
    return any(isinstance(value, float) for value in corners) and all(
        -0.25 < value < 1.25 for value in corners
    )


def _as_plane(values: Any) -> NDArray[Any]:
    """Return an array or a tensor without the axes of length one that networks put round a map."""
    array = np.asarray(values.numpy(force=True) if hasattr(values, "is_cuda") else values)
    while array.ndim > 2 and 1 in (array.shape[0], array.shape[-1]):
        array = array[0] if array.shape[0] == 1 else array[..., 0]
    return array


def bounding_box(region: NDArray[Any]) -> Box | None:
    columns, rows = (np.flatnonzero(region.any(axis)) for axis in (0, 1))
    return (int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1) if len(rows) else None


def checked_stroke(points: ArrayLike, foreground: bool, radius: float) -> Stroke:
    path = np.array(points, np.float64, ndmin=2)
    if path.ndim != 2 or path.shape[1] != 2 or len(path) == 0:
        raise ValueError(f"points must be one or more (x, y) pairs, got shape {np.shape(points)}")
    if not np.abs(path).max() <= _FARTHEST:
        raise ValueError(f"points must be finite and within {_FARTHEST:g} pixels")
    if not 0 <= radius <= _FARTHEST:
        raise ValueError(f"radius must be from 0 to {_FARTHEST:g}, got {radius}")
    return Stroke(path, float(radius), bool(foreground))


def checked_clicks(points: ArrayLike, labels: ArrayLike | None, shape: Sequence[int]) -> list[Stroke]:
    places = checked_stroke(points, True, 0).points if np.size(points) else np.empty((0, 2))
    sides = np.ones(len(places)) if labels is None else np.array(labels, ndmin=1)
    if sides.shape != (len(places),) or not np.isin(sides, (0, 1)).all():
        raise ValueError(f"labels must hold a 1 or a 0 for each of the {len(places)} points, got {labels!r}")
    height, width = shape[:2]
    for x, y in places:
        if not (-0.5 <= x <= width and -0.5 <= y <= height):
            raise ValueError(
                f"the point ({x:g}, {y:g}) lies outside the {width} x {height} image; it is (x, y)"
            )
    places = places.clip(0, [width - 1, height - 1])
    return [Stroke(place[None], 0.0, bool(side)) for place, side in zip(places, sides, strict=True)]


def checked_mask(name: str, strokes: ArrayLike, shape: Sequence[int]) -> NDArray[np.bool_]:
    array = _as_plane(strokes)
    if array.shape != shape[:2]:
        raise ValueError(f"{name} must have the image's shape {shape[:2]}, got {array.shape}")
    if array.dtype.kind not in "bui":
        raise TypeError(f"{name} must be boolean, got {array.dtype}; give probabilities as prior")
    return array.astype(bool, copy=False)


def checked_marks(
    foreground: ArrayLike | None, background: ArrayLike | None, shape: Sequence[int]
) -> NDArray[np.int8] | None:
    """Return +1 on foreground strokes, -1 on background strokes and 0 elsewhere."""
    if foreground is None and background is None:
        return None
    unmarked = np.zeros(shape[:2], bool)
    front = unmarked if foreground is None else checked_mask("foreground", foreground, shape)
    back = unmarked if background is None else checked_mask("background", background, shape)
    both = np.logical_and(front, back, order="C")
    if both.any():
        y, x = np.unravel_index(both.argmax(), both.shape)
        raise ValueError(
            f"foreground and background both mark {both.sum()} pixels, the first at x={x}, y={y}"
        )
    return np.subtract(front, back, out=both.view(np.int8), dtype=np.int8)


def checked_prior(prior: ArrayLike, shape: Sequence[int]) -> NDArray[np.float32]:
    array = _as_plane(prior)
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "buif":
        raise ValueError(
            f"prior must be a 2-D array of probabilities, got {array.dtype} of shape {array.shape}"
        )
    if array.shape != shape[:2] and array.shape[::-1] == shape[:2]:
        raise ValueError(f"prior has shape {array.shape}, the image's {shape[:2]} with its axes swapped")
    low, high = array.min(), array.max()
    if low >= -1e-3 and high <= 1 + 1e-3:
        return np.ascontiguousarray(array, np.float32)
    # Floats with a lower peak could as well be scores or logits.
    if low >= 0 and high <= 255 and (array.dtype == np.uint8 or high > 127):
        return np.asarray(np.divide(array, 255, dtype=np.float32, order="C"))
    raise ValueError(
        f"prior must hold probabilities from 0 to 1, or grey levels from 0 to 255, got {low:g} to {high:g}"
    )


def checked_threads(threads: int | None) -> int:
    if threads is None:
        return _core.available_threads()
    if not isinstance(threads, numbers.Integral) or threads < 1:
        raise ValueError(f"threads must be a positive integer or None, got {threads!r}")
    return min(int(threads), 256)


def make_request(
    pixels: NDArray[Any],
    levels: Levels,
    box: BoxLike | None = None,
    foreground: ArrayLike | None = None,
    background: ArrayLike | None = None,
    prior: ArrayLike | None = None,
) -> _core.Request:
    corners = None if box is None else checked_box(box, pixels.shape)
    return _core.Request(
        pixels,
        levels.around(pixels, corners),
        corners,
        checked_marks(foreground, background, pixels.shape),
        None,
        None if prior is None else checked_prior(prior, pixels.shape),
    )
