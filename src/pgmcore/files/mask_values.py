"""What the values in a mask file mean. Each function returns the object, and the pixels that are known."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

ObjectAndKnown = tuple[NDArray[np.bool_], NDArray[np.bool_]]

_VOID, _VOID_COLOUR = 255, (224, 224, 192)
_UNKNOWN_BANDS = ([127], [128])
# A soft mask has more levels than this, even if it was enlarged in blocks.
_MAX_SHADES = 32


def from_palette(indices: NDArray[np.uint8], palette: NDArray[Any]) -> ObjectAndKnown:
    """For a colour palette. Black is background, or else the first entry."""
    colours = np.zeros((256, 3), np.uint8)
    colours[: len(palette)] = palette
    is_background = np.asarray(~colours.any(axis=1))
    is_void = np.asarray((colours == _VOID_COLOUR).all(axis=1))
    if is_background[0] or not is_background[indices].any():
        is_background[0] = is_void[_VOID] = True
    return ~(is_background | is_void)[indices], ~is_void[indices]


def from_picture(pixels: NDArray[Any], *, lossy: bool) -> ObjectAndKnown:
    if pixels.shape[2] in (2, 4):
        alpha = pixels[..., -1:]
        pixels = alpha if alpha.min() != alpha.max() else pixels[..., :-1]
    channels = list(np.moveaxis(pixels, 2, 0))
    values = reduce(np.maximum, channels)
    if values.dtype != np.uint8:
        soft = values.dtype.kind == "f" or (values.max() == 65535 and not _are_classes(values))
        return values > (values.max() / 2 if soft else 0), np.ones(values.shape, bool)
    # JPEG tints a grey picture a little.
    if (values - reduce(np.minimum, channels)).max() > (16 if lossy else 0):
        known = reduce(np.logical_or, map(np.not_equal, channels, _VOID_COLOUR))
        return (values > _colour_threshold(values, lossy)) & known, known
    return _from_grey(values, lossy)


def _from_grey(values: NDArray[np.uint8], lossy: bool) -> ObjectAndKnown:
    counts = _histogram(values)
    levels = np.flatnonzero(counts[1:255]) + 1
    if counts[255] and not lossy and levels.size:
        if levels.tolist() in _UNKNOWN_BANDS:
            return values == 255, values != levels[0]
        if levels.max() < 100 and counts[levels].sum() > counts[255] / 20:
            return (values > 0) & (values != _VOID), values != _VOID
    soft = bool(counts[255]) or (levels.size > 0 and levels.max() > 200) or (lossy and levels.size > 2)
    if soft and not lossy and 0 < levels.size <= _MAX_SHADES and counts[0]:
        soft = not _are_classes(values)
    return values > (values.max() // 2 if soft else 0), np.ones(values.shape, bool)


def _colour_threshold(brightness: NDArray[np.uint8], lossy: bool) -> int:
    """Every colour but black is a class. Blurred edges are cut at half the darkest class's brightness."""
    if not lossy and _are_classes(brightness):
        return 0
    counts = _histogram(brightness)
    counts[: 32 if lossy else 1] = 0
    return int(np.argmax(counts > (0.02 if lossy else 0.1) * counts.sum())) // 2 or int(brightness.max()) // 2


def _are_classes(values: NDArray[Any]) -> bool:
    """Whether the values between 0 and the highest form flat regions, and not the slopes of soft edges."""
    corner = values[:-1, :-1]
    between = (corner > 0) & (corner < values.max())
    flat = between & (corner == values[1:, :-1]) & (corner == values[:-1, 1:])
    return bool(2 * np.count_nonzero(flat) >= np.count_nonzero(between))


def _histogram(values: NDArray[np.uint8]) -> NDArray[np.intp]:
    return np.array(Image.fromarray(values).histogram())
