"""Opens image files with Pillow: only known formats, within our pixel limit, and with one kind of error."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from PIL import Image, UnidentifiedImageError

from pgmcore.files.atomic import StrPath
from pgmcore.inputs.pixels import MAX_PIXELS

# Named, because Pillow would otherwise also run Ghostscript on PostScript. It imports all its plug-ins,
# which takes longer than decoding a small JPEG, only when it reaches a format after the first five.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")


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
def opened_image(path: StrPath) -> Iterator[Any]:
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
    Image.preinit()
    return _FORMATS
