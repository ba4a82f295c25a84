"""What an array of pixels means: its shape, its channels and its range."""

import io
import math
import os
import sys
import threading
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pgmcore.inputs.levels import EIGHT_BITS, Levels, colours_of, find_levels, to_bytes

MAX_PIXELS = 400_000_000

_file_lock = threading.Lock()


def _read_once(image: NDArray[Any], dtype: np.dtype[Any]) -> tuple[NDArray[Any], float, float]:
    """Return the image as aligned `dtype`, and its least and greatest values before that."""
    ready = image.dtype == dtype and image.flags.aligned
    pixels = image if ready else np.empty_like(image, dtype)
    if ready and dtype == np.float16:
        # NumPy compares halves slowly. As integers, the largest of each sign is a maximum.
        image = np.array([image.view(np.uint16).max(), image.view(np.int16).max()]).astype("u2").view("f2")
    ends = []
    # In pieces, so that all looks but the first come from the cache.
    with np.nditer(
        [image] if ready else [image, pixels],
        ["external_loop", "buffered"],
        [["readonly"]] if ready else [["readonly"], ["writeonly"]],
        buffersize=2**18 // image.itemsize,
    ) as piece:
        for _ in piece:
            ends.append((np.min(piece[0]), np.max(piece[0])))
            if not ready:
                piece[1] = piece[0]
    return pixels, float(np.min(ends)), float(np.max(ends))


def checked_pixels(image: NDArray[Any], value_range: Any = None) -> tuple[NDArray[Any], Levels]:
    """Return the image as (H, W, C) uint8, uint16 or floats, and what its values stand for."""
    image = _channels_last(image)
    if image.shape[0] * image.shape[1] > MAX_PIXELS:
        raise ValueError(f"image has more than {MAX_PIXELS:,} pixels: {image.shape[1]} x {image.shape[0]}")
    if image.dtype == np.uint8 and value_range is None:
        return image, EIGHT_BITS
    if image.dtype.kind not in "uif":
        raise TypeError(f"image must hold integers or floats, got {image.dtype}")
    is_float = image.dtype.kind == "f"
    pixels, low, high = _read_once(image, np.dtype(f"f{min(image.itemsize, 8)}" if is_float else np.uint16))
    if not math.isfinite(high - low):
        raise ValueError("image holds NaN or infinite pixels")
    if not is_float and (low < 0 or high > 65535):
        pixels = image.astype(np.float32 if max(-low, high) <= 2**24 else np.float64)
    return pixels, find_levels(pixels, image.dtype.newbyteorder("="), value_range)


def to_rgb8(image: NDArray[Any], value_range: Any = None) -> NDArray[np.uint8]:
    """Return the (H, W, 3) uint8 colours of any image that `infer` takes, without its transparency."""
    pixels, levels = checked_pixels(image, value_range)
    colours = colours_of(pixels)
    if colours.dtype != np.uint8:
        colours = to_bytes(colours, *levels.shown)
    return colours if colours.shape[2] == 3 else colours.repeat(3, axis=2)


def decoded(image: Any) -> tuple[NDArray[Any], bytes | None]:
    """Return the pixels and colour profile of an array, tensor, PIL image, path, bytes or open file."""
    if isinstance(image, np.ndarray):
        return np.asarray(image), None
    torch, pillow = sys.modules.get("torch"), sys.modules.get("PIL.Image")
    if torch and isinstance(image, torch.Tensor):
        return np.asarray((image.float() if image.dtype == torch.bfloat16 else image).numpy(force=True)), None
    if hasattr(image, "read"):
        image = _content_of(image)
    elif isinstance(image, bytearray) or (isinstance(image, memoryview) and image.ndim == 1):
        image = bytes(image)
    if isinstance(image, str | os.PathLike | bytes) or (pillow and isinstance(image, pillow.Image)):
        from pgmcore.files.images import read_image

        photo = read_image(image)
        return photo.pixels, photo.icc_profile
    return np.asarray(image), None


def _content_of(file: Any) -> bytes:
    if isinstance(file, io.TextIOBase):
        raise TypeError('an image file must be opened in binary mode, "rb"')
    # A batch may hold one file several times.
    with _file_lock:
        with suppress(AttributeError, OSError):
            file.seek(0)
        return bytes(file.read())


def _channels_last(image: NDArray[Any]) -> NDArray[Any]:
    if image.ndim == 3 and 1 <= image.shape[2] <= 4 and image.size:
        return image
    single = image[0] if image.ndim == 4 and len(image) == 1 else image
    if single.ndim == 2:
        single = single[..., None]
    elif single.ndim == 3 and single.shape[2] > 4:
        single = np.moveaxis(single, 0, 2)
    if single.ndim != 3 or single.shape[2] > 4 or single.size == 0:
        shapes = "(H, W), (H, W, C) or (C, H, W) with 1 to 4 channels"
        raise ValueError(f"image must have shape {shapes}, got {image.shape}")
    return single


class DeepWindow(NamedTuple):
    """A result's own copy of the values in its window, where they are not 8-bit."""

    pixels: NDArray[Any]
    levels: Levels
    window: tuple[int, int, int, int]

    @classmethod
    def of(
        cls, image: NDArray[Any], levels: Levels | float, window: tuple[int, int, int, int]
    ) -> Self | None:
        if image.dtype == np.uint8 or not isinstance(levels, Levels):
            return None
        x0, y0, x1, y1 = window
        return cls(colours_of(image)[y0:y1, x0:x1].copy(), levels, window)

    def shown_planes(self) -> tuple[NDArray[np.uint8], ...] | None:
        """Return red, green and blue as the whole image is shown, if the cut saw them otherwise."""
        if self.levels[:2] == self.levels.shown:
            return None
        planes = [to_bytes(plane, *self.levels.shown) for plane in np.moveaxis(self.pixels, 2, 0)]
        return tuple(planes * (3 // len(planes)))
