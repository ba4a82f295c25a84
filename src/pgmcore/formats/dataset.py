"""What every annotation reader produces, and what every mask writer is given."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from pgmcore.files.folder import ImageFolder

Corners = tuple[float, float, float, float]
Id = int | str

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
    skipped: bool = False
    # Fields of the input that pass through to COCO output.
    extra: dict[str, Any] | None = None


@dataclass(slots=True)
class Entry:
    """One photo and its boxes. Without a `problem`, `name` is a file inside the image folder."""

    name: str
    id: Id | None = None
    declared_size: tuple[int, int] | None = None
    boxes: list[Annotation] = field(default_factory=list)
    # Corners are fractions of the width and height.
    normalised: bool = False
    problem: str | None = None
    extra: dict[str, Any] | None = None


@dataclass
class Dataset:
    entries: list[Entry]
    # Class id -> its COCO category.
    categories: dict[Id, dict[str, Any]] = field(default_factory=dict)
    # The files that it was read from, which no output may replace.
    sources: list[Path] = field(default_factory=list)
    is_result_list: bool = False
    extra: dict[str, Any] = field(default_factory=dict)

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
    # The mask, as the writer's encoder gave it.
    shape: NotRequired[Any]


class PhotoResult(TypedDict):
    """What became of one photo. It is plain JSON, to be sent between machines and kept for resuming."""

    size: tuple[int, int] | None
    problem: str | None
    records: list[Record]
    # What the encoder made of all the masks together.
    whole: NotRequired[Any]


def locate(folder: ImageFolder, name: str) -> Entry:
    """Return the entry for a name from an annotation, with a problem if it is no photo in the folder."""
    try:
        return Entry(folder.find(name))
    except (OSError, ValueError) as error:
        return Entry(name, problem=str(error))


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
