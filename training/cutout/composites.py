"""Synthetic photos whose alpha is exact."""

import cv2
import numpy as np
from numpy.random import Generator

from .data import Box, Photo, blend, box_around, random_case, recolour


def composite(photos: list[Photo], softness: float, rng: Generator) -> Photo:
    """One photo's outline, blurred, between the contents of two others. Its mask is the exact alpha."""
    shape, *fills = (photos[index] for index in rng.integers(len(photos), size=3))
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
    return Photo(blend(layers[0], layers[1], alpha), alpha, True)


def composite_case(photos: list[Photo], rng: Generator) -> tuple[Photo, Box]:
    while True:
        photo = composite(photos, rng.uniform(0, 1.5), rng)
        if np.count_nonzero(photo.mask > 127) >= 30:
            return photo, box_around(photo.mask, str(rng.choice(["padded", "loose"])), rng)


def twins(photos: list[Photo], rng: Generator) -> tuple[Photo, Box]:
    """An object beside its mirror image, with a box around both. Only the first is wanted."""
    photo = composite_case(photos, rng)[0] if rng.random() < 0.5 else random_case(photos, rng, "tight")[0]
    image, both, wanted = (
        np.hstack([array, other[:, ::-1]])
        for array, other in (
            (photo.image, photo.image),
            (photo.mask, photo.mask),
            (photo.mask, 0 * photo.mask),
        )
    )
    flip = np.s_[:, :: rng.choice([-1, 1])]
    return Photo(image[flip].copy(), wanted[flip].copy(), photo.salient), box_around(both, "padded", rng)
