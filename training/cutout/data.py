"""Labelled photos, the validation split, and the random variations that training sees."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pgmcore.files.images import read_image, read_mask
from pgmcore.inputs.pixels import to_rgb8

Array = NDArray[Any]
Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Photo:
    image: Array
    mask: Array  # uint8, 0 to 255
    salient: bool  # the photo's main object, traced to the pixel; the others are polygons in busy scenes


def load_split(folder: Path) -> tuple[list[Photo], list[Photo]]:
    """Return training and validation photos. Crops of one source photo stay on one side."""
    training: list[Photo] = []
    validation: list[Photo] = []
    for path in sorted((folder / "images").iterdir()):
        mask = read_mask(folder / "masks" / f"{path.stem}.png")[0].astype(np.uint8) * 255
        photo = Photo(to_rgb8(read_image(path).pixels), mask, path.stem.startswith("ecssd"))
        source = path.stem.split("_")[-1]
        (validation if zlib.crc32(source.encode()) % 10 == 0 else training).append(photo)
    return training, validation


def tight_box(mask: Array) -> Box:
    x, y, width, height = cv2.boundingRect((mask > 127).astype(np.uint8))
    return x, y, x + width, y + height


def box_around(mask: Array, kind: str, rng: Generator) -> Box:
    """A box as a person or a detector might draw it."""
    height, width = mask.shape
    box = np.array(tight_box(mask), float)
    size = np.tile(box[2:] - box[:2], 2)
    growth = {
        "tight": 0 * size,
        "padded": np.full(4, 0.04 * size.max()),
        "loose": size * rng.uniform(0, 0.2, 4),
        "sloppy": size * rng.uniform(0, 0.45, 4),
        "detected": size * rng.normal(0.01, 0.035, 4).clip(-0.1, 0.2),
        "whole": np.full(4, 1e6),
    }[kind]
    x0, y0, x1, y1 = np.clip((box + growth * [-1, -1, 1, 1]).round(), 0, [width, height] * 2).astype(int)
    return int(x0), int(y0), int(x1), int(y1)


def widen(photo: Photo, rng: Generator) -> Photo:
    """Make the object a smaller part of the frame, by mirroring the margins back and forth."""

    def positions(size: int, start: int, stop: int) -> Array:
        def outward(margin: int) -> Array:
            steps = np.arange(int(size * rng.uniform(0, 0.6)) if margin > 12 else 0)
            return np.abs((steps + margin) % max(2 * margin, 1) - margin)

        return np.concatenate(
            [outward(start - 3)[::-1], np.arange(size), size - 1 - outward(size - stop - 3)]
        )

    x0, y0, x1, y1 = tight_box(photo.mask)
    rows, columns = positions(photo.mask.shape[0], y0, y1), positions(photo.mask.shape[1], x0, x1)
    image, mask = (array.take(rows, 0).take(columns, 1) for array in (photo.image, photo.mask))
    return Photo(image, mask, photo.salient)


def blend(front: Array, back: Array, opacity: Array) -> Array:
    weight = opacity.astype(np.float32) / 255
    return cv2.blendLinear(front, back, weight, 1 - weight)


def add_neighbour(photo: Photo, other: Photo, rng: Generator) -> Photo:
    """Paste another object beside the target, before or behind it."""
    height, width = photo.mask.shape
    scale = rng.uniform(0.5, 1.1) * max(height, width) / max(other.mask.shape)
    angle = rng.uniform(0, 2 * np.pi)
    offset = np.array([np.cos(angle), np.sin(angle)]) * rng.uniform(0.25, 0.45)
    shift = (0.5 + offset) * [width, height] - scale * np.array(other.mask.shape[::-1]) / 2
    move = np.column_stack([scale * np.eye(2), shift])
    image, opacity = (cv2.warpAffine(array, move, (width, height)) for array in (other.image, other.mask))
    visible = cv2.subtract(photo.mask, opacity)
    if rng.random() < 0.5 or visible.sum() < 0.7 * photo.mask.sum():
        opacity, visible = cv2.subtract(opacity, photo.mask), photo.mask
    return Photo(blend(image, photo.image, opacity), visible, photo.salient)


def move_to(photo: Photo, scene: Photo, rng: Generator) -> Photo:
    """Put the object in front of a corner of another photo."""
    height, width = scene.mask.shape
    share = rng.uniform(0.4, 0.8)
    corner = scene.image[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
    back = cv2.resize(corner[: int(height * share) + 1, : int(width * share) + 1], photo.mask.shape[::-1])
    return Photo(
        blend(photo.image, back, cv2.GaussianBlur(photo.mask, (3, 3), 0.6)), photo.mask, photo.salient
    )


def recolour(image: Array, rng: Generator) -> Array:
    saturation = 0.0 if rng.random() < 0.12 else rng.uniform(0.6, 1.4)
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
    if saturation:
        mix *= rng.uniform(0.9, 1.1, (3, 1))
    if rng.random() < 0.15:
        mix = rng.permutation(mix)
    tone = (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.2)) * rng.uniform(0.7, 1.15) + rng.normal(0, 0.04)
    return cv2.LUT(cv2.transform(image, mix), (255 * tone).clip(0, 255).astype(np.uint8))


def turn(photo: Photo, degrees: float, shear: float) -> Photo:
    height, width = photo.mask.shape
    move = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    move[0] += shear * np.array([0, 1, -height / 2])
    image, mask = (
        cv2.warpAffine(array, move, (width, height), borderMode=cv2.BORDER_REFLECT)
        for array in (photo.image, photo.mask)
    )
    return Photo(image, mask, photo.salient)


def shrink(photo: Photo, scale: float) -> Photo:
    size = [max(2, round(side * scale)) for side in photo.mask.shape[::-1]]
    image, mask = (
        cv2.resize(array, size, interpolation=cv2.INTER_AREA) for array in (photo.image, photo.mask)
    )
    return Photo(image, mask, photo.salient)


def crop_side(photo: Photo, rng: Generator) -> Photo:
    """Let the frame cut into the object, or come close to it."""
    x0, y0, x1, y1 = tight_box(photo.mask)
    cut = rng.uniform(-0.08, 0.25, 4) * np.tile([x1 - x0, y1 - y0], 2) * [1, 1, -1, -1]
    far = np.array([0, 0, *photo.mask.shape[::-1]])
    left, top, right, bottom = (
        np.where(rng.random(4) < 0.35, np.add([x0, y0, x1, y1], cut), far).clip(0).astype(int)
    )
    return Photo(photo.image[top:bottom, left:right], photo.mask[top:bottom, left:right], photo.salient)


BOX_KINDS = {"tight": 0.22, "padded": 0.3, "loose": 0.25, "sloppy": 0.04, "detected": 0.07, "whole": 0.12}


def random_case(
    photos: list[Photo], rng: Generator, kind: str | None = None, marked: bool = False
) -> tuple[Photo, Box]:
    """Draw a photo, vary it, and give it a box of the given kind, or of a random one.

    A whole-image box says too little about an object that is not salient, unless it will be `marked`.
    """
    kind = kind or str(rng.choice(list(BOX_KINDS), p=list(BOX_KINDS.values())))
    while True:
        photo, other = (photos[index] for index in rng.integers(len(photos), size=2))
        if kind == "whole" and not photo.salient and not marked:
            continue
        if rng.random() < 0.5:
            photo = Photo(cv2.flip(photo.image, 1), cv2.flip(photo.mask, 1), photo.salient)
        if rng.random() < 0.5:
            photo = turn(photo, rng.normal(0, 12), rng.normal(0, 0.08))
        if kind == "whole" and rng.random() < 0.7:
            photo = widen(photo, rng)
        elif rng.random() < 0.15:
            photo = crop_side(photo, rng)
        if photo.mask.size == 0 or np.count_nonzero(photo.mask > 127) < 30:
            continue
        if rng.random() < 0.12:
            photo = move_to(photo, other, rng)
        elif (kind != "whole" or marked) and rng.random() < 0.25:
            photo = add_neighbour(photo, other, rng)
        if rng.random() < 0.15:
            photo = shrink(photo, min(1.0, rng.uniform(40, 160) / max(photo.mask.shape)))
        if np.count_nonzero(photo.mask > 127) >= 30:
            return Photo(recolour(photo.image, rng), photo.mask, photo.salient), box_around(
                photo.mask, kind, rng
            )


def mask_on_grid(mask: Array, window: Box, side: int) -> Array:
    """The object's share of each cell of a square grid over the window."""
    x0, y0, x1, y1 = window
    inside = mask[y0:y1, x0:x1]
    method = cv2.INTER_AREA if min(inside.shape) > side else cv2.INTER_LINEAR
    return cv2.resize(inside, (side, side), interpolation=method).astype(np.float32) / 255


def unfamiliar(photo: Photo, box: Box, rng: Generator) -> tuple[Photo, Box]:
    """Often turn the photo in a way that the image network never saw.

    That network knows its training photos by heart. The later stages must meet the errors that it makes on
    new ones.
    """
    image, mask, (x0, y0, x1, y1) = photo.image, photo.mask, box
    choice = rng.random()
    if choice < 0.25:
        image, mask, (y0, y1) = cv2.flip(image, 0), cv2.flip(mask, 0), (len(mask) - y1, len(mask) - y0)
    elif choice < 0.8:
        image, mask, (x0, y0, x1, y1) = cv2.transpose(image), cv2.transpose(mask), (y0, x0, y1, x1)
    return Photo(image, mask, photo.salient), (x0, y0, x1, y1)
