"""Trail-camera frames, model-labelled: the shipped ANet finds the animals, and pgmcore's `best` cuts them."""

from pathlib import Path

import cv2
import numpy as np

import anet
import pgmcore
from anet.model.objects import find_objects
from anet.model.preprocess import rgb_pixels
from anet.training.samples import pictures_by_name
from pgmcore.files.images import IMAGE_SUFFIXES

from ..cutout.sets import Array

LONGEST_SIDE = 800
LEAST_AGREEMENT = 0.5


def _fingerprint(image: Array) -> Array:
    """Fine structure only, since all frames lit by infrared share the coarse one."""
    small = cv2.resize(image.mean(2, dtype=np.float32), (32, 32), interpolation=cv2.INTER_AREA)
    detail = (small - cv2.GaussianBlur(small, (0, 0), 2))[4:-4, 2:-2].ravel()
    return np.asarray(detail / (np.linalg.norm(detail) + 1e-6))


def label(frames: Path, benchmark: Path, target: Path) -> None:
    """Write `images` and `masks`. Frames that the benchmark set also holds are left out.

    So are those on which the two models disagree, which takes care of the few that show no animal.
    """
    known = np.array([_fingerprint(rgb_pixels(path)) for path in pictures_by_name(benchmark).values()])
    finder = anet.load_predictor()
    paths = sorted(path for path in frames.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES)
    for folder in ("images", "masks"):
        (target / folder).mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(paths):
        image = rgb_pixels(path)
        scale = min(1, LONGEST_SIDE / max(image.shape))
        image = np.asarray(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
        if (known @ _fingerprint(image)).max() > 0.4:
            continue
        found = finder.predict(image, fused=False).map
        mask = np.zeros(found.shape, bool)
        for box, _, confidence in find_objects(found, found > 0.5):
            if confidence > 0.9:
                mask |= pgmcore.infer(image, box, model="best").mask
        if (mask & (found > 0.5)).sum() > LEAST_AGREEMENT * (mask | (found > 0.5)).sum():
            cv2.imwrite(str(target / f"images/{number}.jpg"), image[..., ::-1])
            cv2.imwrite(str(target / f"masks/{number}.png"), (mask | (found > 0.9)) * np.uint8(255))
