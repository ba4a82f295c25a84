"""Fewer vertices for closed paths. Points are complex, x + iy.

All the paths of a mask go at once, as a speckled one has thousands. They lie end to end in one array, each
ending on a copy of its first point.
"""

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.complex128]
Indices = NDArray[np.intp]

# Where two sides are nearly parallel, this keeps their vertex from sliding along them.
_STIFFNESS = 0.05


def douglas_peucker(points: Points, anchors: NDArray[np.bool_], tolerances: NDArray[np.float64]) -> Indices:
    """Return the points to keep, so that no other lies farther from the path than its tolerance.

    `anchors` are always kept, and must include both ends of each path.
    """
    is_kept = anchors.copy()
    undecided = np.flatnonzero(~is_kept)
    while undecided.size:
        kept = np.flatnonzero(is_kept)
        side = np.searchsorted(kept, undecided)
        first, last = kept[side - 1], kept[side]
        excess = _distances(points[undecided], points[first], points[last]) - tolerances[undecided]
        starts = np.flatnonzero(np.diff(side, prepend=0))
        lengths = np.diff(starts, append=len(side))
        # Among equally far points the middle one is taken, or a comb would be split tooth by tooth.
        rank = excess - 1e-9 * abs(2 * undecided - first - last)
        is_too_far = np.repeat(np.maximum.reduceat(excess, starts) > 1e-9, lengths)
        is_farthest = rank == np.repeat(np.maximum.reduceat(rank, starts), lengths)
        is_kept[undecided[is_too_far & is_farthest]] = True
        undecided = undecided[is_too_far & ~is_farthest]
    return np.flatnonzero(is_kept)


def fitting_shifts(points: Points, kept: Indices, before: Indices) -> Points:
    """Return the move of each kept point that brings its two sides onto their least-squares lines.

    Chords cut across every bulge, so a path through points of the outline encloses too little.
    `before` gives, for each kept point, the one at which its incoming side starts.
    """
    vertices = points[kept]
    counts = np.diff(kept, append=len(points))
    normals = 1j * np.sign(np.roll(vertices, -1) - vertices)
    side = np.repeat(np.arange(len(kept)), counts)
    offsets = ((points - vertices[side]) * normals[side].conj()).real
    along = (np.arange(len(points)) - kept[side]) / counts[side]
    mean = np.add.reduceat(offsets, kept) / counts
    moment = np.add.reduceat(offsets * along, kept) / counts
    at_start, at_end = 4 * mean - 6 * moment, 6 * moment - 2 * mean
    # The normal equations of the two sides, for z = dx + i dy: a z + b conj(z) = pull.
    pull = at_start * normals + (at_end * normals)[before]
    a, b = 1 + _STIFFNESS, (normals**2 + normals[before] ** 2) / 2
    return np.asarray((a * pull - b * pull.conj()) / (a * a - abs(b) ** 2))


def _distances(points: Points, starts: Points, ends: Points) -> NDArray[np.float64]:
    """From each point to its line segment."""
    sides, offsets = ends - starts, points - starts
    along = (offsets * sides.conj()).real / np.maximum(sides.real**2 + sides.imag**2, 1e-9)
    return np.asarray(np.abs(offsets - along.clip(0, 1) * sides))
