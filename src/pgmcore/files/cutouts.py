"""A cut-out as a picture: transparent or on a colour, at the photo's size or cropped to the object."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from pgmcore.files.atomic import StrPath
from pgmcore.files.pictures import encode_picture, picture_format
from pgmcore.inputs.pixels import MAX_PIXELS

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

    def encode(self, cutout: NDArray[np.uint8], path: StrPath, icc_profile: bytes | None) -> bytes:
        """Return the content of a file named `path` that shows an (H, W, 4) cut-out."""
        picture = Image.fromarray(cutout)
        if self.crop:
            picture = self._cropped(picture)
        if self.fill is not None:
            backdrop = Image.new("RGB", picture.size, self.fill)
            backdrop.paste(picture, mask=picture)
            picture = backdrop
            if len(set(self.fill)) > 1 and icc_profile and icc_profile[16:20] == b"GRAY":
                icc_profile = None  # it would turn the fill grey too
        return encode_picture(picture, self.picture_format(path, picture.size), icc_profile)

    def _cropped(self, picture: Image.Image) -> Image.Image:
        """The margin is the same on all sides, also where it reaches beyond the photo."""
        box = picture.getbbox()
        if box is None:
            raise ValueError("no object was found, so there is nothing to crop to")
        x0, y0, x1, y1 = box
        margin = self.pad_pixels + round(self.pad_share * max(x1 - x0, y1 - y0))
        size = (x1 - x0 + 2 * margin, y1 - y0 + 2 * margin)
        if size[0] * size[1] > MAX_PIXELS:
            raise ValueError(f"a margin of {margin:,} gives a picture of more than {MAX_PIXELS:,} pixels")
        cropped = Image.new("RGBA", size)
        cropped.paste(picture, (margin - x0, margin - y0))
        return cropped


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
