"""The two halves of an output format: encoding, done by workers, and writing, done once at the end."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcore.formats.dataset import Annotation, Dataset, Entry, PhotoResult

Finished = Iterable[tuple[Entry, PhotoResult]]


class Encoder(ABC):
    """Turns the masks of one photo into JSON values, one at a time, so that none has to be kept."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height

    @abstractmethod
    def add(self, index: int, box: Annotation, mask: NDArray[np.bool_], left: int, top: int) -> Any:
        """Encode the mask of the photo's box number `index`: a window with its corner at `left`, `top`."""

    def finish(self) -> Any:
        return None


class Writer(ABC):
    encoder: type[Encoder]
    # The id given to the first class, when the input names its classes without numbering them.
    first_class_id = 1
    # Whether all photos share one file, which a retry must then write again in full.
    is_one_file = False

    def __init__(self, output: Path) -> None:
        self.output = output

    def sibling(self, name: str) -> Path:
        """Return the place for a file that accompanies the output."""
        return self.output / name

    @abstractmethod
    def path_of(self, entry: Entry, box: Annotation | None) -> Path:
        """Return the file that holds a box's mask; with no box, the shortest name among the photo's files."""

    @abstractmethod
    def paths(self, dataset: Dataset) -> Iterator[Path]:
        """Yield every file that `write` may touch, or raise ValueError if the data set cannot be written."""

    @abstractmethod
    def write(self, dataset: Dataset, finished: Finished) -> None: ...
