"""Masks that come with a data set, kept in the form that they came in and drawn on request."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

from pgmcore.files.images import read_image, read_mask
from pgmcore.formats.polygons import YOLO_VERTEX_OFFSET
from pgmcore.formats.rle import decode_rle, encode_rle, rle_size

Corners = tuple[float, float, float, float]
# Width and height.
Size = tuple[int, int]

# Drawing takes time for every pixel of an outline, even outside the photo.
_MAX_OUTLINE = 10_000_000


class MaskWindow(NamedTuple):
    """The part of a photo's mask outside which it is False."""

    pixels: NDArray[np.bool_]
    left: int
    top: int

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    @property
    def bounds(self) -> tuple[int, int, int, int] | None:
        """The tight box in the photo, with x1 and y1 exclusive."""
        columns, rows = (np.flatnonzero(self.pixels.any(axis)).tolist() for axis in (0, 1))
        if not rows:
            return None
        return (
            self.left + columns[0],
            self.top + rows[0],
            self.left + columns[-1] + 1,
            self.top + rows[-1] + 1,
        )

    @property
    def slices(self) -> tuple[slice, slice]:
        """Its place in an array of the photo's size."""
        height, width = self.pixels.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    def cropped(self) -> "MaskWindow":
        return self.within(self.bounds or (0, 0, 0, 0))

    def within(self, box: tuple[int, int, int, int]) -> "MaskWindow":
        """Return the mask in another window."""
        x0, y0, x1, y1 = box
        window = np.zeros((y1 - y0, x1 - x0), bool)
        target = window[max(self.top - y0, 0) :, max(self.left - x0, 0) :]
        source = self.pixels[max(y0 - self.top, 0) :, max(x0 - self.left, 0) :]
        height, width = map(min, target.shape, source.shape)
        target[:height, :width] = source[:height, :width]
        return MaskWindow(window, x0, y0)

    def full(self, size: Size) -> NDArray[np.bool_]:
        return self.within((0, 0, *size)).pixels

    def clipped(self, size: Size) -> "MaskWindow":
        """Return what lies inside a photo of that size."""
        x0, y0, x1, y1 = np.clip(self.bounds or (0, 0, 0, 0), 0, size * 2).tolist()
        return self.within((x0, y0, x1, y1))


class StoredMask(ABC):
    __slots__ = ()

    @abstractmethod
    def draw(self, size: Size) -> MaskWindow:
        """Return the pixels in a photo of that size. Raises ValueError or OSError if they are damaged."""

    def bounds(self) -> Corners | None:
        """Return the box round the mask, if that can be told without the photo."""
        return None


@dataclass(frozen=True, slots=True)
class Rle(StoredMask):
    segmentation: dict[str, Any]
    # It was read from COCO, and goes back as it is.
    verbatim: bool = False

    @classmethod
    def of(cls, window: MaskWindow, size: Size) -> Self:
        return cls(encode_rle(*window, *size))

    def draw(self, size: Size) -> MaskWindow:
        _check_size(rle_size(self.segmentation), size)
        return MaskWindow(*decode_rle(self.segmentation))

    def bounds(self) -> Corners | None:
        return MaskWindow(*decode_rle(self.segmentation)).bounds


@dataclass(frozen=True, slots=True)
class Polygons(StoredMask):
    """Each part is x, y, x, y, ... An array takes a quarter of a list's memory."""

    parts: tuple["array[Any]", ...]
    # YOLO's: in fractions of the photo's size, and drawn with their own line.
    normalised: bool = False

    @classmethod
    def of(cls, parts: Iterable[Any], *, normalised: bool = False) -> Self:
        """Raise ValueError unless each part is a list of pairs of numbers."""
        arrays = []
        for part in parts:
            try:
                # Whole numbers stay whole, to be written as they were read.
                arrays.append(array("q" if set(map(type, part)) == {int} else "d", part))
            except (TypeError, OverflowError):
                raise ValueError(f"a polygon must be a list of numbers, got {part!r:.60}") from None
            if len(part) % 2 or not sum(map(abs, part)) < 1e15:
                raise ValueError(f"a polygon must be finite pairs of x and y, got {part!r:.60}")
        return cls(tuple(arrays), normalised)

    def vertices(self, size: Size) -> list[NDArray[np.float64]]:
        """Return each part that can enclose something as (n, 2) pixel coordinates."""
        scale = np.array(size if self.normalised else (1, 1), np.float64)
        return [np.reshape(part, (-1, 2)) * scale for part in self.parts if len(part) >= 6]

    def is_traced(self, size: Size) -> bool:
        """Whether this is one of our own YOLO polygons, which lie half a pixel inside the mask's edge."""
        offsets = (part % 1 - YOLO_VERTEX_OFFSET for part in self.vertices(size))
        return self.normalised and all(abs(offset).max() < 0.02 for offset in offsets)

    def is_parallelogram(self) -> bool:
        """True of a box, upright or turned, that was saved as a polygon."""
        if len(self.parts) != 1 or len(self.parts[0]) not in (8, 10):
            return False
        corners = np.reshape(self.parts[0][:8], (4, 2))
        return bool(abs(corners[0] + corners[2] - corners[1] - corners[3]).max() <= 0.01 * np.ptp(corners))

    def draw(self, size: Size) -> MaskWindow:
        parts = self.vertices(size)
        if not parts:
            return MaskWindow(np.zeros((0, 0), bool), 0, 0)
        if sum(abs(np.diff(part, axis=0, prepend=0)).sum() for part in parts) > _MAX_OUTLINE:
            raise ValueError(f"the polygon's outline is longer than the limit of {_MAX_OUTLINE:,} pixels")
        if self.normalised:
            return _painted(parts[0], size)
        rle = coco_mask.merge(coco_mask.frPyObjects([part.ravel().tolist() for part in parts], *size[::-1]))
        return MaskWindow(*decode_rle({"size": size[::-1], "counts": rle["counts"].decode()}))

    def bounds(self) -> Corners | None:
        parts = [part for part in self.parts if len(part) >= 6]
        if not parts:
            return None
        x0, y0, x1, y1 = (float(end(end(p[axis::2]) for p in parts)) for end in (min, max) for axis in (0, 1))
        return x0, y0, x1, y1


@dataclass(frozen=True, slots=True)
class Patch(StoredMask):
    """A mask that covers only its own box, as CVAT and LabelMe store them."""

    rle: dict[str, Any]
    left: int
    top: int

    @classmethod
    def of(cls, pixels: NDArray[np.bool_], left: int, top: int) -> Self:
        return cls(encode_rle(pixels, 0, 0, *pixels.shape[::-1]), left, top)

    def draw(self, size: Size) -> MaskWindow:
        return self._window().clipped(size)

    def bounds(self) -> Corners | None:
        return self._window().bounds

    def _window(self) -> MaskWindow:
        pixels, left, top = decode_rle(self.rle)
        return MaskWindow(pixels, self.left + left, self.top + top)


@dataclass(frozen=True, slots=True)
class MaskFile(StoredMask):
    """One of our own PNG masks, or one label of a label map."""

    path: Path
    # When it was changed, so that work done on an older file is not resumed.
    changed: int
    label: int | None = None

    def draw(self, size: Size) -> MaskWindow:
        pixels = (
            read_mask(self.path)[0] if self.label is None else _labels(self.path, self.changed) == self.label
        )
        _check_size((pixels.shape[1], pixels.shape[0]), size)
        return MaskWindow(pixels, 0, 0).cropped()


@lru_cache(1)
def _labels(path: Path, changed: int) -> NDArray[Any]:
    return read_image(path).pixels[..., 0]


def _check_size(mask: Size, photo: Size) -> None:
    if mask != photo:
        raise ValueError("the stored mask is {} x {}, but the photo is {} x {}".format(*mask, *photo))


def _painted(vertices: NDArray[np.float64], size: Size) -> MaskWindow:
    """Draw as Ultralytics does: vertices cut down to whole pixels, and the line painted too."""
    pixels = vertices.astype(np.intp)
    left, top = pixels.min(axis=0).clip(0, size).tolist()
    right, bottom = (pixels.max(axis=0) + 1).clip(0, size).tolist()
    picture = Image.new("1", (right - left, bottom - top))
    ImageDraw.Draw(picture).polygon((pixels - (left, top)).ravel().tolist(), fill=1)
    return MaskWindow(np.asarray(picture.convert("L")) > 0, left, top)
