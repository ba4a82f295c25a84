"""CVAT's XML for images: one file, with shapes in pixels from 0."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from pgmcore.files.folder import ImageFolder
from pgmcore.formats.dataset import Annotation, Dataset, Entry, as_id, declared_size, locate, number
from pgmcore.formats.masks import Patch
from pgmcore.formats.rle import decode_rle
from pgmcore.formats.shapes import ellipse, join_groups, polygon, without_area
from pgmcore.formats.splits import splits_named
from pgmcore.formats.xml_files import text_at


def read_cvat(root: Element, path: Path, folder: ImageFolder, first_class_id: int) -> Dataset:
    if root.find("track") is not None:
        raise ValueError(f'{path} holds CVAT\'s tracks of a video; export it as "CVAT for images"')
    entries = [_entry(image, path, folder) for image in root.findall("image")]
    # In a project's export, each task counts its images from 0.
    if len({entry.id for entry in entries}) < len(entries):
        for entry in entries:
            entry.id, entry.extra = None, {"source_id": entry.id}
    dataset = Dataset(entries, folder, sources=[path], output_format="coco-polygons")
    names = dict.fromkeys(text_at(label, "name") for label in root.findall("meta/*/labels/label"))
    dataset.categories = {at: {"id": at, "name": name} for at, name in enumerate(names, first_class_id)}
    return dataset


def _entry(image: Element, path: Path, folder: ImageFolder) -> Entry:
    name, subset = image.get("name", ""), image.get("subset", "")
    entry = locate(folder, f"{subset}/{name}" if subset else name)
    if entry.problem and subset:
        entry = locate(folder, name)
    entry.id = as_id(image.get("id")) if image.get("id") else None
    entry.splits = splits_named(subset)
    try:
        entry.declared_size = declared_size(image.get("width"), image.get("height"))
    except ValueError as error:
        entry.problem = f"{entry.name}: {error}"
    # A tag describes the whole photo.
    entry.boxes = join_groups([_box(shape, path) for shape in image if shape.tag != "tag"])
    return entry


def _box(shape: Element, path: Path) -> Annotation:
    attributes: dict[str, Any] = {
        each.get("name", ""): each.text or "" for each in shape.findall("attribute")
    }
    if "occluded" in shape.attrib:
        attributes["occluded"] = shape.get("occluded") == "1"
    extra: dict[str, Any] = {"attributes": attributes} if attributes else {}
    if group := as_id(shape.get("group_id", 0)):
        extra["group_id"] = group
    box = Annotation(None, class_name=shape.get("label"), extra=extra or None)
    try:
        _read_shape(box, shape)
    except ValueError as error:
        box.corners, box.problem = None, f"{path.name}: <{shape.tag}>: {error}"
    return box


def _read_shape(box: Annotation, shape: Element) -> None:
    def numbers(*keys: str) -> list[float]:
        return [number(shape.get(key), key) for key in keys]

    def listed(key: str) -> list[float]:
        return [number(word, key) for word in shape.get(key, "").replace(";", ",").split(",")]

    degrees = number(shape.get("rotation", 0), "rotation")
    match shape.tag:
        case "box":
            x0, y0, x1, y1 = numbers("xtl", "ytl", "xbr", "ybr")
            box.corners = (x0, y0, x1, y1)
            box.turn(degrees)
        case "polygon":
            box.set_mask(polygon(listed("points")))
        case "ellipse":
            x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
            box.set_mask(ellipse(x, y, radius_x, radius_y, degrees))
        case "mask":
            left, top, width, height = map(int, numbers("left", "top", "width", "height"))
            # CVAT's runs follow rows, and COCO's columns.
            pixels, below, beside = decode_rle(
                {"size": [width, height], "counts": [*map(int, listed("rle"))]}
            )
            if not pixels.size:
                raise ValueError("the mask is empty")
            box.set_mask(Patch.of(pixels.T, left + beside, top + below))
        case kind:
            without_area(box, kind)
