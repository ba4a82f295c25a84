"""What an array of pixels means: its shape, its channels and its range."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_PIXELS = 400_000_000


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


def checked_pixels(image: NDArray[Any]) -> tuple[NDArray[Any], float]:
    """Return the image as (H, W, C) uint8, uint16 or floats, and the value that stands for white.

    White is 255 for 8 bits. For wider integers it is the first of 255, 4095 and 65535 that no pixel
    exceeds, so that 12-bit data in 16-bit words keeps its contrast. Floats may also end at 1.
    """
    if image.ndim == 2:
        image = image[..., None]
    if image.ndim != 3 or not 1 <= image.shape[2] <= 4 or image.size == 0:
        raise ValueError(f"image must have shape (H, W) or (H, W, 1 to 4 channels), got {image.shape}")
    if image.shape[0] * image.shape[1] > MAX_PIXELS:
        raise ValueError(f"image has more than {MAX_PIXELS:,} pixels: {image.shape[1]} x {image.shape[0]}")
    if image.dtype == np.uint8:
        return image, 255.0
    if image.dtype.kind not in "uif":
        raise TypeError(f"image must hold integers or floats, got {image.dtype}")
    is_float = image.dtype.kind == "f"
    pixels, low, high = _read_once(image, np.dtype(f"f{min(image.itemsize, 8)}" if is_float else np.uint16))
    if not np.isfinite([low, high]).all():
        raise ValueError("image holds NaN or infinite pixels")
    # Resampling makes floats overshoot a little; that must not select the next range.
    slack = 0.5 if is_float else 0.0
    whites = (1.0, 255.0, 4095.0, 65535.0)[0 if is_float else 1 :]
    white = next((white for white in whites if high <= white * (1 + slack)), None)
    if white is None or low < -slack * abs(high):
        raise ValueError(f"image values must lie in 0..1, 0..255 or 0..65535, got {low:g}..{high:g}")
    return pixels, white


def to_rgb8(image: NDArray[Any]) -> NDArray[np.uint8]:
    """Return the (H, W, 3) uint8 colours of any image that `infer` takes, without its transparency."""
    pixels, white = checked_pixels(image)
    colours = pixels[..., : 3 if pixels.shape[2] >= 3 else 1]
    if colours.dtype != np.uint8:
        colours = (colours * np.float32(255 / white) + 0.5).clip(0, 255).astype(np.uint8)
    return colours if colours.shape[2] == 3 else colours.repeat(3, axis=2)
