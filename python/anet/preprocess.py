"""From a photo to a stream's square input, the same way in training and in prediction."""

import os
import random
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from pgmcore.files.images import read_image
from pgmcore.pixels import to_rgb8

ImageLike = NDArray[Any] | Image.Image | str | os.PathLike[str]


@dataclass(frozen=True)
class View:
    """One repeatable way to see a photo. With a `crop_seed`, 75 to 100% of each side is kept."""

    mirrored: bool = False
    crop_seed: str | None = None


WHOLE = View()


def rgb_pixels(image: ImageLike) -> NDArray[np.uint8]:
    """Return the (H, W, 3) colours of an array, a PIL image or a file, as displayed."""
    if isinstance(image, Image.Image | str | os.PathLike):
        return to_rgb8(read_image(image).pixels)
    if not isinstance(image, np.ndarray):
        raise TypeError(f"image must be a NumPy array, a PIL image or a path, got {type(image).__name__}")
    return to_rgb8(image)


def square(pixels: NDArray[np.uint8], size: int, view: View = WHOLE) -> Tensor:
    """Squeeze an (H, W, 3) photo or an (H, W) mask to a (channels, size, size) uint8 tensor."""
    picture, box = Image.fromarray(pixels), None
    if view.crop_seed is not None:
        draw = random.Random(view.crop_seed)
        width, height = (draw.uniform(0.75, 1) * side for side in picture.size)
        left, top = draw.uniform(0, picture.width - width), draw.uniform(0, picture.height - height)
        box = (left, top, left + width, top + height)
    resized = picture.resize((size, size), Image.Resampling.BICUBIC, box)
    planes = torch.from_numpy(np.atleast_3d(np.array(resized))).permute(2, 0, 1)
    return (planes.flip(2) if view.mirrored else planes).contiguous()
