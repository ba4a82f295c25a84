"""The two halves of an output format: encoding, done by workers, and writing, done once at the end."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pgmcore.formats.dataset import Annotation, Dataset, Entry, PhotoResult
from pgmcore.formats.masks import MaskWindow, Size, StoredMask
from pgmcore.formats.polygons import DEFAULT_TOLERANCE

Finished = Iterable[tuple[Entry, PhotoResult]]


class Encoder(ABC):
    """Turns the masks of one photo into JSON values, one at a time, so that none has to be kept.

    `tolerance` is that of polygons, if the user gave one.
    """

    def __init__(self, size: Size, tolerance: float | None = None) -> None:
        self.size = size
        self.tolerance = DEFAULT_TOLERANCE if tolerance is None else tolerance
        self.tolerance_is_given = tolerance is not None

    @abstractmethod
    def add(self, index: int, box: Annotation, mask: MaskWindow) -> Any:
        """Encode the mask, which is not empty, of the photo's box number `index`."""

    def pass_through(self, box: Annotation, stored: StoredMask) -> tuple[Any, StoredMask] | None:
        """If the format can hold a stored mask as it is, return its value and what that draws."""
        return None

    def finish(self) -> Any:
        return None


class Writer(ABC):
    encoder: type[Encoder]
    # The id given to the first class, when the input names its classes without numbering them.
    first_class_id = 1
    # Whether all photos share one file, which a retry must then write again in full.
    is_one_file = False
    # Whether a pixel can belong to only one box.
    is_exclusive = False

    def __init__(self, output: Path) -> None:
        self.output = output

    def sibling(self, name: str) -> Path:
        """Return the place for a file that accompanies the output."""
        return self.output / name

    def reason_to_skip(self, box: Annotation) -> str | None:
        return None

    @abstractmethod
    def path_of(self, entry: Entry, box: Annotation | None) -> Path:
        """Return the file that holds a box's mask; with no box, the shortest name among the photo's files."""

    @abstractmethod
    def paths(self, dataset: Dataset) -> Iterator[Path]:
        """Yield every file that may be written, or raise ValueError if the data set cannot be."""

    @abstractmethod
    def write(self, dataset: Dataset, finished: Finished) -> None:
        """Write the files of these photos."""

    def describe(self, dataset: Dataset, finished: Finished) -> None:  # noqa: B027
        """Write the files that are about all the photos, after `write`."""


def only_failed(result: PhotoResult) -> bool:
    """Whether a file for the photo would say that it has no objects, when that is not known."""
    statuses = {record["status"] for record in result["records"]}
    return bool(result["problem"]) or ("failed" in statuses and "ok" not in statuses)
