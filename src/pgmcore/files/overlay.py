"""A photo with its object tinted and outlined."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pgmcore.inputs.pixels import to_rgb8

_TINT = (255, 64, 129)
# Small enough for a strip's arrays to stay in the cache.
_STRIP_PIXELS = 1 << 18


def overlay(image: NDArray[Any], mask: NDArray[np.bool_]) -> Image.Image:
    """Return an RGB picture of any image that `infer` takes."""
    colours, (height, width) = to_rgb8(image), mask.shape
    picture = Image.new("RGB", (width, height), None)
    outline = max(1, max(height, width) // 600)
    rows = max(4 * outline, _STRIP_PIXELS // width)
    for top in range(0, height, rows):
        # NumPy copies three bytes at a time far more slowly than it does a channel.
        planes = [Image.fromarray(colours[top : top + rows, :, channel].copy()) for channel in range(3)]
        picture.paste(Image.merge("RGB", planes), (0, top))
        above = min(top, outline)
        strength = _strength(mask[top - above : top + rows + outline], outline)[above : above + rows]
        stencil = Image.fromarray(strength)
        if box := stencil.getbbox():
            picture.paste(_TINT, (box[0], top + box[1]), stencil.crop(box))
    return picture


def _strength(mask: NDArray[np.bool_], outline: int) -> NDArray[np.uint8]:
    inner = mask.copy()
    inner[outline:] &= mask[:-outline]
    inner[:-outline] &= mask[outline:]
    inner[:, outline:] &= mask[:, :-outline]
    inner[:, :-outline] &= mask[:, outline:]
    return np.asarray(mask * np.uint8(255) - inner * np.uint8(165))
