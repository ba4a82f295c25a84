"""Which values stand for black and white, in images that are not 8-bit.

One hot pixel must not decide that, while one small hot object must. So a value counts only where it fills
3 x 3 pixels; a percentile would drop the object too.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# The full scales of floats, and of 8, 10, 12, 14 and 16 bits.
_WHITES = (1.0, 255.0, 1023.0, 4095.0, 16383.0, 65535.0)
# About so many pixels are looked at first.
_SAMPLES = 128 * 128
# The share of values at each end that may lie outside a range.
_TAIL = 0.02
# The surroundings of a box, as a share of its longer side.
_RING = 0.15


class Levels(NamedTuple):
    """The core reads the first three."""

    black: float
    white: float
    opaque: float
    # Black and white for showing the whole image.
    shown: tuple[float, float]
    # The image's own type.
    dtype: np.dtype[Any]
    # Nothing is left to estimate.
    is_fixed: bool = True
    # The colour profile of the file that the pixels came from.
    icc_profile: bytes | None = None

    def around(self, pixels: NDArray[Any], box: tuple[int, int, int, int] | None) -> "Levels":
        """Return the levels from which the object in a box is best cut."""
        if self.is_fixed:
            return self
        low, high = _range_around(pixels, box, self.opaque)
        black, white = self.shown
        slack = 0.1 * (white - black)
        # A photo that uses its scale well gives the same mask as its 8-bit copy.
        is_well_exposed = high - low >= (white - black) / 2 and low >= black - slack and high <= white + slack
        if high > low and not is_well_exposed:
            black, white = low, high
        return self._replace(black=black, white=white, is_fixed=True)


EIGHT_BITS = Levels(0.0, 255.0, 255.0, (0.0, 255.0), np.dtype(np.uint8))


def find_levels(pixels: NDArray[Any], dtype: np.dtype[Any], value_range: Any = None) -> Levels:
    """Return the levels of a whole (H, W, C) image, whose own type was `dtype`."""
    is_float = dtype.kind == "f"
    opaque = 255.0
    if pixels.shape[2] % 2 == 0 and dtype != np.uint8:
        highest = _robust_range(pixels[..., -1:], opaque)[1] or float(pixels[..., -1].max())
        opaque = _full_scale(highest, is_float) or highest
        if dtype.kind == "i" and highest == np.iinfo(dtype).max:
            opaque = highest
    if value_range is not None:
        shown = checked_range(value_range)
        return Levels(*shown, opaque, shown, dtype)
    low, high = _robust_range(pixels, opaque)
    white = _full_scale(high, is_float)
    # Fractions and bytes that use little of their scale are more likely a dull photo than a sensor's counts.
    least_span = white / (32 if white == _WHITES[0 if is_float else 1] else 8)
    is_on_scale = white and low >= -0.1 * white and (high - low >= least_span or high == low)
    shown = (0.0, white) if is_on_scale else (low, high if high > low else low + max(1.0, abs(low)))
    return Levels(*shown, opaque, shown, dtype, is_fixed=False)


def checked_range(value_range: Any) -> tuple[float, float]:
    try:
        low, high = (float(value) for value in (() if isinstance(value_range, str) else value_range))
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"value_range must be two numbers (low, high), got {value_range!r}") from None
    if not (low < high and math.isfinite(high - low)):
        raise ValueError(f"value_range must be finite, with low below high, got ({low:g}, {high:g})")
    return low, high


def colours_of(pixels: NDArray[Any]) -> NDArray[Any]:
    return pixels[..., : 3 if pixels.shape[2] >= 3 else 1]


def to_bytes(values: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    scaled: NDArray[Any] = values.astype(np.float64 if values.itemsize == 8 else np.float32)
    with np.errstate(over="ignore"):
        scaled -= black
        scaled *= 255 / (white - black)
    scaled += 0.5
    return scaled.clip(0, 255, out=scaled).astype(np.uint8)


def _full_scale(high: float, is_float: bool) -> float:
    """Return the least scale that holds a value, or 0. Resampling makes floats overshoot a little."""
    whites, slack = (_WHITES, 1.5) if is_float else (_WHITES[1:], 1.0)
    return next((white for white in whites if high <= white * slack), 0.0)


def _range_around(
    pixels: NDArray[Any], box: tuple[int, int, int, int] | None, opaque: float
) -> tuple[float, float]:
    """All of the box counts, but only the bulk of what is round it, where a black border may be."""
    if box is None:
        return _robust_range(pixels, opaque)
    x0, y0, x1, y1 = box
    low, high = _robust_range(pixels[y0:y1, x0:x1], opaque)
    ring = math.ceil(_RING * max(x1 - x0, y1 - y0))
    window = pixels[max(y0 - ring, 0) : y1 + ring, max(x0 - ring, 0) : x1 + ring]
    return _widened(low, high, window, opaque, 0.25)


def _widened(
    low: float, high: float, pixels: NDArray[Any], opaque: float, share: float
) -> tuple[float, float]:
    """Widen a range until it leaves out no more than that share of the values at each end."""
    sample = _sampled(pixels, _SAMPLES // 16)
    values = np.sort(colours_of(sample)[_is_visible(sample, opaque)], axis=None)
    # At least one whole pixel is left out.
    rank = max(int(share * values.size), 3)
    if values.size <= 2 * rank:
        return low, high
    return min(low, float(values[rank])), max(high, float(values[-1 - rank]))


def _robust_range(pixels: NDArray[Any], opaque: float) -> tuple[float, float]:
    sample = _sampled(pixels, _SAMPLES)
    # Fine texture fills no square, and is no outlier either.
    low, high = _widened(*_filled_range(sample, opaque), pixels, opaque, _TAIL)
    if sample.shape != pixels.shape:
        # An object may be too small for the sample.
        least, most = _extremes(colours_of(pixels))
        if most - least > 2 * (high - low):
            low, high = _widened(*_filled_range(pixels, opaque), pixels, opaque, _TAIL)
    # Thin lines on a plain ground are all that there is to see.
    return (low, high) if high > low else _extremes(colours_of(pixels))


def _filled_range(pixels: NDArray[Any], opaque: float) -> tuple[float, float]:
    """Return the least and the greatest value that some 3 x 3 visible pixels all reach."""
    low, high = math.inf, -math.inf
    rows = max(16, 2**16 // pixels.shape[1])
    for top in range(0, max(len(pixels) - 2, 1), rows):
        strip = pixels[top : top + rows + 2]
        colours = np.moveaxis(colours_of(strip), 2, 0).astype(
            np.promote_types(strip.dtype, np.uint16), order="C"
        )
        seen = _spread(np.minimum, _is_visible(strip, opaque)) if strip.shape[2] % 2 == 0 else ...
        darkest, brightest = (_spread(pick, colours)[:, seen] for pick in (np.maximum, np.minimum))
        if darkest.size:
            low, high = min(low, float(darkest.min())), max(high, float(brightest.max()))
    return (low, high) if math.isfinite(low) else (0.0, 0.0)


def _spread(pick: np.ufunc, planes: NDArray[Any]) -> NDArray[Any]:
    """Return the least or greatest of each 3 x 3 square."""
    for _ in range(2):
        if planes.shape[-1] >= 3:
            planes = pick(pick(planes[..., :-2], planes[..., 1:-1]), planes[..., 2:])
        planes = planes.swapaxes(-1, -2)
    return planes


def _extremes(values: NDArray[Any]) -> tuple[float, float]:
    if values.dtype == np.float16:  # which NumPy compares slowly
        values = values.astype(np.float32)
    return float(values.min()), float(values.max())


def _sampled(pixels: NDArray[Any], count: int) -> NDArray[Any]:
    step = math.isqrt(pixels.shape[0] * pixels.shape[1] // count) or 1
    return pixels[::step, ::step]


def _is_visible(pixels: NDArray[Any], opaque: float) -> NDArray[np.bool_]:
    has_opacity = pixels.shape[2] % 2 == 0
    return pixels[..., -1] >= opaque / 2 if has_opacity else np.ones(pixels.shape[:2], bool)
