"""Opens image files with Pillow: only known formats, within our pixel limit, and with one kind of error."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

from PIL import Image, UnidentifiedImageError

from pgmcore.files.atomic import StrPath
from pgmcore.inputs.pixels import MAX_PIXELS

# A file, or its content.
ImageSource = StrPath | bytes

# Named, because Pillow would otherwise also run Ghostscript on PostScript. It imports all its plug-ins,
# which takes longer than decoding a small JPEG, only when a format after the first five is reached.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_being_read: ContextVar[ImageSource | None] = ContextVar("being_read", default=None)
_pillows_size_check = Image._decompression_bomb_check


def _check_size(size: tuple[int, int], **options: bool) -> None:
    """Pillow's limit is lower, and shared by the whole process. Ours replaces it only in our own reads."""
    source = _being_read.get()
    if source is None:
        _pillows_size_check(size, **options)
    else:
        check_pixel_count(source, *size)


Image._decompression_bomb_check = _check_size


class UnusualTiffError(OSError):
    """A TIFF whose samples Pillow has no mode for."""


class _TooLargeError(ValueError):
    pass


@contextmanager
def opened_file(source: ImageSource) -> Iterator[IO[bytes]]:
    """Open a file, and turn whatever a decoder raises in the block into an OSError naming it."""
    with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
        try:
            yield file
        except (_TooLargeError, MemoryError, ImportError):
            raise
        except Exception as error:
            kind = UnusualTiffError if isinstance(error, UnusualTiffError) else OSError
            raise kind(f"cannot read {_name_of(source)}: {error or type(error).__name__}") from error


@contextmanager
def opened_image(source: ImageSource) -> Iterator[Any]:
    reading = _being_read.set(source)
    try:
        with opened_file(source) as file, _identified(file, source) as image:
            yield image
    finally:
        _being_read.reset(reading)


def check_pixel_count(source: ImageSource, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        limit = f"more than the limit of {MAX_PIXELS:,} pixels"
        raise _TooLargeError(f"{_name_of(source)} is {width} x {height}, {limit}")


def _name_of(source: ImageSource) -> str:
    return "the image data" if isinstance(source, bytes) else os.fspath(source)


def _identified(file: IO[bytes], source: ImageSource) -> Any:
    head = file.read(16)
    try:
        return Image.open(file, formats=_formats_for(head, source))
    except UnidentifiedImageError:
        kind = UnusualTiffError if head.startswith(_TIFF_STARTS) else OSError
        raise kind("not an image in a supported format") from None


def _formats_for(head: bytes, source: ImageSource) -> tuple[str, ...]:
    if head[4:8] == b"ftyp" and head[8:12] in _HEIF_BRANDS:
        try:
            import pillow_heif
        except ImportError:
            advice = "which needs pgmcore's 'heic' extra (pillow-heif)"
            raise ImportError(f"{_name_of(source)} is HEIC, {advice}") from None
        pillow_heif.register_heif_opener()
        return ("HEIF", "AVIF")
    return _FORMATS
