"""Blending and recolouring, and synthetic photos whose alpha is exact."""

import cv2
import numpy as np
from numpy.random import Generator

from .photos import Corpus, Photo
from .sets import Array


def blend(front: Array, back: Array, opacity: Array) -> Array:
    weight = opacity.astype(np.float32) / 255
    return cv2.blendLinear(front, back, weight, 1 - weight)


def recolour(image: Array, rng: Generator) -> Array:
    saturation = 0.0 if rng.random() < 0.12 else rng.uniform(0.6, 1.4)
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
    if saturation:
        mix *= rng.uniform(0.9, 1.1, (3, 1))
    if rng.random() < 0.08:
        mix = rng.permutation(mix)
    tone = (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.2)) * rng.uniform(0.7, 1.15) + rng.normal(0, 0.04)
    if rng.random() < 0.03:
        tone = 1 - tone
    return cv2.LUT(cv2.transform(image, mix), (255 * tone).clip(0, 255).astype(np.uint8))


def composite(corpus: Corpus, softness: float, rng: Generator) -> Photo:
    """One photo's outline, blurred, between the contents of two others. Its mask is the exact alpha."""
    shape, *fills = (corpus.draw(rng, traced=index == 0) for index in range(3))
    scale = rng.uniform(0.8, 1.6)
    smooth = cv2.GaussianBlur(cv2.resize(shape.mask, None, fx=2 * scale, fy=2 * scale), (0, 0), 1.5 * scale)
    size = (smooth.shape[1] // 2, smooth.shape[0] // 2)
    outline = (smooth > 127) * np.uint8(255)
    for _ in range(rng.choice([0, 1, 2, 5]) if outline[::4, ::4].any() else 0):
        # Thin parts and holes, which the photos' own masks have few of.
        start = (
            np.array(
                divmod(rng.choice(np.flatnonzero(smooth[::4, ::4] > 127)), (outline.shape[1] + 3) // 4)[::-1]
            )
            * 4
        )
        is_part = rng.random() < 0.55
        end = (start + rng.normal(0, 0.2 if is_part else 0.03, 2) * max(outline.shape)).astype(int)
        thickness = rng.integers(4, 16) if is_part else rng.integers(10, 0.25 * min(outline.shape) + 11)
        cv2.line(outline, start.tolist(), end.tolist(), (255 * is_part,), int(thickness))
    alpha = cv2.resize(outline, size, interpolation=cv2.INTER_AREA)
    if softness:
        alpha = cv2.GaussianBlur(alpha, (0, 0), softness)
    layers = []
    for fill in fills:
        zoom = rng.choice([1.0, 0.5, 0.2, 0.02])
        height, width = (max(1, int(zoom * side)) for side in fill.mask.shape)
        top, left = (
            rng.integers(side - part + 1) for side, part in zip(fill.mask.shape, (height, width), strict=True)
        )
        layer = recolour(cv2.resize(fill.image[top : top + height, left : left + width], size), rng)
        noise = rng.choice([0, 2, 6]) * rng.standard_normal(layer.shape, np.float32)
        layers.append((layer + noise).clip(0, 255).astype(np.uint8))
    return Photo.of_one(blend(layers[0], layers[1], alpha), alpha)
