"""What `infer` returns."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcore import _core
from pgmcore.inputs.origin import Origin
from pgmcore.inputs.pixels import DeepWindow, decoded, to_rgb8
from pgmcore.inputs.prompts import Box, ImageLike, bounding_box
from pgmcore.models import Model

_NOTEBOOK_SIDE = 640
_UNKNOWN_GREY = 128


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
    _origin: Origin = field(repr=False, default_factory=Origin)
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
        _core.compose_cutout(self._shown_colours(), self._matte(), self._opacity, inside, self._threads)
        return rgba

    @property
    def bbox(self) -> Box | None:
        """The mask's tight box (x0, y0, x1, y1), with x1 and y1 exclusive, or None if the mask is empty."""
        box = bounding_box(self.window_mask)
        left, top = self.window[:2]
        return box and (left + box[0], top + box[1], left + box[2], top + box[3])

    def polygons(self, tolerance: float | None = None) -> list[NDArray[np.float64]]:
        """Return an (n, 2) array of x, y for each part of the mask, as `pgmcore masks` writes them for COCO.

        A hole is tied to its part's outline by a bridge of no width. `tolerance` is how many pixels the
        outline may be simplified by: 1.5 by default, and 0 for the exact mask.
        """
        from pgmcore.formats.polygons import DEFAULT_TOLERANCE, coco_polygons

        parts = coco_polygons(self.window_mask, DEFAULT_TOLERANCE if tolerance is None else tolerance)
        return [part + self.window[:2] for part in parts]

    def rle(self) -> dict[str, Any]:
        """Return the mask as COCO's compressed run-length encoding. Its "counts" are text, ready for JSON."""
        from pgmcore.formats.rle import encode_rle

        return encode_rle(self.window_mask, *self.window[:2], *self.shape[::-1])

    def overlay(self, image: "ImageLike | None" = None) -> NDArray[np.uint8]:
        """Return the (H, W, 3) photo with the object tinted and outlined.

        A result does not keep a large image alive. If that has been freed, or its file has changed, all
        outside `window` is grey, unless you pass the `image`.
        """
        from pgmcore.files.overlay import overlay

        pixels = self._origin.pixels() if image is None else decoded(image)[0]
        if pixels is None:
            colours = np.full((*self.shape, 3), _UNKNOWN_GREY, np.uint8)
        else:
            colours = to_rgb8(pixels, self._origin.value_range)
        if colours.shape[:2] != self.shape:
            raise ValueError(f"image must have the result's shape {self.shape}, got {colours.shape[:2]}")
        if image is None:  # The original may have been overwritten since.
            x0, y0, x1, y1 = self.window
            colours = colours.copy()
            colours[y0:y1, x0:x1] = np.dstack(self._shown_colours())
        return np.array(overlay(colours, self.mask))

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        fill: str | Sequence[int] | None = None,
        crop: bool = False,
        pad: int | str | None = None,
    ) -> None:
        """Write the cut-out as `pgmcore cut` does, with the source's colour profile and depth.

        Parameters
        ----------
        path
            Ends in .png, .webp or .tif, or with `fill` in .jpg. It may not be the image's own file.
        fill
            A background in place of transparency, such as "white", "#f5f5f5" or (245, 245, 245).
        crop
            Trim the picture to the object.
        pad
            Crop with this margin: pixels, or a share of the object's longer side such as "5%".
        """
        from pathlib import Path

        from pgmcore.files.atomic import check_outputs
        from pgmcore.files.cutouts import Framing
        from pgmcore.files.pictures import write_content

        if self._origin.path is not None:
            check_outputs([Path(path)], [Path(self._origin.path)])
        framing = Framing.of(fill, crop, pad)
        write_content(path, framing.encode(self.cutout(), path, self._icc_profile, self._deep))

    def _repr_png_(self) -> bytes:
        """The picture that a notebook shows."""
        from PIL import Image

        from pgmcore.files.pictures import encode_picture

        picture = Image.fromarray(self.overlay())
        picture.thumbnail((_NOTEBOOK_SIDE, _NOTEBOOK_SIDE))
        return encode_picture(picture, "PNG")

    def _coming_from(self, origin: Origin) -> "Result":
        return replace(self, _origin=origin.for_window(self._logits.size))

    def _shown_colours(self) -> tuple[NDArray[np.uint8], ...]:
        return (self._deep and self._deep.shown_planes()) or self._colours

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
