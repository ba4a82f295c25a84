"""Photos as other cameras would take them: blurred, noisy, dark, by infrared, or with a bar of text."""

import cv2
import numpy as np
from numpy.random import Generator

from ..cutout.composites import recolour
from ..cutout.sets import Array


def _by_infrared(image: Array, rng: Generator) -> Array:
    """Grey, with bright foliage, and lit from the camera."""
    grey = image @ rng.dirichlet([1, 3, 1]).astype(np.float32)
    ys, xs = np.ogrid[-1 : 1 : 1j * len(grey), -1 : 1 : 1j * grey.shape[1]]
    falloff = np.exp(-rng.uniform(0, 1.3) * (xs**2 + (ys - rng.uniform(0, 0.8)) ** 2))
    return np.dstack(3 * [(grey * falloff * rng.uniform(0.7, 1.5)).clip(0, 255).astype(np.uint8)])


def _with_info_bar(image: Array, rng: Generator) -> Array:
    height = max(4, int(len(image) * rng.uniform(0.03, 0.07)))
    paper = int(rng.choice([0, 0, 255]))
    bar = np.full((height, image.shape[1], 3), paper, np.uint8)
    text = "CAM{}   {}F   {:02}/{:02}/20{:02}   {:02}:{:02}".format(*rng.integers(60, size=7))
    start = int(image.shape[1] * rng.uniform(0, 0.4)), int(0.8 * height)
    cv2.putText(bar, text, start, cv2.FONT_HERSHEY_SIMPLEX, height / 36, 3 * (255 - paper,), 1, cv2.LINE_AA)
    image = image.copy()
    image[-height:] = bar
    if rng.random() < 0.4:
        image[:height] = bar
    return image


def as_camera_sees(image: Array, rng: Generator) -> Array:
    if rng.random() < 0.6:
        image = recolour(image, rng)
    if rng.random() < 0.08:
        image = _by_infrared(image, rng)
    if rng.random() < 0.04:
        image = cv2.convertScaleAbs(image, alpha=rng.uniform(0.15, 0.5))
    if rng.random() < 0.2 and (scale := rng.uniform(110, 260) / max(image.shape)) < 1:
        size = [max(2, round(scale * side)) for side in image.shape[1::-1]]
        image = cv2.resize(cv2.resize(image, size, interpolation=cv2.INTER_AREA), image.shape[1::-1])
    if rng.random() < 0.12:
        noise = rng.uniform(1, 8) * rng.standard_normal((*image.shape[:2], 1), np.float32)
        image = (image + noise).clip(0, 255).astype(np.uint8)
    return _with_info_bar(image, rng) if rng.random() < 0.1 else image
