"""The training photos on which the paper's open settings are chosen and its location prior is fitted."""

import json
import random
from collections import defaultdict

import numpy as np
from pycocotools import mask as coco_mask

from pgmcore.files.images import read_image, read_mask
from pgmcore.formats.labelled import Case
from pgmcore.inputs.prompts import bounding_box

VOC_CLASSES_IN_COCO = {1, 2, 3, 4, 5, 6, 7, 9, 16, 17, 18, 19, 20, 21, 44, 62, 63, 64, 67, 72}


def _allowed(paths, data):
    held_out = set((data / "not-for-training.txt").read_text().split())
    return [path for path in paths if path.stem not in held_out]


def duts_cases(data, sets, start, stop):
    """Yield a stretch of DUTS-TR in one fixed shuffle, with boxes 4% of their longer side from the object."""
    paths = _allowed(sorted((sets / "DUTS-TR/DUTS-TR-Image").iterdir()), data)
    random.Random(0).shuffle(paths)
    for path in paths[start:stop]:
        truth = read_mask(sets / f"DUTS-TR/DUTS-TR-Mask/{path.stem}.png")[0]
        x0, y0, x1, y1 = bounding_box(truth)
        margin = round(0.04 * max(x1 - x0, y1 - y0))
        box = np.clip([x0 - margin, y0 - margin, x1 + margin, y1 + margin], 0, truth.shape[::-1] * 2)
        yield Case(path.stem, read_image(path).pixels, tuple(box.tolist()), truth, np.ones_like(truth))


def coco_photos(data, sets):
    """Yield the photos of `coco-train` that show Pascal VOC's classes, each with the mask of all of those."""
    dataset = json.loads((data / "coco-train/instances.json").read_text())
    paths = {path.name: path for path in _allowed(sorted(sets.rglob("0*.jpg")), data)}
    polygons = defaultdict(list)
    for annotation in dataset["annotations"]:
        if annotation["category_id"] in VOC_CLASSES_IN_COCO and not annotation["iscrowd"]:
            polygons[annotation["image_id"]] += annotation["segmentation"]
    for photo in dataset["images"]:
        if photo["id"] in polygons and photo["file_name"] in paths:
            parts = coco_mask.frPyObjects(polygons[photo["id"]], photo["height"], photo["width"])
            yield paths[photo["file_name"]], coco_mask.decode(coco_mask.merge(parts))
