"""The one reader of photos and masks."""

import io
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from pgmcore.files import mask_values
from pgmcore.files.atomic import StrPath
from pgmcore.files.opening import opened_image
from pgmcore.files.orientation import displayed_view, orientation_of, turned, turned_size

# Lower case: compare with `path.suffix.lower()`.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"}
    | {".avif", ".heic", ".heif", ".hif", ".jp2", ".pbm", ".pgm", ".ppm"}
)

# Pillow calls a JPEG that carries a second picture, as many phones' do, MPO.
_JPEG = ("JPEG", "MPO")
_OTHER_BYTE = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}


@dataclass(frozen=True)
class Photo:
    """A decoded image.

    Attributes
    ----------
    pixels : (H, W, C) uint8, uint16 or float32 array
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


def read_image(source: StrPath | Image.Image, *, orient: bool = True, strided: bool = False) -> Photo:
    """Decode a photo.

    Parameters
    ----------
    source : path or PIL image
        The content decides the format, not the suffix. Of several frames, the first is read.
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
    with opened_image(source) as image:
        if strided and image.format in _JPEG and image.mode in ("RGB", "L"):
            return _decoded_in_place(image, orient)
        deep = _has_16_bit_colour(image)
        photo = _photo(image, orient)
    if not deep:
        return photo
    # Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data with 16 levels.
    with opened_image(source) as image:
        _select_low_bytes(image)
        low = _photo(image, orient).pixels
    return Photo(photo.pixels.astype(np.uint16) << 8 | low, photo.icc_profile, photo.orientation)


def read_size(path: StrPath, *, orient: bool = True) -> tuple[int, int]:
    """Return the width and height that `read_image` would give, from the header where the format allows."""
    with opened_image(path) as image:
        return turned_size(image, orient)


def read_mask(path: StrPath) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Read a mask as two (H, W) boolean arrays: the object, and the pixels whose label is known.

    Zero is background. In a palette or class map (0/1, VOC, labelme) every other index is object, but 255
    beside class indices is VOC's void. In a grey mask 128 is the unknown band, if the only other values are
    0 and 255; softer masks are cut at half their range. Unknown pixels are never object.
    """
    with opened_image(path) as image:
        if image.mode == "P" and _is_class_palette(image):
            return mask_values.from_classes(np.asarray(turned(image, True)[0]))
        return mask_values.from_picture(_photo(image, True).pixels, lossy=image.format in _JPEG)


def _is_class_palette(image: Image.Image) -> bool:
    """False for a grey picture that was merely saved with a palette."""
    palette = np.reshape(image.getpalette() or [], (-1, 3))
    used = palette[np.flatnonzero(image.histogram()[: len(palette)])]
    return bool(np.ptp(used, axis=1).any())


def _photo(image: Image.Image, orient: bool) -> Photo:
    profile = image.info.get("icc_profile") or None
    image, orientation = turned(image, orient)
    if image.mode in ("CMYK", "LAB"):
        image, profile = _to_srgb(image, profile), None
    elif image.mode in ("1", "L", "La"):
        image = _as_mode(image, "LA" if image.has_transparency_data else "L")
    elif image.mode not in ("LA", "F") and not image.mode.startswith("I"):
        image = _as_mode(image, "RGBA" if image.has_transparency_data else "RGB")
    pixels = _as_array(image)
    if pixels.dtype.kind == "i" and (pixels.min() < 0 or pixels.max() > 65535):
        low, high = float(pixels.min()), float(pixels.max())
        pixels = ((pixels - low) / max(high - low, 1)).astype(np.float32)
    elif image.mode.startswith("I"):
        pixels = pixels.astype(np.uint16, copy=False)
    return Photo(np.atleast_3d(pixels), profile, orientation)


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
    if image.format == "TIFF":
        tags = image.tag_v2
        if tags.get(ExifTags.Base.PlanarConfiguration) == 2 and 16 in tags[ExifTags.Base.BitsPerSample]:
            raise OSError("16-bit colour in separate planes is not supported; save the TIFF interleaved")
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
