"""The random variations of a photo, and of the box around its object, that training sees."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from pgmcore.inputs.prompts import Box

from .composites import blend, composite, recolour
from .photos import Corpus, Photo, tight_box
from .sets import Array

# People and detectors draw the first five. The engine chooses the others, for prompts that have no box.
DRAWN_BOXES = {"tight": 0.19, "padded": 0.18, "loose": 0.14, "detected": 0.03, "sloppy": 0.01}
BOX_KINDS = {**DRAWN_BOXES, "found": 0.21, "partial": 0.04, "whole": 0.2}
CROWDED_SETS = {"coco": 0.7, "belongings": 0.3}
LEAST_PIXELS = 30


def choose(shares: Mapping[str, float], rng: Generator) -> str:
    weights = np.array(list(shares.values()))
    return str(rng.choice(list(shares), p=weights / weights.sum()))


def _grown(mask: Array, growth: Array) -> Box:
    """The object's box with each side moved out by that share of its size."""
    height, width = mask.shape
    box = np.array(tight_box(mask), float)
    box += growth * np.tile(box[2:] - box[:2], 2) * [-1, -1, 1, 1]
    x0, y0, x1, y1 = np.clip(box.round(), 0, [width, height] * 2).astype(int).tolist()
    return min(x0, width - 1), min(y0, height - 1), max(x1, min(x0 + 1, width)), max(y1, min(y0 + 1, height))


def box_around(mask: Array, kind: str, rng: Generator) -> Box:
    x0, y0, x1, y1 = tight_box(mask)
    size = np.array([x1 - x0, y1 - y0] * 2)
    growth = {
        "tight": np.zeros(4),
        "padded": 0.04 * size.max() / size,
        "loose": rng.uniform(0, 0.2, 4),
        "detected": rng.normal(0.01, 0.035, 4).clip(-0.1, 0.2),
        "sloppy": rng.uniform(0, 0.45, 4),
        "found": rng.normal(0.09, 0.05, 4).clip(0) + (rng.random(4) < 0.15) * rng.uniform(0, 0.9, 4),
        "partial": np.where(rng.random(4) < 0.4, rng.uniform(-0.35, 0, 4), 0.09),
        "whole": np.full(4, 1e6),
    }[kind]
    return _grown(mask, growth)


def crop(photo: Photo, growth: Array) -> Photo:
    x0, y0, x1, y1 = _grown(photo.mask, growth)
    return photo.moved(lambda array: array[y0:y1, x0:x1])


def cut_off(photo: Photo, rng: Generator) -> Photo:
    """Let the frame cut into the object or come close to it; often from below, as in a portrait."""
    growth = np.where(rng.random(4) < 0.3, rng.uniform(-0.25, 0.08, 4), 1e6)
    x0, y0, x1, y1 = tight_box(photo.mask)
    if rng.random() < 0.6:
        growth[3] = -rng.uniform(0, 0.75 if y1 - y0 > 1.5 * (x1 - x0) else 0.4)
        growth[1] = abs(growth[1])
    return crop(photo, growth)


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
    rows, columns = positions(photo.size[1], y0, y1), positions(photo.size[0], x0, x1)
    return photo.moved(lambda array: array.take(rows, 0).take(columns, 1))


def letterbox(photo: Photo, rng: Generator) -> Photo:
    bar = int(rng.uniform(0.03, 0.25) * max(photo.size))
    sides = (bar, bar, 0, 0) if rng.random() < 0.5 else (0, 0, bar, bar)
    level = int(rng.choice([0, 0, 114, 255]))
    image, masks = (
        cv2.copyMakeBorder(array, *sides, cv2.BORDER_CONSTANT, value=(fill,) * 3)
        for array, fill in ((photo.image, level), (photo.masks, 0))
    )
    return replace(photo, image=image, masks=masks)


def _placed(other: Photo, photo: Photo, scale: float, offset: Array) -> tuple[Array, Array]:
    """The other's colours and opacity, with size and place given as shares of the photo's object."""
    target, source = (np.reshape(tight_box(each.mask), (2, 2)) for each in (photo, other))
    size = target[1] - target[0]
    scale *= np.sqrt(size.prod() / (source[1] - source[0]).prod())
    move = np.column_stack([scale * np.eye(2), target.mean(0) + offset * size - scale * source.mean(0)])
    colours, opacity = (cv2.warpAffine(array, move, photo.size) for array in (other.image, other.mask))
    return colours, opacity


def add_neighbour(photo: Photo, other: Photo, rng: Generator) -> Photo:
    """Paste another object beside the target, before or behind it."""
    angle = rng.uniform(0, 2 * np.pi)
    offset = np.array([np.cos(angle), np.sin(angle)]) * rng.uniform(0.2, 0.9)
    colours, opacity = _placed(other, photo, rng.uniform(0.55, 1.1), offset)
    mask = photo.mask
    if rng.random() < 0.5 or cv2.subtract(mask, opacity).sum() < 0.6 * mask.sum():
        opacity = cv2.subtract(opacity, mask)
    masks = cv2.subtract(photo.masks, cv2.merge(3 * [opacity]))
    masks[..., -1] = opacity
    return replace(photo, image=blend(colours, photo.image, opacity), masks=masks, salient=False)


def inlay(photo: Photo, other: Photo, rng: Generator) -> Photo:
    """Give the object a distinct part, like a hub or a label, which a click may then take out."""
    colours, opacity = _placed(other, photo, rng.uniform(0.2, 0.6), rng.normal(0, 0.1, 2))
    opacity = cv2.min(opacity, photo.mask)
    masks = photo.masks.copy()
    masks[..., 1] = opacity
    return replace(photo, image=blend(colours, photo.image, opacity), masks=masks)


def move_to(photo: Photo, scene: Photo, rng: Generator) -> Photo:
    """Put the object in front of a corner of another photo."""
    share = rng.uniform(0.4, 0.8)
    corner = scene.image[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
    back = cv2.resize(corner[: int(scene.size[1] * share) + 1, : int(scene.size[0] * share) + 1], photo.size)
    image = blend(photo.image, back, cv2.GaussianBlur(photo.mask, (3, 3), 0.6))
    return replace(photo, image=image, masks=cv2.min(photo.masks, cv2.merge(3 * [photo.mask])))


def turn(photo: Photo, degrees: float, shear: float) -> Photo:
    width, height = photo.size
    move = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    move[0] += shear * np.array([0, 1, -height / 2])
    return photo.moved(lambda array: cv2.warpAffine(array, move, photo.size, borderMode=cv2.BORDER_REFLECT))


def shrink(photo: Photo, object_side: float) -> Photo:
    x0, y0, x1, y1 = tight_box(photo.mask)
    size = [max(2, round(side * min(1, object_side / max(x1 - x0, y1 - y0)))) for side in photo.size]
    return photo.moved(lambda array: cv2.resize(array, size, interpolation=cv2.INTER_AREA))


def _varied(photo: Photo, corpus: Corpus, whole: bool, rng: Generator) -> Photo | None:
    """None if too little of the object is left."""

    def neighbour(photo: Photo) -> Photo:
        twin = photo.traced and rng.random() < 0.4
        return add_neighbour(photo, photo if twin else corpus.draw(rng, traced=True), rng)

    small = np.count_nonzero(photo.mask) < 0.01 * photo.mask.size
    steps: list[tuple[float, Callable[[Photo], Photo]]] = [
        (1 if not whole or small else 0.25, lambda photo: crop(photo, rng.uniform(0.7, 1 + 3 * whole, 4))),
        (0.5, lambda photo: photo.moved(lambda array: cv2.flip(array, 1))),
        (0.3, lambda photo: turn(photo, rng.normal(0, 12), rng.normal(0, 0.08))),
        (0.25 if photo.salient else 0.1, lambda photo: cut_off(photo, rng)),
        (0.2 * whole, lambda photo: widen(photo, rng)),
        (0.05 * photo.traced, lambda photo: move_to(photo, corpus.draw(rng), rng)),
        (0.22 if photo.traced else 0.08, neighbour),
        (0.03, lambda photo: inlay(photo, corpus.draw(rng, traced=True), rng)),
        (0.15 * photo.traced, lambda photo: shrink(photo, 20 * 6.5 ** rng.random())),
        (0.7, lambda photo: replace(photo, image=recolour(photo.image, rng))),
        (0.05, lambda photo: letterbox(photo, rng)),
    ]
    for chance, step in steps:
        if rng.random() < chance:
            photo = step(photo)
            if np.count_nonzero(photo.mask > 127) < LEAST_PIXELS:
                return None
    return photo


def _drawn(corpus: Corpus, kind: str, rng: Generator, wanted: dict[str, Any]) -> Photo:
    crowded = {name: share for name, share in CROWDED_SETS.items() if name in corpus.packed}
    if crowded and not any(wanted.values()) and kind not in DRAWN_BOXES and rng.random() < 0.2:
        # Clicks have most to learn in crowded scenes.
        return corpus.draw(rng, only=choose(crowded, rng))
    if not wanted.get("only") and rng.random() < 0.025:
        return composite(corpus, rng.uniform(0, 1.5), rng)
    return corpus.draw(rng, **wanted)


def random_case(corpus: Corpus, kind: str, rng: Generator, **wanted: Any) -> tuple[Photo, Box]:
    """Draw a photo as `Corpus.draw` does, vary it, and give it a box of that kind."""
    while True:
        photo = _drawn(corpus, kind, rng, wanted)
        if (photo.part and kind == "whole") or np.count_nonzero(photo.mask > 127) < LEAST_PIXELS:
            continue
        if varied := _varied(photo, corpus, kind == "whole", rng):
            if kind == "found" and varied.masks[..., 1:].any() and rng.random() < 0.5:
                # A first look often takes in the object's neighbours, and clicks must then tell them apart.
                together = varied.masks[..., : rng.integers(2, 4)].max(2)
                return varied, box_around(together, kind, rng)
            return varied, box_around(varied.mask, kind, rng)


def on_grid(masks: Array, window: Box, side: int) -> Array:
    """Each mask's opacity in each cell of a square grid over the window."""
    x0, y0, x1, y1 = window
    # OpenCV's area filter repeats pixels when it enlarges, so enlarge linearly first.
    enlarged = cv2.resize(masks[y0:y1, x0:x1], (max(x1 - x0, side), max(y1 - y0, side)))
    return cv2.resize(enlarged, (side, side), interpolation=cv2.INTER_AREA)
