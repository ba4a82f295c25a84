"""A cut-out as a picture: transparent or on a colour, at the photo's size or cropped to the object."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from pgmcore.files.atomic import StrPath
from pgmcore.files.pictures import encode_picture, encode_pixels, picture_format
from pgmcore.inputs.pixels import MAX_PIXELS, DeepWindow

Colour = str | Sequence[int]


@dataclass(frozen=True)
class Framing:
    """The margin is `pad_pixels`, plus `pad_share` of the object's longer side."""

    fill: tuple[int, int, int] | None = None
    crop: bool = False
    pad_pixels: int = 0
    pad_share: float = 0.0

    @classmethod
    def of(cls, fill: Colour | None, crop: bool, pad: int | str | None) -> "Framing":
        """Check what a user gave. A margin implies a crop."""
        colour = None if fill is None else _checked_colour(fill)
        if pad is None:
            return cls(colour, crop)
        match = re.fullmatch(r"([0-9]{1,6})(?:px)?|([0-9]{1,4}(?:\.[0-9]+)?) ?%", str(pad).strip())
        if not match:
            raise ValueError(f"pad must be whole pixels such as 20, or a percentage such as 5%, got {pad!r}")
        return cls(colour, True, int(match[1] or 0), float(match[2] or 0) / 100)

    def picture_format(self, path: StrPath, size: tuple[int, int] = (1, 1)) -> str:
        return picture_format(path, size, transparent=self.fill is None)

    def encode(
        self,
        cutout: NDArray[np.uint8],
        path: StrPath,
        icc_profile: bytes | None,
        deep: DeepWindow | None = None,
    ) -> bytes:
        """Return the content of a file named `path` that shows an (H, W, 4) cut-out.

        It has the values of `deep`, the source, if the format can hold them.
        """
        if self.fill and len(set(self.fill)) > 1 and _is_grey(icc_profile):
            icc_profile = None  # it would turn the fill grey too
        name = self.picture_format(path)
        if deep and (dtype := _deep_type(deep, name)) is not None:
            pixels = self._deep_pixels(cutout[..., 3], deep, dtype)
            return encode_pixels(pixels[..., ::3] if _is_grey(icc_profile) else pixels, name, icc_profile)
        picture = Image.fromarray(cutout)
        if self.crop:
            picture = self._cropped(picture)
        if self.fill is not None:
            backdrop = Image.new("RGB", picture.size, self.fill)
            backdrop.paste(picture, mask=picture)
            picture = backdrop
        return encode_picture(picture, self.picture_format(path, picture.size), icc_profile)

    def _deep_pixels(self, alpha: NDArray[np.uint8], deep: DeepWindow, dtype: np.dtype[Any]) -> NDArray[Any]:
        """The values may be measurements, so even those on the edge stay as they are."""
        x0, y0, x1, y1 = deep.window
        alpha, (height, width) = np.ascontiguousarray(alpha[y0:y1, x0:x1]), alpha.shape
        pixels: NDArray[Any] = np.zeros((height, width, 3 if self.fill else 4), dtype)
        window = pixels[y0:y1, x0:x1]
        colours = np.broadcast_to(deep.pixels, (*alpha.shape, 3))
        ground: Any = 0
        if self.fill:
            ground = _as_type(np.interp(self.fill, (0, 255), deep.levels.shown), dtype)
            pixels[...] = ground
        else:
            opacities = np.linspace(0, 1 if dtype.kind == "f" else min(np.iinfo(dtype).max, 65535), 256)
            window[..., 3] = _as_type(opacities, dtype)[alpha]
        shown = alpha > 0
        for channel in range(3):  # NumPy is slow along an axis of three
            np.copyto(window[..., channel], colours[..., channel], "unsafe", shown)
        if self.fill:
            edge = np.nonzero(shown & (alpha < 255))
            cover = alpha[edge][:, None] / np.float32(255)
            window[edge] = _as_type(cover * colours[edge] + (1 - cover) * ground, dtype)
        if not self.crop:
            return pixels
        box = Image.fromarray(alpha).getbbox()
        margin, size = self._margin_and_size(box)
        left, top, right, bottom = np.add(box or 0, (x0, y0, x0, y0))
        cropped = np.full((size[1], size[0], pixels.shape[2]), ground, dtype)
        cropped[margin : size[1] - margin, margin : size[0] - margin] = pixels[top:bottom, left:right]
        return cropped

    def _cropped(self, picture: Image.Image) -> Image.Image:
        box = picture.getbbox()
        margin, size = self._margin_and_size(box)
        cropped = Image.new("RGBA", size)
        cropped.paste(picture, (margin - box[0], margin - box[1]) if box else None)
        return cropped

    def _margin_and_size(self, box: tuple[int, int, int, int] | None) -> tuple[int, tuple[int, int]]:
        """The margin is the same on all sides, also where it reaches beyond the photo."""
        if box is None:
            raise ValueError("no object was found, so there is nothing to crop to")
        x0, y0, x1, y1 = box
        margin = self.pad_pixels + round(self.pad_share * max(x1 - x0, y1 - y0))
        size = (x1 - x0 + 2 * margin, y1 - y0 + 2 * margin)
        if size[0] * size[1] > MAX_PIXELS:
            raise ValueError(f"a margin of {margin:,} gives a picture of more than {MAX_PIXELS:,} pixels")
        return margin, size


def _is_grey(icc_profile: bytes | None) -> bool:
    return icc_profile is not None and icc_profile[16:20] == b"GRAY"


def _deep_type(deep: DeepWindow, name: str) -> np.dtype[Any] | None:
    """Return the type in which a format holds the source's values, unless bytes do or none does."""
    source = deep.levels.dtype
    if source == np.uint8:
        return None
    if name == "TIFF":
        return source if source.itemsize <= 8 else np.dtype(np.float64)
    are_bytes = source.itemsize != 2 and deep.levels.shown == (0, 255)
    return np.dtype(np.uint16) if name == "PNG" and deep.pixels.dtype == np.uint16 and not are_bytes else None


def _as_type(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind != "f":
        values = values.round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


def _checked_colour(colour: Colour) -> tuple[int, int, int]:
    text = colour.strip() if isinstance(colour, str) else ",".join(map(str, colour))
    if re.fullmatch("[0-9a-fA-F]{6}", text):  # an unquoted # starts a comment in a shell
        text = f"#{text}"
    try:
        red, green, blue = ImageColor.getrgb(f"rgb({text})" if text[:1].isdigit() else text)  # type: ignore[misc]
    except ValueError:
        red = green = blue = -1
    if not 0 <= min(red, green, blue) <= max(red, green, blue) <= 255:
        raise ValueError(f"fill must be a colour such as white, #f5f5f5 or 245,245,245, got {colour!r}")
    return red, green, blue
