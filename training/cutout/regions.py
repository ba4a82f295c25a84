"""Model-labelled parts and scenery, from clusters of the backbone's tokens.

The sets label whole objects. From them alone, a network learns that a click on a jacket or a wall is a slip.
"""

import cv2
import numpy as np
from numpy.random import Generator

from .episodes import View
from .sets import Array

# Clusters whose mean tokens have a larger cosine than this are one thing.
ALIKE = 0.72
LEAST_SHARE = 0.04


def _token_clusters(tokens: Array, cover: Array, count: int, rng: Generator) -> Array | None:
    """Return (side, side, count) likenesses to the centres of a k-means over the covered tokens."""
    directions = tokens.reshape(cover.size, -1)
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    members = directions[cover.ravel() > 160]
    if len(members) < 8 * count:
        return None
    centres = members[rng.choice(len(members), count, replace=False)]
    for _ in range(8):
        centres = np.eye(count, dtype=np.float32)[(members @ centres.T).argmax(1)].T @ members
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
    if np.triu(centres @ centres.T, 1).max() > ALIKE:
        return None
    return np.asarray(directions @ centres.T).reshape(*cover.shape, count)


def _random_region(tokens: Array, colours: Array, area: Array, cover: Array, rng: Generator) -> Array | None:
    """Return the opacity of one connected piece of `area` that looks unlike the rest, if there is any."""
    count = int(rng.choice([2, 2, 3, 4]))
    likeness = _token_clusters(tokens, cover, count, rng)
    if likeness is None:
        return None
    size = colours.shape[:2]
    clusters = np.where(cv2.resize(area, size) > 127, 1 + cv2.resize(likeness, size).argmax(2), 0)
    # Tokens are coarse, so each cluster gives up its rim, and the colours decide where it ends.
    markers = np.where(clusters == 0, count + 1, 0).astype(np.int32)
    for number in range(1, count + 1):
        rivals = ((clusters != number) & (clusters > 0)).view(np.uint8)
        markers[(clusters == number) & (cv2.dilate(rivals, np.ones((13, 13))) == 0)] = number
    cv2.watershed(cv2.GaussianBlur(colours, (3, 3), 0), markers)
    # The watershed draws a line between basins, and round the picture.
    chosen = cv2.dilate((markers == rng.integers(1, count + 1)).view(np.uint8), np.ones((3, 3)))
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(chosen)
    if len(statistics) < 2:
        return None
    largest = (pieces == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()) * np.uint8(255)
    region = cv2.min(cv2.resize(largest, area.shape, interpolation=cv2.INTER_AREA), area)
    return region if LEAST_SHARE < region.sum() / area.sum() < 1 - LEAST_SHARE else None


def random_regions(view: View, tokens: Array, rng: Generator) -> list[Array]:
    """Return some parts of the view's object, and now and then a piece of its scenery.

    `tokens` is (side, side, channels).
    """
    target, objects = view.masks[..., 0].copy(), view.masks.max(2)
    target_cover, cover = (
        cv2.resize(mask, tokens.shape[:2], interpolation=cv2.INTER_AREA) for mask in (target, objects)
    )
    areas = [(target, target_cover)] * 2
    # Elsewhere than round a photo's subject, the background holds objects without labels.
    if view.salient and rng.random() < 0.5:
        # The tokens next to an object resemble it, and would form a cluster of their own.
        areas.append((255 - objects, 255 - cv2.dilate(cover, np.ones((3, 3)))))
    regions = (_random_region(tokens, view.colours, *area, rng) for area in areas)
    return [region for region in regions if region is not None]
