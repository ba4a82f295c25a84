"""Labelled photos, drawn from the packed sets, and the validation split."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from pgmcore.inputs.prompts import Box

from .sets import SETS, Array

OTHERS = 2


@dataclass(frozen=True)
class Photo:
    image: Array
    masks: Array  # (H, W, 1 + OTHERS) uint8 opacity: the object, then neighbours or parts of it, or zeros
    salient: bool = False  # the object is the photo's subject
    traced: bool = True  # its outline is right to the pixel
    part: bool = False  # it is a part of something, which one click would not single out

    @classmethod
    def of_one(cls, image: Array, mask: Array) -> "Photo":
        return cls(image, np.pad(mask[..., None], [(0, 0), (0, 0), (0, OTHERS)]), salient=True)

    @property
    def mask(self) -> Array:
        return cv2.extractChannel(self.masks, 0)

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]

    def moved(self, move: Callable[[Array], Array]) -> "Photo":
        """The image and its masks under one change of geometry."""
        return replace(self, image=move(self.image), masks=move(self.masks))


def tight_box(mask: Array) -> Box:
    x, y, width, height = cv2.boundingRect((mask > 127).view(np.uint8))
    return x, y, x + width, y + height


def _nearest_objects(labels: Array, target: int, candidates: Array, rng: Generator) -> list[int]:
    """A few of the candidates, the nearer to the target the likelier."""
    ys, xs = np.nonzero(labels[::3, ::3])
    numbers = labels[::3, ::3][ys, xs]
    counts = np.bincount(numbers, minlength=256) + 1e-9
    x, y = (np.bincount(numbers, along, 256) / counts for along in (xs, ys))
    others = candidates[candidates != target]
    distances = np.hypot(x[others] - x[target], y[others] - y[target]) * rng.uniform(1, 2, len(others))
    return list(others[distances.argsort()[:OTHERS]])


class Corpus:
    """One side of the split. A twenty-fifth of the photos are held out, with all their crops."""

    def __init__(self, folder: Path, names: Iterable[str], held_out: bool) -> None:
        self.packed: dict[str, list[tuple[Array, Array]]] = {}
        for name in names:
            with np.load(folder / f"{name}.npz") as arrays:
                self.packed[name] = [
                    (arrays[key], arrays[key.removesuffix("image") + "labels"])
                    for key in arrays
                    if key.endswith("image") and (zlib.crc32(key.split()[1].encode()) % 25 == 0) == held_out
                ]

    def draw(self, rng: Generator, *, traced: bool = False, salient: bool = False, only: str = "") -> Photo:
        """A random object. `traced` and `salient` ask for such a one, and `only` for one of that set."""
        names = [only] if only else list(self.packed)
        shares = np.array(
            [
                SETS[name].share * (SETS[name].traced >= traced and SETS[name].salient >= salient)
                for name in names
            ]
        )
        name = str(rng.choice(names, p=shares / shares.sum()))
        kind, photos = SETS[name], self.packed[name]
        while True:
            image, encoded = photos[rng.integers(len(photos))]
            labels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
            areas = cv2.calcHist([labels], [0], None, [256], [0, 256]).ravel()
            objects = 1 + np.flatnonzero(areas[1:] >= (60 if kind.overhead else 300))
            # A crowded photo has more to teach than one with a single mask.
            worth = 1 if kind.salient or kind.overhead else 0.05 + np.count_nonzero(areas[1:] > 1000) / 5
            if len(objects) and rng.random() < worth:
                break
        target = rng.choice(
            objects, p=np.sqrt(areas[objects], dtype=float) / np.sqrt(areas[objects], dtype=float).sum()
        )
        whole = kind.salient and (salient or len(objects) == 1 or rng.random() < 0.65)
        members = np.zeros((256, 1, 1 + OTHERS), np.uint8)
        members[slice(1, None) if whole else target, 0, 0] = 255
        for channel, other in enumerate(_nearest_objects(labels, target, objects, rng), 1):
            members[other, 0, channel] = 255
        photo = Photo(
            np.asarray(cv2.imdecode(image, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)),
            cv2.LUT(cv2.merge(3 * [labels]), members),
            salient=whole,
            traced=kind.traced,
            part=kind.parts and not whole,
        )
        turns = rng.integers(4) if kind.overhead or rng.random() < 0.06 else 0
        return photo.moved(lambda array: cv2.rotate(array, int(turns) - 1)) if turns else photo
