"""From a photo to a camouflage map, whichever engine runs the network."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from anet.model.config import Config
from anet.model.devices import cpu_threads
from anet.model.preprocess import ImageLike, rgb_pixels, square
from pgmcore import infer
from pgmcore._core import kernels
from pgmcore.kernels.arrays import Array

# Logits whose probability is exactly 1.
CERTAIN_CLASS, CERTAIN_PIXEL = [[0, 100]], [[[[100]]]]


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
        Whether `presence` reaches the model's threshold.
    """

    map: NDArray[np.float32]
    presence: float
    present: bool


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
        found = _fused(seg_logits, class_logits if fused and not refine else CERTAIN_CLASS, pixels.shape[:2])
        if refine:
            found = _refined(pixels, found) * np.float32(presence if fused else 1)
        return Prediction(found, presence, presence >= self.config.threshold)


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
