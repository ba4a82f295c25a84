"""What the annotator's tests share: reading its exports, and making its writes fail."""

import json
import secrets
import warnings
from contextlib import contextmanager

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from box_samples import BOXES, HEIGHT, WIDTH
from pgmcore.annotate.edits import PhotoEditor
from pgmcore.annotate.history import Author
from pgmcore.cli import main

FIRST, SECOND, THIRD = (box for _, _, box in BOXES)
SIZE = (WIDTH, HEIGHT)
WORK = "pgmcore-prompts.jsonl"
# Strokes across the middles of the first two discs.
ACROSS_FIRST, ACROSS_SECOND = ((30, 50), (50, 50)), ((110, 80), (130, 80))


def run(*words):
    return main(list(map(str, words)))


def masks(source, images, output, *options):
    assert run("masks", source, "--images", images, "-o", output, "--workers", 1, *options) == 0
    return output


def edit(project, photo, method, key=None, **fields):
    """Make one edit, as the page would."""
    index = [entry.name for entry in project.photos].index(photo)
    message = {"id": secrets.token_hex(4), "object": key, "name": "object"} | fields
    getattr(PhotoEditor(project, index, Author()), method)(message)


def decoded(segmentation):
    if isinstance(segmentation, list):
        segmentation = coco_mask.merge(coco_mask.frPyObjects(segmentation, HEIGHT, WIDTH))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return coco_mask.decode(segmentation).astype(bool)


def objects_in(path):
    """Return the photo, class and mask of each object in a COCO data set."""
    content = json.loads(path.read_text())
    photos = {image["id"]: image["file_name"] for image in content["images"]}
    names = {category["id"]: category["name"] for category in content["categories"]}
    return [
        (photos[item["image_id"]], names[item["category_id"]], decoded(item["segmentation"]))
        for item in content["annotations"]
    ]


def labels_in(path):
    return [(photo, name) for photo, name, _ in objects_in(path)]


def downloaded_mask(user):
    return np.asarray(Image.open(user.download("mask"))) == 255


@contextmanager
def unwritable(path):
    """Put a folder in the file's place, which stops even an administrator, on any system."""
    aside = path.with_suffix(".aside")
    path.rename(aside)
    path.mkdir()
    try:
        yield
    finally:
        path.rmdir()
        aside.rename(path)
