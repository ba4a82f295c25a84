"""Masks as polygons, placed for the way that each format is drawn.

pycocotools fills the pixels whose centres lie inside a polygon, so COCO's polygons follow the mask's edge.
Ultralytics also paints the polygon's own line, so YOLO's run through the mask's outermost pixels.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmcore.formats.outlines import Steps, trace_parts, trace_steps
from pgmcore.formats.simplify import Points, douglas_peucker, fitting_shifts

Polygon = NDArray[np.float64]

DEFAULT_TOLERANCE = 1.5
# Where in its pixel a YOLO vertex lies. Ultralytics truncates it and supervision rounds it, to the same.
YOLO_VERTEX_OFFSET = 0.45
# supervision paints a COCO polygon's line too, which adds a pixel on the right and below. Drawing those
# sides this far in takes back some of that, and passes no pixel's centre.
_FAR_SIDE_INSET = 0.4
# A part with less area than this for each pixel of its outline gets a smaller tolerance, in proportion.
_FULL_THICKNESS = 10
# Vertices of a part among which the shortest bridge to another part is sought.
_BRIDGE_CANDIDATES = 128


def checked_tolerance(tolerance: float) -> float:
    if not 0 <= tolerance < np.inf:
        raise ValueError(f"the tolerance must be a number of pixels from 0 up, got {tolerance}")
    return float(tolerance)


def coco_polygons(mask: NDArray[np.bool_], tolerance: float = DEFAULT_TOLERANCE) -> list[Polygon]:
    """Return an (n, 2) array of x, y for each part of the mask. A `tolerance` of 0 pixels loses nothing."""
    if checked_tolerance(tolerance) == 0 or not mask.any():
        return [part.astype(np.float64) for part in trace_parts(mask)]
    steps = trace_steps(mask)
    inward = steps.centres - steps.middles
    inset = min(_FAR_SIDE_INSET, tolerance / 2) * (inward.real + inward.imag < 0)
    vertices, parts = _simplified(steps.middles + inset * np.sign(inward), steps, tolerance)
    return _split(_as_pairs(vertices).clip(0, mask.shape[::-1]).round(1), parts)


def yolo_polygon(mask: NDArray[np.bool_], tolerance: float = DEFAULT_TOLERANCE) -> Polygon:
    """Return one (n, 2) array of x, y for a mask that is not empty."""
    steps = trace_steps(mask)
    vertices, parts = _simplified(steps.centres, steps, checked_tolerance(tolerance))
    pixels = np.floor(_as_pairs(vertices)).clip(0, np.subtract(mask.shape[::-1], 1))
    polygon = join_polygons(_split(pixels + YOLO_VERTEX_OFFSET, parts))
    # With fewer than three vertices, the line would be read as a box.
    return polygon if len(polygon) >= 3 else polygon[[0, -1, -1]]


def join_polygons(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Return a single polygon: the longest part, with a short bridge to each of the others."""
    main, *others = sorted(parts, key=len, reverse=True)
    detours = []
    for part in others:
        main_step, part_step = (len(polygon) // _BRIDGE_CANDIDATES + 1 for polygon in (main, part))
        dx, dy = (main[::main_step, axis, None] - part[::part_step, axis] for axis in (0, 1))
        distances = dx * dx + dy * dy
        near_main, near_part = divmod(int(distances.argmin()), distances.shape[1])
        start = near_part * part_step
        detours.append((near_main * main_step, np.concatenate([part[start:], part[: start + 1]])))
    pieces, done = [], 0
    for vertex, detour in sorted(detours, key=lambda pair: pair[0]):
        pieces += [main[done : vertex + 1], detour]
        done = vertex
    return np.concatenate([*pieces, main[done:]])


def _simplified(points: Points, steps: Steps, tolerance: float) -> tuple[Points, NDArray[np.intp]]:
    """Return the vertices of all parts, and the part of each."""
    is_first, is_last = (np.diff(steps.parts, **{end: -1}) != 0 for end in ("prepend", "append"))
    thickness = _thickness(steps, is_last)
    tolerances = np.minimum(tolerance * np.minimum(1, thickness / _FULL_THICKNESS), thickness / 2)
    kept = douglas_peucker(points, is_first | is_last | steps.on_bridge, tolerances[steps.parts])
    before = np.arange(-1, len(kept) - 1)
    before[is_first[kept]] = np.flatnonzero(is_last[kept]) - 1
    shifts = fitting_shifts(points, kept, before)
    # Both ways over a bridge must stay on one line.
    limits = np.where(steps.on_bridge[kept], 0, tolerances[steps.parts[kept]])
    vertices = points[kept] + np.sign(shifts) * np.minimum(abs(shifts), limits)
    return vertices[~is_last[kept]], steps.parts[kept][~is_last[kept]]


def _thickness(steps: Steps, is_last: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return each part's area over the length of its outline."""
    triangles = (steps.middles.conj() * np.roll(steps.middles, -1)).imag / 2
    areas = np.bincount(steps.parts, np.where(is_last, 0, triangles))
    return np.abs(areas) / np.bincount(steps.parts)


def _as_pairs(points: Points) -> Polygon:
    return np.stack([points.real, points.imag], axis=1)


def _split(vertices: Polygon, parts: NDArray[np.intp]) -> list[Polygon]:
    return np.split(vertices, np.flatnonzero(np.diff(parts)) + 1)
