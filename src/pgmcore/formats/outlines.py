"""The boundary of a mask, along the edges of its pixels.

COCO and YOLO polygons cannot have holes. Each hole is therefore tied to the outline around it by a
bridge of zero width, walked once in each direction.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Steps(NamedTuple):
    """Every pixel edge on the boundary, in order. Each part ends on a copy of its first step."""

    # Of the edge, as x + iy.
    middles: NDArray[np.complex128]
    # Of the object's pixel beside it.
    centres: NDArray[np.complex128]
    parts: NDArray[np.intp]
    on_bridge: NDArray[np.bool_]


def trace_outlines(mask: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    """Return each closed boundary of the mask, round a part or a hole, as an (n, 2) array of x, y."""
    points, following = _edge_loops(mask)
    return _corners(points, list(_loops(following)))


def trace_parts(mask: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    """Return one (n, 2) array of x, y for each connected part of the mask, holes included."""
    points, copied, loops = _bridged_loops(mask)
    return _corners(np.concatenate([points, points[copied]]), loops)


def trace_steps(mask: NDArray[np.bool_]) -> Steps:
    """Walk round each part of a mask that is not empty, and round its holes."""
    points, copied, loops = _bridged_loops(mask)
    path = np.fromiter(chain.from_iterable([*loop, loop[0]] for loop in loops), np.intp)
    parts = np.repeat(np.arange(len(loops)), [len(loop) + 1 for loop in loops])
    is_copy = path >= len(points)
    is_edge = is_copy | (path % 2 == 0)
    edges = np.concatenate([np.arange(len(points)), copied])[path[is_edge]] // 2
    parts, is_copy = parts[is_edge], is_copy[is_edge]
    on_bridge = np.isin(edges, copied // 2)
    start, end = (points[2 * edges + each] @ (1, 1j) for each in (0, 1))
    # The horizontal edges that follow each vertical one. A bridge has none, nor has the end of a part.
    across = (np.roll(start, -1) - end).real.astype(np.intp)
    across[(on_bridge & ~is_copy) | (np.diff(parts, append=-1) != 0)] = 0
    counts = 1 + abs(across)
    owner = np.repeat(np.arange(len(edges)), counts)
    place = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    headings = np.where(place == 0, (end - start)[owner], np.sign(across)[owner])
    middles = end[owner] + (place - 0.5) * headings
    return Steps(middles, middles + 0.5j * headings, parts[owner], on_bridge[owner] & (place == 0))


def _bridged_loops(mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp], list[list[int]]]:
    """Return the points, those that bridges visit again, and a loop for each part, which indexes both."""
    points, following = _edge_loops(mask)
    firsts = [loop[0] for loop in _loops(following)]
    # A loop that is first met at the end of a run goes round a hole.
    outlines, holes = [first for first in firsts if first % 4 == 0], [first for first in firsts if first % 4]
    copied: list[int] = []
    for hole in holes:
        # The point before it is the top of the same run's start, on a loop that was met earlier.
        shore = hole - 1
        copied += [hole, shore]
        following += [following[hole], following[shore]]
        following[shore], following[hole] = len(following) - 2, len(following) - 1
    return points, np.array(copied, np.intp), [_walk(following, first) for first in outlines]


def _row_changes(mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the rows and columns at which runs of True start and end, alternating, in raster order."""
    padded = np.zeros((mask.shape[0], mask.shape[1] + 2), bool)
    padded[:, 1:-1] = mask
    return np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), mask.shape[1] + 1)


def _edge_loops(mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], list[int]]:
    """Return both ends of each vertical pixel edge on the boundary, and the point that follows each.

    Edge k runs from point 2k to point 2k + 1: upwards where a run starts, downwards where it ends.
    """
    rows, columns = _row_changes(mask)
    points = np.repeat(np.stack([columns, rows], axis=1), 2, axis=0)
    points[0::4, 1] += 1
    points[3::4, 1] += 1
    # Horizontal edges do not overlap, so in raster order the k-th arrival is joined to the k-th departure.
    places = points[:, 1] * (mask.shape[1] + 1) + points[:, 0]
    departures, arrivals = (2 * np.argsort(places[end::2], kind="stable") + end for end in (0, 1))
    successors = np.arange(1, len(points) + 1)
    successors[arrivals] = departures
    return points, successors.tolist()


def _loops(following: list[int]) -> Iterator[list[int]]:
    seen: set[int] = set()
    for first in range(0, len(following), 2):
        if first not in seen:
            loop = _walk(following, first)
            seen.update(loop)
            yield loop


def _walk(following: list[int], first: int) -> list[int]:
    loop = [first]
    while (point := following[loop[-1]]) != first:
        loop.append(point)
    return loop


def _corners(points: NDArray[np.intp], loops: list[list[int]]) -> list[NDArray[np.intp]]:
    """Return the points at which each loop turns. All go at once, as a speckled mask has thousands."""
    if not loops:
        return []
    path = points.take(np.fromiter(chain.from_iterable(loops), np.intp), axis=0)
    places = path[:, 0] + 1j * path[:, 1]
    owners = np.repeat(np.arange(len(loops)), [len(loop) for loop in loops])
    moves = np.flatnonzero(places != places[_previous(owners)])
    places, owners = places[moves], owners[moves]
    previous = _previous(owners)
    heading = np.sign(places - places[previous])
    turns = np.sort(previous[heading != heading[previous]])
    return np.split(path.take(moves[turns], axis=0), np.flatnonzero(np.diff(owners[turns])) + 1)


def _previous(owners: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the index before each, where every stretch of equal owners is a closed loop."""
    previous = np.arange(-1, len(owners) - 1)
    lasts = np.flatnonzero(np.diff(owners, append=-1))
    previous[np.concatenate([[0], lasts[:-1] + 1])] = lasts
    return previous
