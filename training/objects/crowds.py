"""Photos of objects that touch and hide each other, with a label map each."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ..cutout.sets import Array

Packed = Sequence[tuple[Array, Array]]  # the bytes of a photo and of its labels
WIDTH, HEIGHT = 480, 360


class Crowd(NamedTuple):
    image: Array
    labels: Array  # 0, then one number for each object


def _draw(photos: Packed, rng: Generator) -> Crowd:
    image, labels = photos[int(rng.integers(len(photos)))]
    mirror = np.s_[:, :: rng.choice([-1, 1])]
    colours = np.asarray(cv2.imdecode(image, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION))
    return Crowd(
        colours[mirror].copy(), np.asarray(cv2.imdecode(labels, cv2.IMREAD_GRAYSCALE))[mirror].copy()
    )


def real_crowd(photos: Packed, rng: Generator) -> Crowd:
    """A photo with at least two labelled objects."""
    while (crowd := _draw(photos, rng)).labels.max() < 2:
        pass
    return crowd


def _pasted(
    objects: Packed,
    grounds: Packed,
    count: int,
    place: Callable[[int], tuple[Array, float, float]],
    rng: Generator,
) -> Crowd:
    """Paste objects over each other. `place` gives each one's centre, longer side and angle."""
    ground = _draw(grounds, rng).image
    zoom = rng.choice([1, 3, 12])
    image = cv2.resize(ground[-len(ground) // zoom :, : ground.shape[1] // zoom], (WIDTH, HEIGHT))
    labels = np.zeros((HEIGHT, WIDTH), np.uint8)
    shadow = rng.uniform(0, 0.5)
    for number in range(1, count + 1):
        source = _draw(objects, rng)
        mask = (source.labels > 0) * np.uint8(255)
        x, y, width, height = cv2.boundingRect(mask)
        centre, side, angle = place(number)
        middle = (x + width / 2, y + height / 2)
        move = cv2.getRotationMatrix2D(middle, angle, side / max(width, height))
        move[:, 2] = move[:, 2] + centre - middle
        colours, alpha = (cv2.warpAffine(array, move, (WIDTH, HEIGHT)) for array in (source.image, mask))
        opacity = alpha / np.float32(255)
        light = 1 - shadow * cv2.blur(opacity, (15, 15))
        image = cv2.blendLinear(
            colours, cv2.multiply(image, cv2.merge([light] * 3), dtype=cv2.CV_8U), opacity, 1 - opacity
        )
        labels[alpha > 127] = number
    return Crowd(image, labels)


def heap(objects: Packed, grounds: Packed, rng: Generator) -> Crowd:
    """Objects any way up, from a dense pile to a loose scatter."""
    spread = rng.uniform(0.12, 0.38)

    def place(_: int) -> tuple[Array, float, float]:
        centre = (0.5 + rng.uniform(-spread, spread, 2)) * (WIDTH, HEIGHT)
        return centre, 60 * rng.uniform(1, 2) ** 2, rng.uniform(0, 360)

    return _pasted(objects, grounds, int(rng.integers(4, 11)), place, rng)


def queue(objects: Packed, grounds: Packed, rng: Generator) -> Crowd:
    """Upright objects on a floor: the nearer are larger, reach lower and hide the farther."""
    count, spread = int(rng.integers(3, 7)), rng.uniform(0.2, 0.42)
    nearness = np.sort(rng.uniform(0.6, 1, count))

    def place(number: int) -> tuple[Array, float, float]:
        side = 0.8 * HEIGHT * nearness[number - 1] * rng.uniform(0.88, 1.12)
        floor = HEIGHT * (0.3 + 0.68 * nearness[number - 1])
        return np.array([WIDTH * (0.5 + rng.uniform(-spread, spread)), floor - side / 2]), side, 0

    return _pasted(objects, grounds, count, place, rng)
