"""COCO's run-length encoding, to and from a window of the mask, so its cost ignores the photo's size."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcore.inputs.pixels import MAX_PIXELS

_COUNTS = re.compile("(?:[P-o]{0,6}[0-O])++")


def encode_rle(mask: NDArray[np.bool_], left: int, top: int, width: int, height: int) -> dict[str, Any]:
    """Return what `pycocotools.mask.encode` gives for the window placed in an empty image of that size."""
    # Sorting the few changes is faster than transposing the mask.
    changed = np.zeros((mask.shape[0] + 1, mask.shape[1]), bool)
    changed[:-1] = mask
    changed[1:] ^= mask
    rows, columns = np.divmod(np.flatnonzero(changed), mask.shape[1])
    changes = np.sort((columns + left) * height + rows + top)
    # A run that reaches the bottom of one column goes on at the top of the next.
    joined = np.flatnonzero(changes[1:] == changes[:-1])
    changes = np.delete(changes, np.concatenate([joined, joined + 1]))
    counts = np.diff(changes[changes < width * height], prepend=0, append=width * height)
    return {"size": [height, width], "counts": _as_text(counts)}


def decode_rle(segmentation: dict[str, Any]) -> tuple[NDArray[np.bool_], int, int]:
    """Return the smallest window that holds the mask, and its left and top. Counts are text or a list."""
    height, width = rle_size(segmentation)[::-1]
    counts = segmentation.get("counts")
    counts = _from_text(counts) if isinstance(counts, str) else _from_list(counts)
    if counts.min(initial=0) < 0 or counts.max(initial=0) > width * height or counts.sum() != width * height:
        raise ValueError(f"the RLE's counts do not add up to its size, {width} x {height}")
    changes = np.cumsum(counts)
    runs = changes[: len(changes) // 2 * 2].reshape(-1, 2)
    starts, ends = runs[runs[:, 1] > runs[:, 0]].T
    if not starts.size:
        return np.zeros((0, 0), bool), 0, 0
    left, right = starts[0] // height, (ends[-1] - 1) // height + 1
    top, bottom = (starts % height).min(), ((ends - 1) % height).max() + 1
    if (starts // height != (ends - 1) // height).any():
        top, bottom = 0, height
    firsts = (starts // height - left) * (bottom - top) + starts % height - top
    edges = np.stack([firsts, firsts + ends - starts], axis=1).ravel()
    lengths = np.diff(edges, prepend=0, append=(right - left) * (bottom - top))
    columns = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(right - left, bottom - top)
    return columns.T, int(left), int(top)


def rle_size(segmentation: dict[str, Any]) -> tuple[int, int]:
    """Return the width and height."""
    match segmentation.get("size"):
        case [int(height), int(width)] if min(height, width) > 0 and height * width <= MAX_PIXELS:
            return width, height
        case size:
            raise ValueError(f"the RLE's size must be [height, width], got {size!r:.60}")


def _from_list(counts: Any) -> NDArray[np.int64]:
    if not isinstance(counts, list) or not all(type(each) is int and abs(each) < 2**40 for each in counts):
        raise ValueError(f"the RLE's counts must be text or whole numbers, got {counts!r:.60}")
    return np.array(counts, np.int64)


def _from_text(text: str) -> NDArray[np.int64]:
    if not _COUNTS.fullmatch(text):
        raise ValueError(f"the RLE's counts are damaged: {text!r:.60}")
    groups = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - 48
    is_last = groups < 32
    firsts = np.flatnonzero(np.roll(is_last, 1))
    places = np.arange(len(groups)) - np.repeat(firsts, np.diff(firsts, append=len(groups)))
    digits = (groups & 31) - 32 * (is_last & (groups >= 16))
    counts = np.add.reduceat(digits << 5 * places, firsts)
    for parity in (1, 2):
        counts[parity::2] = np.cumsum(counts[parity::2])
    return counts


def _as_text(counts: NDArray[np.intp]) -> str:
    """Write each count, less the one two before it, in signed groups of five bits, lowest first."""
    values = counts.copy()
    values[3:] -= counts[1:-2]
    shifts = np.arange(0, 35, 5)
    shifted = values[:, None] >> shifts
    more = (shifted < -16) | (shifted > 15)
    used = np.ones_like(more)
    used[:, 1:] = more[:, :-1]
    return bytes(((shifted & 31) + 32 * more + 48)[used].astype(np.uint8)).decode("ascii")
