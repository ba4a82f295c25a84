"""Simulated clicks, strokes and priors."""

import cv2
import numpy as np
from numpy.random import Generator

from pgmcore import _core
from pgmcore.inputs.prompts import Stroke

from .photos import tight_box
from .sets import Array


def _depth(region: Array) -> Array:
    return cv2.distanceTransform(region.astype(np.uint8), cv2.DIST_L2, 3)


def _wander(depth: Array, start: Array, length: float, margin: float, hug: bool, rng: Generator) -> Array:
    """A curve that keeps `margin` from the region's edge; it follows that edge if `hug`, else it drifts."""
    height, width = depth.shape
    step = max(2.0, min(length / 6, max(height, width) / 25))
    heading, level = rng.uniform(0, 2 * np.pi), depth[int(start[1]), int(start[0])]
    turns = np.linspace(-1.2, 1.2, 9)
    points = [start]
    for _ in range(min(int(length / step), 30)):
        headings = heading + turns
        ahead = points[-1] + step * np.column_stack([np.cos(headings), np.sin(headings)])
        xs, ys = ahead.clip(0, [width - 1, height - 1]).astype(int).T
        room = depth[ys, xs] * (ahead == ahead.clip(0, [width - 1, height - 1])).all(1)
        cost = (
            np.abs(turns - rng.normal(0, 0.3)) + hug * 4 * np.abs(room - level) / step + 100 * (room < margin)
        )
        best = cost.argmin()
        if cost[best] >= 100:
            break
        heading = headings[best]
        points.append(ahead[best])
    return np.array(points)


def _draw(
    marks: Array,
    region: Array,
    foreground: bool,
    count: int | np.integer,
    length: float,
    rng: Generator,
    near: float = np.inf,
) -> None:
    """Draw strokes in the region, starting at most `near` from its edge."""
    depth = np.minimum(_depth(region), 1e4)
    margin = min(
        rng.uniform(0.15, 0.6) * depth.max(), rng.uniform(0.01, 0.06) * max(region.shape), 0.6 * near
    )
    starts = np.flatnonzero((depth > margin) & (depth < near))
    drawn = np.zeros_like(marks)
    for start in rng.choice(starts, int(count)) if len(starts) else []:
        point = np.array(divmod(start, region.shape[1])[::-1], float)
        path = _wander(depth, point, length * rng.uniform(0.3, 1.3), margin, rng.random() < 0.5, rng)
        _core.paint_stroke(drawn, path, rng.uniform(0, 0.012) * max(region.shape), foreground)
    np.copyto(marks, drawn, where=region & (drawn != 0))


def click(mask: Array, guess: Array, rng: Generator) -> Array:
    """One click in an error of `guess`: mostly at the deepest point of the largest, as people correct."""
    marks, inside = np.zeros(mask.shape, np.int8), mask > 127
    missed, extra = (_depth(np.pad(wrong, 1))[1:-1, 1:-1] for wrong in (inside & ~guess, guess & ~inside))
    depth = missed + extra
    least = depth.max() * (0.99 if rng.random() < 0.65 else rng.uniform(0.3, 0.9))
    if least > 0:
        spot = rng.choice(np.flatnonzero(depth >= least))
        marks.flat[spot] = 1 if inside.flat[spot] else -1
    return marks


def correcting_stroke(mask: Array, guess: Array, rng: Generator) -> Stroke:
    """Mostly a click in an error of `guess`; otherwise a short stroke from there."""
    y, x = np.argwhere(click(mask, guess, rng))[0]
    start, foreground = np.array([x, y], float), bool(mask[y, x] > 127)
    if rng.random() < 0.8:
        return Stroke(start[None], 0, foreground)
    depth = _depth(((mask > 127) == foreground) & (guess != foreground))
    radius = min(3, depth[y, x] / 3)
    return Stroke(_wander(depth, start, 6 * depth[y, x], 2 * radius, False, rng), radius, foreground)


def scribbles(mask: Array, rng: Generator, style: str | None = None) -> Array:
    """Marks that alone say which object is meant: clicks, a few strokes, or many."""
    style = style or str(rng.choice(["clicks", "sparse", "detailed"], p=[0.2, 0.45, 0.35]))
    marks, inside = np.zeros(mask.shape, np.int8), mask > 127
    size = 1.5 * np.sqrt(inside.sum())
    front, back, length = {
        "clicks": (rng.integers(1, 4), rng.integers(0, 4), 0.0),
        "sparse": (rng.integers(1, 3), rng.integers(0, 5), size * rng.uniform(0.4, 1.2)),
        "detailed": (rng.integers(2, 7), rng.integers(3, 8), size * rng.uniform(0.7, 1.5)),
    }[style]
    _draw(marks, inside, True, front, length, rng)
    _draw(marks, ~inside, False, back, length, rng, near=size * rng.uniform(0.15, 0.7))
    return marks


def corrections(mask: Array, guess: Array, rng: Generator) -> Array:
    """Short strokes and clicks where `guess` is wrong, and now and then where it is right."""
    marks, inside = np.zeros(mask.shape, np.int8), mask > 127
    size = np.sqrt(inside.sum())
    for foreground, truth in ((True, inside), (False, ~inside)):
        wrong = truth & (guess != foreground)
        if rng.random() < 0.7 and wrong.any():
            # People go for the large errors, not for slivers along the edge.
            large = (
                cv2.morphologyEx(wrong.view(np.uint8), cv2.MORPH_OPEN, np.ones((1 + int(size / 10),) * 2)) > 0
            )
            _draw(
                marks,
                large & wrong if large.any() else wrong,
                foreground,
                rng.integers(1, 4),
                size * rng.uniform(0, 0.7),
                rng,
            )
        if rng.random() < 0.3:
            _draw(marks, truth, foreground, rng.integers(1, 3), size * rng.uniform(0, 1), rng, near=size / 2)
    return marks


def rough_prior(mask: Array, rng: Generator) -> Array:
    """The mask as another network might see it: coarse, and half the time also bent and blotched."""
    box = tight_box(mask)
    cell = max(1.0, 1.3 * max(box[2] - box[0], box[3] - box[1]) / rng.uniform(8, 50))
    height, width = (max(2, round(side / cell)) for side in mask.shape)
    prior = cv2.resize(mask.astype(np.float32) / 255, (width, height), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.55:
        return prior

    def noise(cells: int) -> Array:
        values = rng.standard_normal((cells, cells), np.float32)
        return cv2.resize(values, (width, height), interpolation=cv2.INTER_CUBIC)

    ys, xs = np.mgrid[:height, :width].astype(np.float32)
    bend = np.float32(rng.uniform(0, 0.025) * max(height, width))
    prior = cv2.remap(
        prior, xs + bend * noise(7), ys + bend * noise(7), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    prior = cv2.GaussianBlur(prior, (0, 0), rng.uniform(0.3, 1.2))
    logits = rng.uniform(4, 14) * (prior - 0.5) + rng.uniform(0, 2) * noise(9)
    return (1 / (1 + np.exp(-logits))).astype(np.float32)  # type: ignore[no-any-return]
