"""Accuracy over a folder of `images/`, `masks/` and `boxes.csv`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmcore.files.folder import ImageFolder, without_suffix
from pgmcore.files.images import read_image, read_mask
from pgmcore.formats.dataset import Corners
from pgmcore.formats.table import read_table
from pgmcore.inputs.prompts import Box, checked_box


class Case(NamedTuple):
    name: str
    image: NDArray[Any]
    box: Box
    truth: NDArray[np.bool_]
    known: NDArray[np.bool_]

    def error_and_iou(self, mask: NDArray[np.bool_]) -> tuple[float, float]:
        """Return the wrong pixels as a percentage of the box's area, and the IoU, over known pixels."""
        x0, y0, x1, y1 = self.box
        wrong, right = (
            np.count_nonzero((mask != self.truth) & self.known),
            np.count_nonzero(mask & self.truth),
        )
        return 100 * wrong / ((x1 - x0) * (y1 - y0)), right / (right + wrong) if wrong else 1.0


class LabelledPhoto(NamedTuple):
    name: str
    image: Path
    mask: Path
    boxes: list[Corners]

    def cases(self) -> Iterator[Case]:
        image, (truth, known) = read_image(self.image).pixels, read_mask(self.mask)
        if truth.shape != image.shape[:2]:
            raise ValueError(f"the mask of {self.name} has shape {truth.shape}, its photo {image.shape[:2]}")
        for box in self.boxes:
            try:
                corners = checked_box(box, image.shape)
            except ValueError as error:
                raise ValueError(f"{self.name}: {error}") from None
            yield Case(self.name, image, corners, truth, known)


def labelled_cases(folder: Path) -> Iterator[Case]:
    """Yield a case for each row of `boxes.csv`. A row that cannot be scored is an error, never left out."""
    for photo in labelled_photos(folder):
        yield from photo.cases()


def labelled_photos(folder: Path) -> list[LabelledPhoto]:
    images, masks = (ImageFolder(folder / name, follow_links=True) for name in ("images", "masks"))
    photos = []
    for entry in read_table(folder / "boxes.csv", images).entries:
        if entry.problem:
            raise ValueError(f"{folder / 'boxes.csv'}: {entry.problem}")
        if problems := [box.problem for box in entry.boxes if box.problem]:
            raise ValueError(problems[0])
        name = without_suffix(entry.name)
        try:
            mask = masks.root / masks.find(name)
        except FileNotFoundError:
            raise FileNotFoundError(f"{name} has no mask in {masks.root}") from None
        boxes = [box.corners for box in entry.boxes if box.corners]
        photos.append(LabelledPhoto(name, images.root / entry.name, mask, boxes))
    return photos
