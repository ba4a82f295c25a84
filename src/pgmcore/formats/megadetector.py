"""MegaDetector's batch output: x, y, width and height as fractions of the photo's size."""

from pathlib import Path
from typing import Any

from pgmcore.files.folder import ImageFolder
from pgmcore.formats.class_lists import numbered
from pgmcore.formats.coco import corners_of_bbox
from pgmcore.formats.dataset import Annotation, Dataset, EntriesByName, as_id, declared_size, number
from pgmcore.formats.json_files import objects, other_fields


def read_megadetector(content: dict[str, Any], path: Path, folder: ImageFolder) -> Dataset:
    names = content["detection_categories"]
    if not isinstance(names, dict):
        raise ValueError(f'{path}: "detection_categories" must map ids to names, got {names!r:.60}')
    by_name = EntriesByName(folder)
    for image in objects(content["images"], '"images"', path, ["file"]):
        entry = by_name[str(image["file"])]
        entry.normalised = True
        entry.extra = other_fields(image, {"file", "detections", "width", "height", "id"})
        entry.boxes += map(_box, objects(image.get("detections") or [], '"detections"', path))
        try:
            entry.declared_size = declared_size(image.get("width"), image.get("height"))
            # Not looked at is not the same as empty.
            if image.get("detections") is None:
                raise ValueError(f"MegaDetector gave no result: {image.get('failure')!s:.200}")
        except ValueError as error:
            entry.problem = f"{entry.name}: {error}"
    dataset = Dataset(by_name.entries, folder, numbered(names.items()), [path])
    dataset.extra = other_fields(content, {"images", "detection_categories", "categories"}) or {}
    return dataset


def _box(item: dict[str, Any]) -> Annotation:
    box = Annotation(None, extra=other_fields(item, {"category", "conf", "bbox"}))
    box.class_id = None if item.get("category") is None else as_id(item["category"])
    try:
        box.confidence = None if item.get("conf") is None else number(item["conf"], "conf")
        corners = corners_of_bbox(item.get("bbox"))
        if max(corners) > 2:
            raise ValueError(f"expected fractions of the photo's size, got {item['bbox']!r:.60}")
        box.corners = corners
    except ValueError as error:
        box.problem = str(error)
    return box
