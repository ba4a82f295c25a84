"""What `infer` returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcore import _core
from pgmcore.inputs.pixels import DeepWindow
from pgmcore.inputs.prompts import Box
from pgmcore.models import Model


def _probability_of_byte() -> NDArray[np.float32]:
    logits = np.arange(256).astype(np.int8)
    table = 1 / (1 + np.exp(-logits / _core.LOGIT_SCALE))
    return np.where(abs(logits) == _core.CERTAIN, logits > 0, table).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Result:
    """An object's mask, and more on request.

    The arrays are made when first read. The result holds its own copy of the pixels in `window`, so they
    stay right if the image is overwritten.

    Attributes
    ----------
    score : float
        The IoU that the mask can be expected to have, from 0 to 1.
    flags : frozenset of str
        What was unusual: "whole_image" (the box left no outside to learn from), "tiny_box" (under 8 pixels on
        a side), "flat_image" (all one colour), "filled_box" (no object was found, so the mask is the box),
        "empty" (the prompt rules out every pixel).
    window : (x0, y0, x1, y1)
        The part of the image that was looked at. The mask is False outside it.
    shape : (height, width)
        Of the image.
    """

    score: float
    flags: frozenset[str]
    window: Box
    shape: tuple[int, int]
    _logits: NDArray[np.int8] = field(repr=False)
    _colours: tuple[NDArray[np.uint8], ...] = field(repr=False)
    _opacity: NDArray[np.uint8] | None = field(repr=False)
    _threads: int = field(repr=False)
    _model: Model = field(repr=False)
    _deep: DeepWindow | None = field(repr=False, default=None)
    _icc_profile: bytes | None = field(repr=False, default=None)
    _made: dict[str, NDArray[Any]] = field(repr=False, default_factory=dict)

    @property
    def window_mask(self) -> NDArray[np.bool_]:
        """The part of `mask` within `window`, at no cost for the rest of the image."""
        return self._logits > 0

    @property
    def mask(self) -> NDArray[np.bool_]:
        """(H, W) bool: the object."""
        if "mask" not in self._made:
            mask, inside = self._blank(bool)
            np.greater(self._logits, 0, out=inside)
            self._made["mask"] = mask
        return self._made["mask"]

    @property
    def probability(self) -> NDArray[np.float32]:
        """(H, W) float32: the chance that each pixel is the object's. `mask` is where it exceeds one half."""
        if "probability" not in self._made:
            probability, inside = self._blank(np.float32)
            _core.look_up(_probability_of_byte(), self._logits.view(np.uint8), inside, self._threads)
            self._made["probability"] = probability
        return self._made["probability"]

    @property
    def alpha(self) -> NDArray[np.float32]:
        """(H, W) float32: the share of each pixel that the object covers. It is soft along the edge only."""
        if "alpha" not in self._made:
            alpha, inside = self._blank(np.float32)
            _core.look_up(np.linspace(0, 1, 256, dtype=np.float32), self._matte(), inside, self._threads)
            if self._opacity is not None:
                inside *= self._opacity / np.float32(255)
            self._made["alpha"] = alpha
        return self._made["alpha"]

    def cutout(self) -> NDArray[np.uint8]:
        """Return the object as (H, W, 4) straight RGBA, with no trace of the old background."""
        rgba, inside = self._blank(np.uint8, 4)
        colours = (self._deep and self._deep.shown_planes()) or self._colours
        _core.compose_cutout(colours, self._matte(), self._opacity, inside, self._threads)
        return rgba

    def _matte(self) -> NDArray[np.uint8]:
        if "matte" not in self._made:
            self._made["matte"] = _core.estimate_alpha(
                self._colours, self._logits, self._model.core, self._threads
            )
        return self._made["matte"]

    def _blank(self, dtype: type, *channels: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return zeros of the image's size, and their view of the window."""
        x0, y0, x1, y1 = self.window
        array: NDArray[Any] = np.zeros((*self.shape, *channels), dtype)
        return array, array[y0:y1, x0:x1]
