"""EXIF orientation: from the pixels as stored to the photo as a viewer displays it."""

import struct
from typing import Any

from numpy.typing import NDArray
from PIL import ExifTags, Image

_Turn = Image.Transpose
_TO_DISPLAYED = {
    2: _Turn.FLIP_LEFT_RIGHT,
    3: _Turn.ROTATE_180,
    4: _Turn.FLIP_TOP_BOTTOM,
    5: _Turn.TRANSPOSE,
    6: _Turn.ROTATE_270,
    7: _Turn.TRANSVERSE,
    8: _Turn.ROTATE_90,
}
_TO_STORED = _TO_DISPLAYED | {6: _Turn.ROTATE_90, 8: _Turn.ROTATE_270}


def orientation_of(image: Any) -> int:
    """Return the EXIF orientation of an opened file. Editing an image leaves the old tag in its `info`."""
    if image.format is None:
        return 1
    if image.format == "PNG":
        image.load()  # its EXIF may follow the pixels, whose errors must not pass for EXIF's
    try:
        tags = image.tag_v2 if image.format == "TIFF" else _exif_alone(image)
        tag = tags.get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, struct.error):  # viewers ignore damaged EXIF too
        return 1
    return int(tag) if tag in _TO_DISPLAYED else 1


def _exif_alone(image: Image.Image) -> Image.Exif:
    """Pillow falls back on a tag in the XMP, which editors leave behind and viewers ignore."""
    blank = Image.Image()
    blank.info = {key: image.info[key] for key in ("exif", "Raw profile type exif") if key in image.info}
    return blank.getexif()


def _turns_itself(image: Image.Image) -> bool:
    """Pillow's TIFF decoder applies the orientation, and forgets the tag once it has."""
    return image.format == "TIFF"


def turned(image: Image.Image, orient: bool) -> tuple[Image.Image, int]:
    """Return the image as displayed or as stored, and its EXIF orientation."""
    tag = orientation_of(image)
    from_xmp = image.getexif().get(ExifTags.Base.Orientation) if _turns_itself(image) and tag == 1 else None
    image.load()
    if from_xmp in _TO_STORED:
        image = image.transpose(_TO_STORED[from_xmp])
    if tag != 1 and orient != _turns_itself(image):
        image = image.transpose((_TO_DISPLAYED if orient else _TO_STORED)[tag])
    return image, tag


def turned_size(image: Any, orient: bool) -> tuple[int, int]:
    """Return the size that `turned` would give."""
    width, height = image.size
    if _turns_itself(image):
        width, height = image.tag_v2[ExifTags.Base.ImageWidth], image.tag_v2[ExifTags.Base.ImageLength]
    return (height, width) if orient and orientation_of(image) >= 5 else (width, height)


def displayed_view(stored: NDArray[Any], tag: int) -> NDArray[Any]:
    """Turn an array without copying it."""
    pixels = stored.swapaxes(0, 1) if tag >= 5 else stored
    return pixels[:: -1 if tag in (3, 4, 7, 8) else 1, :: -1 if tag in (2, 3, 6, 7) else 1]
