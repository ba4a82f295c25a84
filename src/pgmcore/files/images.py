"""The one reader of photos and masks."""

import io
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from pgmcore.files import mask_values
from pgmcore.files.opening import ImageSource, UnusualTiffError, opened_image
from pgmcore.files.orientation import displayed_view, orientation_of, turned, turned_size

# Lower case: compare with `path.suffix.lower()`.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"}
    | {".avif", ".heic", ".heif", ".hif", ".jp2", ".pbm", ".pgm", ".ppm"}
)

# Pillow calls a JPEG that carries a second picture, as many phones' do, MPO.
_JPEG = ("JPEG", "MPO")
_TAGS = ExifTags.Base
_OTHER_BYTE = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}


@dataclass(frozen=True)
class Photo:
    """A decoded image.

    Attributes
    ----------
    pixels : (H, W, C) array of integers or floats
        Grey, grey and alpha, RGB or RGBA. It may be read-only.
    icc_profile : bytes or None
        The colour profile that describes `pixels`. No other metadata is kept.
    orientation : int
        The file's EXIF orientation, 1 to 8.
    """

    pixels: NDArray[Any]
    icc_profile: bytes | None = None
    orientation: int = 1

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]


def read_image(source: ImageSource | Image.Image, *, orient: bool = True, strided: bool = False) -> Photo:
    """Decode a photo.

    Parameters
    ----------
    source : path, bytes or PIL image
        The content decides the format, not the suffix. Of several frames, the first is read. A PIL image
        that was made from another, by `rotate` or `convert` say, is taken as it stands.
    orient : bool
        Turn the pixels as a viewer displays them. False gives them as stored.
    strided : bool
        Let the pixels be a view with any strides, which `infer` takes. That halves the time for a JPEG.

    Raises
    ------
    OSError
        The file is missing, damaged, truncated or no image.
    ValueError
        It has more than `pgmcore.inputs.pixels.MAX_PIXELS` pixels; nothing is decoded.
    ImportError
        It is HEIC, and the `heic` extra is not installed.
    """
    if isinstance(source, Image.Image):
        return _photo(source, orient)
    try:
        return _read_with_pillow(source, orient, strided)
    except UnusualTiffError:
        from pgmcore.files.tiff import read_tiff  # slow to import

        pixels, profile, tag = read_tiff(source)
        return Photo(displayed_view(pixels, tag if orient else 1), profile, tag)


def _read_with_pillow(source: ImageSource, orient: bool, strided: bool) -> Photo:
    with opened_image(source) as image:
        if strided and image.format in _JPEG and image.mode in ("RGB", "L"):
            return _decoded_in_place(image, orient)
        if image.format == "TIFF":
            _refuse_unusual_tiff(image)
        if image.format == "PNG" and _raw_mode(image.tile[0]) == "LA;16B":
            return _deep_grey_and_alpha(image, orient)
        deep = _has_16_bit_colour(image)
        photo = _photo(image, orient)
    if not deep:
        return photo
    # Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data with 16 levels.
    with opened_image(source) as image:
        _select_low_bytes(image)
        low = _photo(image, orient).pixels
    return Photo(photo.pixels.astype(np.uint16) << 8 | low, photo.icc_profile, photo.orientation)


def read_header(source: ImageSource, *, orient: bool = True) -> tuple[tuple[int, int], int]:
    """Return the size and orientation that `read_image` would give, from the header if possible."""
    try:
        with opened_image(source) as image:
            return turned_size(image, orient), orientation_of(image)
    except UnusualTiffError:
        photo = read_image(source, orient=orient)
        return photo.size, photo.orientation


def read_size(source: ImageSource, *, orient: bool = True) -> tuple[int, int]:
    return read_header(source, orient=orient)[0]


def read_mask(source: ImageSource) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Read a mask as two (H, W) boolean arrays: the object, and the pixels whose label is known.

    Black is background, and every class is object, be it a number, a shade of grey or a colour. VOC's void
    and the band of 128 between 0 and 255 are unknown, and never object. Soft edges are cut halfway.
    """
    with suppress(UnusualTiffError), opened_image(source) as image:
        if image.mode == "P":
            palette = np.reshape(image.getpalette() or [], (-1, 3))
            used = palette[np.flatnonzero(image.histogram()[: len(palette)])]
            # A grey picture may merely have been saved with a palette.
            if np.ptp(used, axis=1).any():
                return mask_values.from_palette(np.asarray(turned(image, True)[0]), palette)
        return mask_values.from_picture(_photo(image, True).pixels, lossy=image.format in _JPEG)
    return mask_values.from_picture(read_image(source).pixels, lossy=False)


def _photo(image: Image.Image, orient: bool) -> Photo:
    tags = getattr(image, "tag_v2", {})
    profile = image.info.get("icc_profile") or None
    image, orientation = turned(image, orient)
    if image.mode in ("CMYK", "LAB"):
        image, profile = _to_srgb(image, profile), None
    elif image.mode in ("1", "L", "La"):
        image = _as_mode(image, "LA" if image.has_transparency_data else "L")
    elif image.mode not in ("LA", "F") and not image.mode.startswith("I"):
        image = _as_mode(image, "RGBA" if image.has_transparency_data else "RGB")
    pixels = _as_array(image)
    if image.mode == "RGBA" and tags.get(_TAGS.SamplesPerPixel) == 4 and not tags.get(_TAGS.ExtraSamples):
        pixels = pixels[..., :3]  # infrared, say: the file does not call it opacity
    elif image.mode.startswith("I"):
        pixels = pixels.astype(_integer_type(pixels, tags), copy=False)
    return Photo(np.atleast_3d(pixels), profile, orientation)


def _integer_type(pixels: NDArray[Any], tags: Any) -> np.dtype[Any]:
    """Pillow holds most deep integers in 32 signed bits, whatever the file has."""
    bits = tags.get(_TAGS.BitsPerSample, (0,))[0]
    if bits in (16, 32):
        return np.dtype(f"{'i' if _is_signed(tags) else 'u'}{bits // 8}")
    return np.dtype(np.uint16 if pixels.min() >= 0 and pixels.max() <= 65535 else np.int32)


def _is_signed(tags: Any) -> bool:
    return bool(tags.get(_TAGS.SampleFormat, (1,))[0] == 2)


def _refuse_unusual_tiff(image: Any) -> None:
    tags = image.tag_v2
    bits = tags.get(_TAGS.BitsPerSample, (1,))[0]
    is_planar = tags.get(_TAGS.PlanarConfiguration) == 2 and tags.get(_TAGS.SamplesPerPixel, 1) > 1
    if (is_planar and bits > 8) or (bits == 8 and _is_signed(tags)):
        raise UnusualTiffError


def _deep_grey_and_alpha(image: Any, orient: bool) -> Photo:
    """Pillow would keep 8 bits of each. Read as RGBA, the four bytes come through."""
    image.tile = [tile._replace(args="RGBA") for tile in image.tile]
    photo = _photo(image, orient)
    return Photo(photo.pixels.view(">u2").astype(np.uint16), photo.icc_profile, photo.orientation)


def _decoded_in_place(image: Image.Image, orient: bool) -> Photo:
    """Give the decoder an array's memory, laid out as Pillow's own, so that nothing is left to copy."""
    layout = "RGBX" if image.mode == "RGB" else "L"
    memory = np.zeros((image.height, image.width, len(layout)), np.uint8)
    image.im = offered = Image.frombuffer(layout, image.size, memory, "raw", layout, 0, 1).im
    image.load()
    if image.im is not offered:  # Pillow does not promise to use it
        return _photo(image, orient)
    tag = orientation_of(image)
    pixels = displayed_view(memory[..., :3], tag if orient else 1)
    return Photo(pixels, image.info.get("icc_profile") or None, tag)


def _as_array(image: Image.Image) -> NDArray[Any]:
    """Large images go in strips: `np.asarray` copies twice, which takes as long as decoding a JPEG."""
    width, height = image.size
    if width * height < 1_000_000:
        return np.asarray(image)
    sample = np.asarray(image.crop((0, 0, 1, 1)))
    pixels = np.empty((height, width, *sample.shape[2:]), sample.dtype)
    rows = max(1, 65536 // width)
    for top in range(0, height, rows):
        pixels[top : top + rows] = image.crop((0, top, width, min(top + rows, height)))
    return pixels


def _as_mode(image: Image.Image, mode: str) -> Image.Image:
    return image if image.mode == mode else image.convert(mode)


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile is None or profile[16:20] != b"CMYK":
        return image.convert("RGB")
    from PIL import ImageCms

    srgb = ImageCms.createProfile("sRGB")
    converted = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
    assert converted is not None  # only an in-place conversion returns None
    return converted


def _raw_mode(tile: Any) -> str:
    return str(tile.args if isinstance(tile.args, str) else tile.args[0])


def _has_16_bit_colour(image: Any) -> bool:
    if image.format not in ("PNG", "TIFF") or image.mode not in ("RGB", "RGBA"):
        return False
    layout, _, depth = _raw_mode(image.tile[0]).partition(";")
    return layout in ("RGB", "RGBA", "RGBX") and depth in _OTHER_BYTE and "transparency" not in image.info


def _select_low_bytes(image: Any) -> None:
    """Declare the opposite byte order, so that the decoder keeps the byte that it otherwise drops."""
    layout, _, depth = _raw_mode(image.tile[0]).partition(";")
    mode = f"{layout};{_OTHER_BYTE[depth]}"
    image.tile = [
        tile._replace(args=mode if isinstance(tile.args, str) else (mode, *tile.args[1:]))
        for tile in image.tile
    ]
