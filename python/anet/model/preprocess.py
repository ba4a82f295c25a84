"""From a photo to a stream's square input, the same way in training and in prediction."""

import os
import random
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from anet.model.devices import cpu_threads
from pgmcore.files.images import read_image
from pgmcore.inputs.pixels import to_rgb8
from pgmcore.jobs.threads import thread_map

ImageLike = NDArray[Any] | Image.Image | str | os.PathLike[str]


@dataclass(frozen=True)
class View:
    """One repeatable way to see a photo. With a `crop_seed`, 75 to 100% of each side is kept."""

    mirrored: bool = False
    crop_seed: str | None = None


WHOLE = View()
STRIP_PIXELS = 2**18


def rgb_pixels(image: ImageLike) -> NDArray[np.uint8]:
    """Return the (H, W, 3) colours of an array, a PIL image or a file, as displayed."""
    if isinstance(image, Image.Image | str | os.PathLike):
        return to_rgb8(read_image(image).pixels)
    if not isinstance(image, np.ndarray):
        raise TypeError(f"image must be a NumPy array, a PIL image or a path, got {type(image).__name__}")
    return to_rgb8(image)


def square(pixels: NDArray[np.uint8], size: int, view: View = WHOLE) -> NDArray[np.uint8]:
    """Squeeze an (H, W, 3) photo or an (H, W) mask to (channels, size, size)."""
    if view.crop_seed is None:
        planes = _resized(_narrowed(pixels, size), size, size)
    else:
        draw, whole = random.Random(view.crop_seed), pixels.shape[1::-1]
        width, height = (draw.uniform(0.75, 1) * side for side in whole)
        left, top = draw.uniform(0, whole[0] - width), draw.uniform(0, whole[1] - height)
        planes = _resized(pixels, size, size, (left, top, left + width, top + height))
    planes = np.atleast_3d(planes).transpose(2, 0, 1)
    return (planes[..., ::-1] if view.mirrored else planes).copy()


def _narrowed(pixels: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    """Resize horizontally, as Pillow does first, but in strips, which spares it a copy of a large photo."""
    height, width = pixels.shape[:2]
    # Pillow resizes a very tall picture vertically first, which rounds differently.
    if height * width < 8 * STRIP_PIXELS or height > 100 * min(width, size):
        return pixels
    rows = max(STRIP_PIXELS // width, 64)
    strips = (pixels[top : top + rows] for top in range(0, height, rows))
    return np.concatenate(
        list(thread_map(lambda strip: _resized(strip, size, len(strip)), strips, cpu_threads()))
    )


def _resized(
    pixels: NDArray[np.uint8], width: int, height: int, box: tuple[float, float, float, float] | None = None
) -> NDArray[np.uint8]:
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC, box))
