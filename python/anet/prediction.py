"""From a photo to a camouflage map, whichever engine runs the network."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from anet.config import Config
from anet.fuse import fuse
from anet.preprocess import ImageLike, rgb_pixels, square

# Class logits whose presence is exactly 1.
CERTAIN = [[-50.0, 50.0]]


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
    def logits(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Map (B, 3, size, size) RGB in 0..1 to (B, 1, h, w) segmentation and (B, 2) class logits."""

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
        seg_logits, class_logits = self.logits(square(pixels, self.config.size)[None] / 255)
        presence = float(class_logits.softmax(1)[0, 1])
        alone = refine or not fused
        gate = class_logits.new_tensor(CERTAIN) if alone else class_logits
        with torch.no_grad():
            found = fuse(seg_logits, gate, size=(pixels.shape[0], pixels.shape[1]))[0, 0].cpu().numpy()
        if refine:
            found = _refined(pixels, found) * np.float32(presence if fused else 1)
        return Prediction(found, presence, presence >= self.config.threshold)


def _refined(pixels: NDArray[np.uint8], prior: NDArray[np.float32]) -> NDArray[np.float32]:
    import pgmcore

    if prior.max() <= 0.5:  # No object, so no outline to sharpen.
        return prior
    return np.asarray(pgmcore.infer(pixels, prior=prior).probability, np.float32)
