"""From a photo to a camouflage map, whichever engine runs the network."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anet.model.config import Config
from anet.model.devices import cpu_threads
from anet.model.preprocess import ImageLike, rgb_pixels, square
from pgmcore import infer
from pgmcore._core import kernels
from pgmcore.inputs.prompts import Box, bounding_box
from pgmcore.kernels.arrays import Array

# Logits whose probability is exactly 1.
CERTAIN_CLASS, CERTAIN_PIXEL = [[0, 100]], [[[[100]]]]
# A patch that is smaller than this share of the largest is a speck, not an object.
SPECK_SHARE = 0.01


class FoundObject(NamedTuple):
    """`box` is (x0, y0, x1, y1) with exclusive ends, `area` is in pixels, and `confidence` the map's peak."""

    box: Box
    area: int
    confidence: float


@dataclass(frozen=True)
class Prediction:
    """What a model sees in one photo.

    Attributes
    ----------
    map
        (H, W) float32: each pixel's probability of lying on a camouflaged object. Never stretched.
    presence
        The probability that the photo holds a camouflaged object. No pixel of `map` exceeds it.
    present
        Whether `presence` reaches the model's threshold, and the map holds an object.
    """

    map: NDArray[np.float32]
    presence: float
    present: bool
    # The map's value where the segmentation stream is undecided.
    _outline_level: float = field(default=0.5, repr=False)

    @property
    def status(self) -> str:
        """Either "present" or "empty"."""
        return "present" if self.present else "empty"

    @cached_property
    def objects(self) -> list[FoundObject]:
        """The separate objects, largest first. There are some exactly if `present`."""
        return find_objects(self.map, self.map > self._outline_level) if self.present else []


def find_objects(confidences: NDArray[np.float32], outline: NDArray[np.bool_]) -> list[FoundObject]:
    """Return the connected parts of `outline`, largest first."""
    bounds = bounding_box(outline)
    if bounds is None:
        return []
    from scipy import ndimage

    left, top, right, bottom = bounds
    labels, _ = ndimage.label(outline[top:bottom, left:right], np.ones((3, 3)))
    confidences = confidences[top:bottom, left:right]
    objects = []
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        values = confidences[rows, columns][labels[rows, columns] == label]
        box = (left + columns.start, top + rows.start, left + columns.stop, top + rows.stop)
        objects.append(FoundObject(box, values.size, float(values.max())))
    objects.sort(key=lambda found: -found.area)
    return [found for found in objects if found.area >= SPECK_SHARE * objects[0].area]


class Predictor(ABC):
    config: Config

    @abstractmethod
    def logits(self, images: Array) -> tuple[Array, Array]:
        """Map (B, 3, size, size) RGB in 0..1 to (B, 1, h, w) and (B, 2) logits, on the CPU."""

    def as_input(self, images: NDArray[np.float32]) -> Array:
        """Return the kind of array that `logits` takes."""
        import torch

        return torch.from_numpy(images)

    def predict(self, image: ImageLike, *, refine: bool = False, fused: bool = True) -> Prediction:
        """Find the camouflaged objects in a photo.

        Parameters
        ----------
        image
            A path, a PIL image, or an (H, W) or (H, W, 1 to 4) array of uint8, uint16 or floats.
        refine
            Pass the segmentation through `pgmcore.infer(prior=...)`, which follows the photo's edges.
        fused
            If False, the map is the segmentation stream's alone, not multiplied by the presence.
        """
        pixels = rgb_pixels(image)
        images = np.divide(square(pixels, self.config.size)[None], 255, dtype=np.float32)
        seg_logits, class_logits = self.logits(self.as_input(images))
        presence = presence_of(class_logits)
        if math.isnan(presence) or np.isnan(np.asarray(seg_logits)).any():
            raise ValueError("the model gives NaN, so its weights are damaged")
        found = _fused(seg_logits, class_logits if fused and not refine else CERTAIN_CLASS, pixels.shape[:2])
        if refine:
            found = _refined(pixels, found) * np.float32(presence if fused else 1)
        outline_level = presence / 2 if fused else 0.5
        present = presence >= self.config.threshold and bool(found.max() > outline_level)
        return Prediction(found, presence, present, outline_level)


def presence_of(class_logits: Array) -> float:
    """The softmax of (1, 2) class logits, rounded as in the map, so that no pixel exceeds it."""
    return float(_fused(CERTAIN_PIXEL, class_logits, (1, 1))[0, 0])


def _fused(seg_logits: Array, class_logits: Array, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """`anet.fuse` for one photo, without PyTorch."""
    found = np.empty(shape, np.float32)
    seg_logits, class_logits = (np.ascontiguousarray(part, np.float32) for part in (seg_logits, class_logits))
    kernels.fuse(seg_logits, class_logits, found[None, None], None, cpu_threads())
    return found


def _refined(pixels: NDArray[np.uint8], prior: NDArray[np.float32]) -> NDArray[np.float32]:
    if prior.max() <= 0.5:  # No object, so no outline to sharpen.
        return prior
    return np.asarray(infer(pixels, prior=prior).probability, np.float32)
