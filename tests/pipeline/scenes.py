"""Drawn scenes whose masks are known."""

import numpy as np
from scipy import ndimage

BOX = (52, 32, 188, 148)


def texture(shape, colour, seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(0, 40, (*shape, 3)), (2, 2, 0))
    return (np.array(colour) + noise).clip(0, 255)


def ellipse(shape=(180, 240), centre=(120, 90), radii=(62, 52)):
    ys, xs = np.indices(shape)
    return ((xs - centre[0]) / radii[0]) ** 2 + ((ys - centre[1]) / radii[1]) ** 2 <= 1


def compose(alpha, front=(210, 70, 40), back=(50, 120, 170)):
    alpha = np.asarray(alpha, float)[..., None]
    shape = alpha.shape[:2]
    return (alpha * texture(shape, front, 1) + (1 - alpha) * texture(shape, back, 2)).round().astype(np.uint8)


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


TRUTH = ellipse()
PHOTO = compose(TRUTH)
PHOTO.flags.writeable = False
