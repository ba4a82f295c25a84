"""Pascal VOC XML: a file for each photo, with corners counted from 1 and both included."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from pgmcore.files.folder import ImageFolder
from pgmcore.formats.dataset import Annotation, Entry, as_id, declared_size, locate_described, number
from pgmcore.formats.shapes import polygon
from pgmcore.formats.xml_files import load_xml, text_at

# What passes through to COCO output.
_MARKS = ("difficult", "truncated", "occluded")


def voc_entry(root: Path, name: str, folder: ImageFolder) -> Entry:
    """Read the XML file with that name under `root`."""
    try:
        annotation = load_xml(root / name)
        if annotation.tag != "annotation":
            raise ValueError(f"it is not Pascal VOC or CVAT XML, as it starts with <{annotation.tag}>")
        size = declared_size(text_at(annotation, "size/width"), text_at(annotation, "size/height"))
    except (OSError, ValueError) as error:
        return Entry(locate_described(folder, name, "").name, problem=f"{name}: {error}")
    entry = locate_described(folder, name, text_at(annotation, "filename"), field="<filename>")
    entry.declared_size = size
    # The boxes of an object's <part> are not objects. One without a box keeps its place, and fails.
    entry.boxes = [
        _box(item, corners, name)
        for item in annotation.iter("object")
        for corners in item.findall("robndbox") or item.findall("bndbox") or [Element("bndbox")]
    ]
    return entry


def _box(item: Element, corners: Element, name: str) -> Annotation:
    marks = {key: as_id(text_at(item, key)) for key in _MARKS if text_at(item, key)}
    box = Annotation(None, class_name=text_at(item, "name") or None, extra=marks or None)
    try:
        outline = _outline(item)
        if corners.tag == "robndbox":
            x, y, width, height, angle = _numbers(corners, "cx", "cy", "w", "h", "angle")
            box.corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            box.turn(math.degrees(angle))
        elif len(corners) or not outline:
            x0, y0, x1, y1 = _numbers(corners, "xmin", "ymin", "xmax", "ymax")
            # Tools that count from 0 write a 0 at the photo's border.
            box.corners = (x0 - 1 if x0 >= 1 else min(x0, 0), y0 - 1 if y0 >= 1 else min(y0, 0), x1, y1)
            box.turn(_rotation(item, corners))
        if outline:
            box.set_mask(polygon(outline))
    except ValueError as error:
        box.corners, box.problem = None, f"{name}: <{corners.tag}>: {error}"
    return box


def _numbers(element: Element, *keys: str) -> list[float]:
    return [number(text_at(element, key), key) for key in keys]


def _outline(item: Element) -> list[float]:
    """Roboflow writes <x1>, <y1>, <x2> and so on; LabelMe's web tool a <pt> for each vertex."""
    leaves = (leaf for shape in item.findall("polygon")[:1] for leaf in shape.iter())
    return [number(leaf.text, leaf.tag) for leaf in leaves if leaf.tag.rstrip("0123456789") in ("x", "y")]


def _rotation(item: Element, corners: Element) -> float:
    """Return the degrees that CVAT gives among an object's attributes."""
    for key in ("rotation", "angle"):
        if number(text_at(item, key) or text_at(corners, key) or 0, key):
            raise ValueError(f"the box is turned by <{key}>, whose unit and centre VOC does not define")
    attributes = {
        text_at(each, "name"): text_at(each, "value") for each in item.findall("attributes/attribute")
    }
    return number(attributes.get("rotation") or 0, "rotation")
