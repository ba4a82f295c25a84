"""What the shapes of drawing tools have in common."""

import numpy as np

from pgmcore.formats.dataset import Annotation
from pgmcore.formats.masks import Polygons

_ELLIPSE_VERTICES = 64


def polygon(coordinates: list[float]) -> Polygons:
    if len(coordinates) < 6:
        raise ValueError("a polygon needs three points")
    return Polygons.of([coordinates])


def ellipse(x: float, y: float, radius_x: float, radius_y: float, degrees: float = 0) -> Polygons:
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)
    points = (radius_x * np.cos(angles) + 1j * radius_y * np.sin(angles)) * np.exp(1j * np.radians(degrees))
    return polygon((points + complex(x, y)).view(np.float64).round(2).tolist())


def without_area(box: Annotation, kind: str) -> None:
    box.skipped = f"a shape of type {kind} encloses nothing"


def join_groups(boxes: list[Annotation]) -> list[Annotation]:
    """Polygons of one class that share a group are the parts of one object."""
    joined: list[Annotation] = []
    firsts: dict[tuple[str | None, str], Annotation] = {}
    for box in boxes:
        group = (box.extra or {}).get("group_id")
        if group is not None and isinstance(box.mask, Polygons):
            first = firsts.setdefault((box.class_name, str(group)), box)
            if first is not box and isinstance(first.mask, Polygons):
                first.corners = None
                first.set_mask(Polygons(first.mask.parts + box.mask.parts))
                continue
        joined.append(box)
    return joined
