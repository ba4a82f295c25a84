"""From a photo to a camouflage map, whichever engine runs the network."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from anet.model.config import Config
from anet.model.devices import cpu_threads
from anet.model.looks import Floats, Look, look_closer
from anet.model.objects import FoundObject, find_objects
from anet.model.preprocess import ImageLike, rgb_pixels, square
from pgmcore import infer
from pgmcore._core import kernels
from pgmcore.inputs.prompts import Box
from pgmcore.kernels.arrays import Array

# Logits whose probability is exactly 1.
CERTAIN_CLASS, CERTAIN_PIXEL = [[0, 100]], [[100]]
# A frame is large from this many times the network's size, on its longer side.
LARGE_FRAME = 2


def status_from(presence: float, objectness: float, has_outline: bool, threshold: float) -> str:
    """`objectness` is zero for a model that knows no plain objects."""
    if has_outline and presence >= threshold:
        return "present"
    return "visible" if has_outline and objectness >= 0.5 else "empty"


@dataclass(frozen=True)
class Prediction:
    """What a model sees in one photo.

    Attributes
    ----------
    map
        (H, W) float32: each pixel's probability of lying on a camouflaged object. Never stretched.
    presence
        The probability that the photo holds a camouflaged object. No pixel of `map` exceeds it.
    status
        "present" for a camouflaged object, "visible" for a plain animal, person or object, or "empty".
    objectness
        The probability that the photo holds any object. None from a model of two outcomes.
    """

    map: NDArray[np.float32]
    presence: float
    status: str
    objectness: float | None = None
    # The map's value where the segmentation stream is certain.
    _ceiling: float = field(default=1, repr=False)

    @property
    def present(self) -> bool:
        """Whether `presence` reaches the model's threshold, and the map holds an object."""
        return self.status == "present"

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        """(H, W): the pixels of the objects, camouflaged or visible. All False if the photo is empty."""
        return np.zeros(self.map.shape, bool) if self.status == "empty" else self.segmentation()

    @cached_property
    def objects(self) -> list[FoundObject]:
        """The separate objects, largest first. There are some unless the photo is empty."""
        return self.objects_in(self.mask)

    def segmentation(self) -> NDArray[np.bool_]:
        """Return where the segmentation stream would put an object, whatever the status."""
        return self.map > self._ceiling / 2

    def objects_in(self, mask: NDArray[np.bool_]) -> list[FoundObject]:
        if self.objectness is None:
            return find_objects(self.map, mask)
        return find_objects(self.map, mask, self.objectness / self._ceiling)


class Predictor(ABC):
    config: Config

    @abstractmethod
    def logits(self, images: Array) -> tuple[Array, Array]:
        """Map (B, 3, size, size) RGB in 0..1 to (B, 1, h, w) and (B, outcomes) logits, on the CPU."""

    def as_input(self, images: NDArray[np.float32]) -> Array:
        """Return the kind of array that `logits` takes."""
        import torch

        return torch.from_numpy(images)

    def predict(
        self, image: ImageLike, *, refine: bool = False, fused: bool = True, second_look: bool | None = None
    ) -> Prediction:
        """Find the camouflaged objects in a photo.

        Parameters
        ----------
        image
            A path, a PIL image, or an (H, W) or (H, W, 1 to 4) array of uint8, uint16 or floats.
        refine
            Pass the segmentation through `pgmcore.infer(prior=...)`, which follows the photo's edges.
        fused
            If False, the map is the segmentation stream's alone, not multiplied by the presence.
        second_look
            Run the network again on each small object. By default, the shipped model does so in large frames.
        """
        pixels = rgb_pixels(image)
        height, width = pixels.shape[:2]
        looks = [self._look(pixels, (0, 0, width, height))]
        if second_look is None:
            second_look = self.config.second_look and max(height, width) >= LARGE_FRAME * self.config.size
        if second_look:
            looks = look_closer(looks[0], partial(self._look, pixels))
        verdict = looks[0]
        presence = _probability(verdict.presence_logits)
        objectness = _probability([[0, verdict.object_logit]]) if self.config.outcomes == 3 else None
        found = _joined(looks, verdict.presence_logits if fused and not refine else CERTAIN_CLASS)
        ceiling = presence if fused else 1
        if refine:
            found = _refined(pixels, found) * np.float32(ceiling)
        status = status_from(presence, objectness or 0, found.max() > ceiling / 2, self.config.threshold)
        return Prediction(found, presence, status, objectness, ceiling)

    def _look(self, pixels: NDArray[np.uint8], window: Box) -> Look:
        x0, y0, x1, y1 = window
        images = np.divide(square(pixels[y0:y1, x0:x1], self.config.size)[None], 255, dtype=np.float32)
        seg_logits, class_logits = (
            np.asarray(part, np.float32) for part in self.logits(self.as_input(images))
        )
        if np.isnan(seg_logits).any() or not np.isfinite(class_logits).all():
            raise ValueError("the model gives NaN, so its weights are damaged")
        return Look(window, seg_logits[0, 0], class_logits[0])


def _probability(two_logits: Array) -> float:
    """Their softmax, rounded as in the map, so that no pixel exceeds the presence."""
    return float(_fused(CERTAIN_PIXEL, two_logits, (0, 0, 1, 1))[0, 0])


def _fused(seg_logits: Array, two_logits: Array, window: Box) -> Floats:
    """`anet.fuse` for one window, without PyTorch."""
    found = np.empty((window[3] - window[1], window[2] - window[0]), np.float32)
    seg_logits, two_logits = (np.ascontiguousarray(part, np.float32) for part in (seg_logits, two_logits))
    kernels.fuse(seg_logits[None, None], two_logits, found[None, None], None, cpu_threads())
    return found


def _joined(looks: list[Look], two_logits: Array) -> Floats:
    """The highest of the looks' maps. The largest window is the whole photo."""
    whole, *parts = sorted(
        looks, key=lambda look: look.window[0] - look.window[2] + look.window[1] - look.window[3]
    )
    found = _fused(whole.seg_logits, two_logits, whole.window)
    for (x0, y0, x1, y1), seg_logits, _ in parts:
        place = found[y0:y1, x0:x1]
        np.maximum(place, _fused(seg_logits, two_logits, (x0, y0, x1, y1)), out=place)
    return found


def _refined(pixels: NDArray[np.uint8], prior: NDArray[np.float32]) -> NDArray[np.float32]:
    if prior.max() <= 0.5:  # No object, so no outline to sharpen.
        return prior
    return np.asarray(infer(pixels, prior=prior).probability, np.float32)
