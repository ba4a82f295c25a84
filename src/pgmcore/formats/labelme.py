"""LabelMe JSON: a file for each photo, with shapes in pixels."""

import base64
import math
from pathlib import Path
from typing import Any

from pgmcore.files.folder import ImageFolder
from pgmcore.files.images import read_mask
from pgmcore.formats.dataset import Annotation, Entry, declared_size, locate_described, number
from pgmcore.formats.json_files import load_json, objects, other_fields
from pgmcore.formats.masks import Patch, Polygons
from pgmcore.formats.shapes import ellipse, join_groups, polygon, without_area

_SHAPE_KEYS = {"label", "points", "shape_type", "mask", "score", "direction"}


def labelme_entry(root: Path, name: str, folder: ImageFolder) -> Entry:
    """Read the JSON file with that name under `root`."""
    try:
        content = load_json(root / name)
    except (OSError, ValueError) as error:
        return Entry(locate_described(folder, name, "").name, problem=str(error))
    entry = locate_described(folder, name, str(content["imagePath"] or ""))
    try:
        entry.declared_size = declared_size(content.get("imageWidth"), content.get("imageHeight"))
        shapes = objects(content["shapes"], '"shapes"', Path(name))
    except ValueError as error:
        return Entry(entry.name, problem=f"{name}: {error}")
    entry.boxes = join_groups([_box(shape, name) for shape in shapes])
    return entry


def _box(shape: dict[str, Any], name: str) -> Annotation:
    filled = {key: value for key, value in shape.items() if value not in (None, "", {}, [])}
    box = Annotation(None, class_name=str(filled.get("label", "")), extra=other_fields(filled, _SHAPE_KEYS))
    try:
        box.confidence = number(filled["score"], "score") if "score" in filled else None
        _read_shape(box, str(filled.get("shape_type", "polygon")), _coordinates(shape.get("points")), shape)
    except (OSError, ValueError) as error:
        box.corners, box.problem = None, f"{name}: {error}"
    return box


def _coordinates(points: Any) -> list[float]:
    if not isinstance(points, list) or not all(isinstance(each, list) and len(each) == 2 for each in points):
        raise ValueError(f"points must be pairs of x and y, got {points!r:.60}")
    return [number(value, "a point") for point in points for value in point]


def _read_shape(box: Annotation, kind: str, coordinates: list[float], shape: dict[str, Any]) -> None:
    match kind, coordinates:
        case "polygon", _:
            box.set_mask(polygon(coordinates))
        case "rectangle", [x0, y0, x1, y1]:
            # The points are where the drag began and ended.
            box.corners = min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)
        case "rectangle" | "rotation" | "oriented_rectangle", _ if len(coordinates) == 8:
            outline = Polygons.of([coordinates])
            box.corners = outline.bounds()
            box.turned = outline if len(set(coordinates[::2])) > 2 else None
        case "circle", [x, y, rim_x, rim_y]:
            radius = math.hypot(rim_x - x, rim_y - y)
            box.set_mask(ellipse(x, y, radius, radius))
        case "mask", [left, top, _, _]:
            pixels = read_mask(base64.b64decode(str(shape.get("mask"))))[0]
            box.set_mask(Patch.of(pixels, int(left), int(top)))
        case "point" | "points" | "line" | "linestrip", _:
            without_area(box, kind)
        case _:
            raise ValueError(f"cannot read a shape of type {kind:.60} with {len(coordinates) // 2} points")
