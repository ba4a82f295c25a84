"""Photos that have no masks, model-labelled by the shipped `best`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

import pgmcore

Labels = NDArray[np.uint8]

LEAST_SCORE = 0.8
PHOTOS_PER_CATEGORY = 24
# As shares of the photo: the least box that is labelled, and the least that makes people its subject.
SMALLEST_BOX, SUBJECT_BOX = 0.005, 0.2
DETECTOR, LEAST_CONFIDENCE = "facebook/detr-resnet-50", 0.8


def _sure_objects(image: Labels, boxes: Iterable[Any]) -> Labels:
    """Number the boxes' masks from 1, and leave out the doubtful ones."""
    labels = np.zeros(image.shape[:2], np.uint8)
    results = pgmcore.infer_objects(image, boxes, model="best")
    for number, result in enumerate((result for result in results if result.score >= LEAST_SCORE), 1):
        labels[result.mask] = number
    return labels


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
        labels = _sure_objects(image, boxes)
        # A subject must be whole, so one doubtful person rules the photo out.
        if not as_subject or labels.max() == len(boxes):
            yield path, labels


def detected_things(photos: Iterable[Path]) -> Iterator[tuple[Path, Labels]]:
    """Cut all but the people among the objects that DETR finds."""
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    processor = AutoImageProcessor.from_pretrained(DETECTOR, size={"shortest_edge": 416, "longest_edge": 640})
    detector = AutoModelForObjectDetection.from_pretrained(DETECTOR).eval()
    detector.to(memory_format=torch.channels_last)
    for path in photos:
        image = np.array(Image.open(path).convert("RGB"))
        with torch.inference_mode():
            output = detector(processor(image, return_tensors="pt")["pixel_values"])
        (found,) = processor.post_process_object_detection(output, LEAST_CONFIDENCE, [image.shape[:2]])
        boxes = found["boxes"][found["labels"] != detector.config.label2id["person"]].numpy()
        is_large = (boxes[:, 2:] - boxes[:, :2]).prod(1) >= SMALLEST_BOX * image[..., 0].size
        yield path, _sure_objects(image, boxes[is_large])


def main_objects(categories: Path) -> Iterator[tuple[Path, Labels]]:
    """Cut the main object of the first few photos in each folder."""
    for folder in sorted(categories.iterdir()):
        for path in sorted(folder.glob("*.jpg"))[:PHOTOS_PER_CATEGORY]:
            result = pgmcore.infer(path, model="best")
            if result.score >= LEAST_SCORE:
                yield path, result.mask.astype(np.uint8)
