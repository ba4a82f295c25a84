"""GIST, a summary of a scene's layout: Gabor energy at 4 scales and 8 orientations, on a 4 x 4 grid."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import fft, ndimage

from pgmcore.inputs.pixels import to_rgb8
from pgmcore.inputs.prompts import ImageLike, load_pixels

LENGTH = 512
_SIDE, _MARGIN = 96, 16


@functools.cache
def _filters() -> NDArray[Any]:
    frequencies = fft.fftfreq(_SIDE + 2 * _MARGIN)
    plane = frequencies + 1j * frequencies[:, None]
    peaks, directions = 0.3 / 1.85 ** np.arange(4), np.arange(8) * np.pi / 8
    radial = np.exp(-3.5 * (np.abs(plane) / peaks[:, None, None, None] - 1) ** 2)
    angular = np.exp(-2 * np.pi * np.angle(plane * np.exp(-1j * directions[:, None, None])) ** 2)
    return np.asarray(radial * angular, np.float32).reshape(32, *plane.shape)


def gist(image: ImageLike) -> NDArray[np.float32]:
    """Return 512 values, ordered by scale (finest first), orientation, grid row and grid column."""
    small = Image.fromarray(to_rgb8(load_pixels(image)[0])).convert("L").resize((_SIDE, _SIDE))
    grey = np.pad(np.log1p(np.asarray(small, np.float32)), _MARGIN, mode="symmetric")
    # Local contrast, so that lighting matters little.
    detail = grey - ndimage.gaussian_filter(grey, 5)
    detail /= 0.2 + np.sqrt(ndimage.gaussian_filter(detail**2, 5))
    energy = np.abs(fft.ifft2(fft.fft2(detail) * _filters()))[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    return np.asarray(energy.reshape(32, 4, _SIDE // 4, 4, -1).mean((2, 4)).ravel(), np.float32)
