"""Photos that have no masks, model-labelled by the shipped `best`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import pgmcore

Labels = NDArray[np.uint8]

LEAST_SCORE = 0.8
PHOTOS_PER_CATEGORY = 24
# As shares of the photo: the least box that is labelled, and the least that makes people its subject.
SMALLEST_BOX, SUBJECT_BOX = 0.005, 0.2


def people(copy: Path, as_subject: bool) -> Iterator[tuple[Path, Labels]]:
    """Cut the boxes of a YOLO set of people: in the photos whose subject they are, or else in the others."""
    for listed in sorted(copy.glob("labels/*/*.txt")):
        rows = np.loadtxt(listed, ndmin=2)[:, 1:]
        areas = rows[:, 2] * rows[:, 3]
        if (areas.max() >= SUBJECT_BOX) != as_subject:
            continue
        rows = rows[areas >= (areas.max() / 6 if as_subject else SMALLEST_BOX)]
        path = copy / "images" / listed.parent.name / f"{listed.stem}.jpg"
        image = np.asarray(Image.open(path).convert("RGB"))
        corners = np.hstack([rows[:, :2] - rows[:, 2:] / 2, rows[:, :2] + rows[:, 2:] / 2]).clip(0, 1)
        boxes = (corners * np.tile(image.shape[1::-1], 2)).round().astype(int)
        results = pgmcore.infer_objects(image, boxes, model="best")
        sure = [result for result in results if result.score >= LEAST_SCORE]
        # A subject must be whole, so one doubtful person rules the photo out.
        if sure and not (as_subject and len(sure) < len(results)):
            labels = np.zeros(image.shape[:2], np.uint8)
            for number, result in enumerate(sure, 1):
                labels[result.mask] = number
            yield path, labels


def main_objects(categories: Path) -> Iterator[tuple[Path, Labels]]:
    """Cut the main object of the first few photos in each folder."""
    for folder in sorted(categories.iterdir()):
        for path in sorted(folder.glob("*.jpg"))[:PHOTOS_PER_CATEGORY]:
            result = pgmcore.infer(path, model="best")
            if result.score >= LEAST_SCORE:
                yield path, result.mask.astype(np.uint8)
