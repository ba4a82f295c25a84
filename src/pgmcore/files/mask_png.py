"""Grey PNG from a window of a picture that is 0 elsewhere. Rows outside the window cost next to nothing.

Pillow tries several filters on every row, which takes 70 ms for each mask of a 12-megapixel photo.
"""

import struct
import zlib
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_ZLIB_HEADER, _FINAL_BLOCK = b"\x78\x01", b"\x03\x00"
_FILTER_UP = 2
# By the number of channels.
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
_ADLER_MODULUS = 65521


def encode_mask_png(window: NDArray[Any], left: int, top: int, width: int, height: int) -> bytes:
    """Return the file for a uint8 or uint16 window placed in an empty picture of that size."""
    depth, row_size = window.itemsize, 1 + width * window.itemsize
    rows = _filtered_rows(window, left, width)
    # An empty, unfiltered row is all zeros.
    above, below = top * row_size, (height - top - len(window)) * row_size
    checksum = _adler_after_zeros(zlib.adler32(rows.data, _adler_after_zeros(1, above)), below)
    blocks = _deflated_zeros(above) + _deflated(rows.data) + _deflated_zeros(below)
    return (
        _SIGNATURE
        + _chunk(b"IHDR", struct.pack(">IIB4x", width, height, 8 * depth))
        + _chunk(b"IDAT", _ZLIB_HEADER + blocks + _FINAL_BLOCK + struct.pack(">I", checksum))
        + _chunk(b"IEND", b"")
    )


def encode_deep_png(pixels: NDArray[np.uint16], icc_profile: bytes | None) -> bytes:
    """Return the file for (H, W, 1 to 4) pixels. Pillow writes 16 bits only as plain grey."""
    height, width, channels = pixels.shape
    rows = _filtered_rows(pixels.reshape(height, -1), 0, width * channels)
    return (
        _SIGNATURE
        + _chunk(b"IHDR", struct.pack(">IIBB3x", width, height, 16, _COLOUR_TYPES[channels]))
        + (_chunk(b"iCCP", b"ICC Profile\0\0" + zlib.compress(icc_profile)) if icc_profile else b"")
        + _chunk(b"IDAT", zlib.compress(rows.data, 1))
        + _chunk(b"IEND", b"")
    )


def _filtered_rows(samples: NDArray[Any], left: int, width: int) -> NDArray[np.uint8]:
    """Each row is its filter's number, then its difference from the row above."""
    depth = samples.itemsize
    values = np.ascontiguousarray(samples, f">u{depth}").view(np.uint8)
    rows = np.zeros((len(samples), 1 + width * depth), np.uint8)
    rows[:, 0] = _FILTER_UP
    inside = rows[:, 1 + left * depth :][:, : values.shape[1]]
    inside[:1] = values[:1]
    np.subtract(values[1:], values[:-1], out=inside[1:])
    return rows


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def _deflated(data: bytes | memoryview) -> bytes:
    """Return blocks that end on a whole byte and refer to nothing before them, and so can be joined."""
    deflater = zlib.compressobj(1, wbits=-15, strategy=zlib.Z_RLE)
    return deflater.compress(data) + deflater.flush(zlib.Z_SYNC_FLUSH)


def _deflated_zeros(count: int) -> bytes:
    large, rest = divmod(count, 1 << 18)
    small, rest = divmod(rest, 1 << 14)
    return _zero_block(1 << 18) * large + _zero_block(1 << 14) * small + _deflated(bytes(rest))


@cache
def _zero_block(size: int) -> bytes:
    return _deflated(bytes(size))


def _adler_after_zeros(checksum: int, count: int) -> int:
    """A zero leaves the sum of the bytes as it is, and adds it once to the sum of those sums."""
    sums, total = divmod(checksum, 1 << 16)
    return (sums + count * total) % _ADLER_MODULUS << 16 | total
