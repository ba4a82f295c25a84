"""Brings a mask that was cut from a reduced photo to full size: the same regions, with a finer edge."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcore import infer
from pgmcore.annotate.subjects import SavedStroke
from pgmcore.inputs.prompts import bounding_box

Mask = NDArray[np.bool_]


def enlarged_mask(
    pixels: NDArray[Any],
    small: Mask,
    factor: int,
    strokes: list[SavedStroke],
    before: tuple[Mask, Mask] | None,
) -> Mask:
    """`before` is the mask that the strokes amended, at full size and reduced. It stays exact elsewhere."""
    height, width = pixels.shape[:2]

    def enlarged(mask: Mask) -> Mask:
        return mask.repeat(factor, axis=1).repeat(factor, axis=0)[:height, :width]

    mask = enlarged(small)
    if bounds := bounding_box(_grown(small)):
        fine = infer(pixels, box=np.multiply(bounds, factor), prior=small.astype(np.float32)).mask
        np.copyto(mask, fine, where=enlarged(_edge(small)))
    if before:
        exact, reduced = before
        gained, lost = enlarged(_grown(small & ~reduced)), enlarged(_grown(reduced & ~small))
        mask = (exact & ~(lost & ~mask)) | (gained & mask)
    for stroke in strokes:
        if marks := stroke.marks((0, 0, width, height), (width, height)):
            mask[marks.slices][marks.pixels] = stroke.foreground
    return mask


def _edge(mask: Mask) -> Mask:
    """Return the pixels on either side of the edge, but not at parts and gaps thin enough to vanish."""
    inside, outside = ~_grown(~mask), ~_grown(mask)
    return _grown(_grown(inside)) & _grown(_grown(outside))


def _grown(mask: Mask) -> Mask:
    """By one pixel, in all eight directions."""
    padded = np.pad(mask, 1)
    tall = padded[:-2] | padded[1:-1] | padded[2:]
    return tall[:, :-2] | tall[:, 1:-1] | tall[:, 2:]
