"""What every annotation reader produces, and what every mask writer is given."""

import cmath
import math
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from pgmcore.files.folder import ImageFolder, without_suffix
from pgmcore.formats.masks import Corners as Corners
from pgmcore.formats.masks import Polygons, Size, StoredMask

Id = int | str
# Class id -> its COCO category.
Categories = dict[Id, dict[str, Any]]

FILTERED_OUT = "left out by the filters"
# An annotation file is parsed in memory. COCO's training set is a tenth of this.
MAX_FILE_BYTES = 4 << 30
# Sums and products of numbers below this stay finite.
_MAX_NUMBER = 1e100
_WHOLE_NUMBER = re.compile(r"(-?\d{1,100})(?:\.0+)?")


@dataclass(slots=True)
class Annotation:
    """One input box. A box that could not be read keeps its place, with a `problem` and no corners."""

    corners: Corners | None
    id: Id | None = None
    class_id: Id | None = None
    class_name: str | None = None
    confidence: float | None = None
    problem: str | None = None
    # Why the box is left out on purpose, if it is.
    skipped: str | None = None
    # Fields of the input that pass through to COCO output.
    extra: dict[str, Any] | None = None
    # The outline of a rotated box, in pixels. `corners` is then the upright box round it.
    turned: Polygons | None = None
    mask: StoredMask | None = None
    # What an earlier run said of the mask, or of why there is none.
    mask_score: float | None = None
    flags: tuple[str, ...] = ()
    failure: str | None = None
    # It was read from a row of one of our reports.
    was_reported: bool = False

    @property
    def is_crowd(self) -> bool:
        return as_id((self.extra or {}).get("iscrowd")) in (1, "True")

    def recall(self, status: object, message: object) -> None:
        """Note why an earlier run gave the box no mask, if so."""
        if status == "failed":
            self.failure = str(message or status)
        elif status == "skipped":
            self.skipped = str(message or FILTERED_OUT)

    def set_mask(self, mask: StoredMask) -> None:
        """Store a mask, whose own box stands in for a missing one."""
        self.mask = mask
        self.corners = self.corners or mask.bounds()

    def turn(self, degrees: float) -> None:
        """Rotate the box clockwise about its centre."""
        if self.corners is None or degrees % 180 == 0:
            return
        x0, y0, x1, y1 = self.corners
        if x1 <= x0 or y1 <= y0:
            raise ValueError("the rotated box is empty or inverted")
        centre = complex(x0 + x1, y0 + y1) / 2
        rotation = cmath.rect(1, math.radians(degrees))
        upright = complex(x0, y0), complex(x1, y0), complex(x1, y1), complex(x0, y1)
        points = [centre + (corner - centre) * rotation for corner in upright]
        self.turned = Polygons.of(
            [[round(value, 6) for point in points for value in (point.real, point.imag)]]
        )
        self.corners = self.turned.bounds()


@dataclass(slots=True)
class Entry:
    """One photo and its boxes. Without a `problem`, `name` is a file inside the image folder."""

    name: str
    id: Id | None = None
    declared_size: Size | None = None
    boxes: list[Annotation] = field(default_factory=list)
    # Corners are fractions of the width and height.
    normalised: bool = False
    problem: str | None = None
    extra: dict[str, Any] | None = None
    # Some of "train", "val" and "test".
    splits: tuple[str, ...] = ()

    def corners_of(self, box: Annotation, size: Size) -> Corners | None:
        """Return a box's corners in the pixels of a photo of that size."""
        if box.corners is None or not self.normalised:
            return box.corners
        # Rounded, or the error of six decimals would grow a whole-pixel box by one pixel.
        x0, y0, x1, y1 = (round(at * side, 2) + 0.0 for at, side in zip(box.corners, size * 2, strict=True))
        return x0, y0, x1, y1


@dataclass
class Dataset:
    entries: list[Entry]
    folder: ImageFolder
    categories: Categories = field(default_factory=dict)
    # The files that it was read from, which no output may replace.
    sources: list[Path] = field(default_factory=list)
    is_result_list: bool = False
    extra: dict[str, Any] = field(default_factory=dict)
    # Coordinates refer to the photos as displayed, not as stored.
    orient: bool = True
    # The output format that is closest to the input's.
    output_format: str = "coco"
    # It came with its photos, so a folder made from it should too.
    is_whole: bool = False
    # What the user should know about how it was read.
    notices: list[str] = field(default_factory=list)

    def boxes(self) -> Iterator[Annotation]:
        return (box for entry in self.entries for box in entry.boxes)


class Record(TypedDict):
    """What became of one box."""

    status: Literal["ok", "failed", "skipped"]
    corners: Corners | None
    message: NotRequired[str]
    score: NotRequired[float | None]
    flags: NotRequired[list[str]]
    area: NotRequired[int]
    # The mask's tight box.
    bounds: NotRequired[Corners | None]
    # The mask came with the input.
    kept: NotRequired[bool]
    # The mask, as the writer's encoder gave it.
    shape: NotRequired[Any]


class PhotoResult(TypedDict):
    """What became of one photo. It is plain JSON, to be sent between machines and kept for resuming."""

    size: tuple[int, int] | None
    problem: str | None
    records: list[Record]
    # What the encoder made of all the masks together.
    whole: NotRequired[Any]
    # It was turned as its EXIF says.
    turned: NotRequired[bool]


def locate(folder: ImageFolder, name: str) -> Entry:
    """Return the entry for a name from an annotation, with a problem if it is no photo in the folder."""
    try:
        return Entry(folder.find(name))
    except (OSError, ValueError) as error:
        return Entry(name, problem=str(error))


def locate_described(folder: ImageFolder, name: str, photo: str, field: str = "imagePath") -> Entry:
    """Return the entry for a file that describes one photo, and says that it is called `photo`."""
    namesake = locate(folder, without_suffix(name))
    if not photo:
        return namesake
    entry = locate(folder, posixpath.join(posixpath.dirname(name), photo.replace("\\", "/")))
    # Renaming photos together with their files leaves the name inside behind.
    if not namesake.problem and entry.name != namesake.name:
        if entry.problem:
            return namesake
        entry.problem = f"{name} is named after {namesake.name}, but its {field} is {photo}"
    return entry


class EntriesByName:
    """Gathers scattered boxes under one entry a photo, however its name is spelled."""

    def __init__(self, folder: ImageFolder) -> None:
        self._folder = folder
        self._entries: dict[str, Entry] = {}
        self.entries: list[Entry] = []

    def __getitem__(self, name: str) -> Entry:
        if name not in self._entries:
            entry = locate(self._folder, name)
            self._entries[name] = self._entries.setdefault(entry.name, entry)
            if self._entries[name] is entry:
                self.entries.append(entry)
        return self._entries[name]


def number(value: Any, name: str = "") -> float:
    """Return a finite number, written with a decimal point or comma, or raise ValueError."""
    try:
        result = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not abs(result) < _MAX_NUMBER or isinstance(value, bool):
        raise ValueError(f"expected a number{name and ' for '}{name}, got {value!r:.60}")
    return result


def as_id(value: Any) -> Id:
    """Return 7 for 7, 7.0 and "7", and the text of anything else."""
    text = str(value).strip()
    return int(match[1]) if (match := _WHOLE_NUMBER.fullmatch(text)) else text


def declared_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Return a photo's size, or None for the blanks and zeros that tools write when they do not know it."""
    size = round(number(width or 0, "width")), round(number(height or 0, "height"))
    return size if min(size) > 0 else None


def checked_size(path: Path) -> Path:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB; split it")
    return path


def read_text(path: Path) -> str:
    """Return the text with every kind of line end as "\\n"."""
    try:
        return checked_size(path).read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 (at byte {error.start}); save it as UTF-8") from None
