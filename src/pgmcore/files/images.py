"""The one reader of photos and masks."""

import io
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from pgmcore.files.atomic import StrPath
from pgmcore.pixels import MAX_PIXELS

# Lower case: compare with `path.suffix.lower()`.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"}
    | {".avif", ".heic", ".heif", ".hif", ".jp2", ".pbm", ".pgm", ".ppm"}
)

# Named, because Pillow would otherwise also run Ghostscript on PostScript.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")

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


def read_image(source: StrPath | Image.Image, *, orient: bool = True) -> Photo:
    """Decode a photo.

    Parameters
    ----------
    source : path or PIL image
        The content decides the format, not the suffix. Of several frames, the first is read.
    orient : bool
        Turn the pixels as a viewer displays them. False gives them as stored.

    Raises
    ------
    OSError
        The file is missing, damaged, truncated or no image.
    ValueError
        It has more than `pgmcore.pixels.MAX_PIXELS` pixels; nothing is decoded.
    ImportError
        It is HEIC, and the `heic` extra is not installed.
    """
    if isinstance(source, Image.Image):
        return _photo(source, orient)
    with _opened(source) as image:
        deep = _has_16_bit_colour(image)
        photo = _photo(image, orient)
    if not deep:
        return photo
    # Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data with 16 levels.
    with _opened(source) as image:
        _select_low_bytes(image)
        low = _photo(image, orient).pixels
    return Photo(photo.pixels.astype(np.uint16) << 8 | low, photo.icc_profile, photo.orientation)


def read_size(path: StrPath, *, orient: bool = True) -> tuple[int, int]:
    """Return the width and height that `read_image` would give, from the header where the format allows."""
    with _opened(path) as image:
        on_its_side = _orientation(image) >= 5
        width, height = image.size
        return (height, width) if on_its_side and orient != _turns_itself(image) else (width, height)


def read_mask(path: StrPath) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Read a mask as two (H, W) boolean arrays: the object, and the pixels whose label is known.

    Zero is background. In a palette or class map (0/1, VOC, labelme) every other index is object, but 255
    beside class indices is VOC's void. In a grey mask 128 is the unknown band, if the only other values are
    0 and 255; softer masks are cut at half their range. Unknown pixels are never object.
    """
    with _opened(path) as image:
        indexed = image.mode == "P" and _is_class_palette(image)
        lossy = image.format == "JPEG"
        values = np.asarray(_turned(image, True)[0]) if indexed else _mask_values(_photo(image, True).pixels)
    known = np.ones(values.shape, bool)
    if indexed:
        return (values > 0) & (values != 255), values != 255
    if values.dtype != np.uint8:
        soft = values.dtype.kind == "f" or values.max() == 65535
        return values > (values.max() / 2 if soft else 0), known
    counts = np.array(Image.fromarray(values).histogram())
    levels = np.flatnonzero(counts[1:255]) + 1
    if counts[255] and not lossy and levels.size:
        if levels.tolist() == [128]:
            return values == 255, values != 128
        if levels.max() < 100 and counts[levels].sum() > counts[255] / 20:
            return (values > 0) & (values != 255), values != 255
    soft = bool(counts[255]) or (levels.size > 0 and levels.max() > 200) or (lossy and levels.size > 2)
    return values > (values.max() // 2 if soft else 0), known


def _is_class_palette(image: Image.Image) -> bool:
    """False for a grey picture that was merely saved with a palette."""
    palette = np.reshape(image.getpalette() or [], (-1, 3))
    used = palette[np.flatnonzero(image.histogram()[: len(palette)])]
    return bool(np.ptp(used, axis=1).any())


def _mask_values(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
        if alpha.min() != alpha.max():
            return alpha
    if pixels.shape[2] == 1:
        return pixels[..., 0]
    brightest: NDArray[Any] = np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
    return brightest


class _LiftedLimit:
    """Lifts Pillow's own, lower and process-wide, pixel limit only while one of our reads is running."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0
        self._limit: int | None = None

    def __enter__(self) -> None:
        with self._lock:
            if self._readers == 0:
                self._limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
            self._readers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._readers -= 1
            if self._readers == 0:
                Image.MAX_IMAGE_PIXELS = self._limit


_lifted_limit = _LiftedLimit()


class _TooLargeError(ValueError):
    pass


@contextmanager
def _opened(path: StrPath) -> Iterator[Any]:
    """Open an image, and turn whatever a decoder raises in the block into an OSError naming the file."""
    with Path(path).open("rb") as file, _lifted_limit:
        formats = _formats_for(file, path)
        try:
            with Image.open(file, formats=formats) as image:
                if image.width * image.height > MAX_PIXELS:
                    size = f"{image.width} x {image.height}"
                    raise _TooLargeError(f"{path} is {size}, more than the limit of {MAX_PIXELS:,} pixels")
                yield image
        except UnidentifiedImageError:
            raise OSError(f"cannot read {path}: not an image in a supported format") from None
        except (_TooLargeError, MemoryError):
            raise
        except Exception as error:
            raise OSError(f"cannot read {path}: {error or type(error).__name__}") from error


def _formats_for(file: IO[bytes], path: StrPath) -> tuple[str, ...]:
    head = file.read(12)
    if head[4:8] == b"ftyp" and head[8:] in _HEIF_BRANDS:
        try:
            import pillow_heif
        except ImportError:
            raise ImportError(f"{path} is HEIC, which needs pgmcore's 'heic' extra (pillow-heif)") from None
        pillow_heif.register_heif_opener()
        return ("HEIF", "AVIF")
    # Importing all of Pillow's plug-ins takes longer than decoding a small JPEG.
    Image.preinit()
    if head[:4] == b"RIFF" or head[4:8] in (b"ftyp", b"jP  ") or head[:2] in (b"II", b"MM", b"\xff\x4f"):
        Image.init()
    return tuple(name for name in _FORMATS if name in Image.OPEN)


def _orientation(image: Image.Image) -> int:
    if image.format == "PNG":
        image.load()  # its EXIF may follow the pixels, whose errors must not pass for EXIF's
    try:
        tag = image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, struct.error):  # viewers ignore damaged EXIF too
        return 1
    return int(tag) if tag in _TO_DISPLAYED else 1


def _turns_itself(image: Image.Image) -> bool:
    """Pillow's TIFF decoder applies the orientation, and forgets the tag once it has."""
    return image.format == "TIFF"


def _turned(image: Image.Image, orient: bool) -> tuple[Image.Image, int]:
    """Return the image as displayed or as stored, and its EXIF orientation."""
    tag = _orientation(image)
    image.load()
    if tag != 1 and orient != _turns_itself(image):
        image = image.transpose((_TO_DISPLAYED if orient else _TO_STORED)[tag])
    return image, tag


def _photo(image: Image.Image, orient: bool) -> Photo:
    profile = image.info.get("icc_profile") or None
    image, orientation = _turned(image, orient)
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
