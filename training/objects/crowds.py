"""Photos of objects that touch and hide each other, with a label map each."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from pycocotools import mask as coco_mask

from pgmcore.files.images import read_image, read_mask
from pgmcore.inputs.pixels import to_rgb8

from ..cutout.data import Array, Photo, blend, tight_box

LONGEST_SIDE = 640


class Crowd(NamedTuple):
    name: str
    image: Array
    labels: Array  # 0, then one number for each object

    @property
    def held_out(self) -> bool:
        return zlib.crc32(self.name.encode()) % 5 == 0


def _crowd(name: str, photo: Path, masks: list[Array]) -> Crowd:
    """Where masks overlap, the smaller object is taken to be in front."""
    labels = np.zeros(masks[0].shape, np.uint16)
    for number, mask in enumerate(sorted(masks, key=np.count_nonzero, reverse=True), 1):
        labels[mask > 0] = number
    scale = min(1, LONGEST_SIDE / max(labels.shape))
    image = cv2.resize(
        to_rgb8(read_image(photo).pixels), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
    )
    return Crowd(name, image, cv2.resize(labels, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT))


def coco_crowds(annotations: Path, photos: dict[str, Path]) -> Iterator[Crowd]:
    """Yield those of `photos`, which are keyed by stem, that have two or more polygon masks in a COCO file."""
    dataset = json.loads(annotations.read_text())
    polygons = defaultdict(list)
    for annotation in dataset["annotations"]:
        if annotation["segmentation"] and not annotation["iscrowd"]:
            polygons[annotation["image_id"]].append(annotation["segmentation"])
    for image in dataset["images"]:
        stem = Path(image["file_name"]).stem
        if stem in photos and len(polygons[image["id"]]) > 1:
            size = image["height"], image["width"]
            parts = (coco_mask.frPyObjects(polygon, *size) for polygon in polygons[image["id"]])
            yield _crowd(stem, photos[stem], [coco_mask.decode(coco_mask.merge(part)) for part in parts])


def nucleus_crowds(folder: Path, left_out: set[str]) -> Iterator[Crowd]:
    """Yield the slides with a few dozen nuclei at most, which keeps them from outnumbering all else."""
    for slide in sorted(folder.iterdir()):
        masks = sorted(slide.glob("masks/*.png"))
        if f"nucleus-{slide.name[:8]}" not in left_out and 12 <= len(masks) <= 30:
            yield _crowd(slide.name, next(slide.glob("images/*.png")), [read_mask(path)[0] for path in masks])


def pile(name: str, objects: list[Photo], rng: Generator) -> Crowd:
    """Paste traced objects over each other: turned at random as in a heap, or upright as in a queue."""
    height, width = 400, 520
    ground = objects[rng.integers(len(objects))].image
    image = cv2.resize(ground[: len(ground) // 5], (width, height))
    labels = np.zeros((height, width), np.uint16)
    upright, spread = rng.random() < 0.4, rng.uniform(0.12, 0.3)
    for number in range(1, rng.integers(3, 10)):
        photo = objects[rng.integers(len(objects))]
        x0, y0, x1, y1 = tight_box(photo.mask)
        centre = np.array([x0 + x1, y0 + y1]) / 2
        scale = rng.uniform(*((160, 280) if upright else (70, 280))) / max(x1 - x0, y1 - y0)
        turn = cv2.getRotationMatrix2D(centre.tolist(), 0 if upright else rng.uniform(0, 360), scale)
        offset = rng.uniform(-spread, spread, 2) * (1.3, 0.25 if upright else 1)
        turn[:, 2] += (0.5 + offset) * (width, height) - centre
        colours, alpha = (cv2.warpAffine(array, turn, (width, height)) for array in (photo.image, photo.mask))
        image = blend(colours, image, alpha)
        labels[alpha > 127] = number
    return Crowd(name, image, labels)
