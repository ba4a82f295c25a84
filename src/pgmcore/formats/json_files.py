"""Loads JSON annotations, and tells which tool's they are."""

import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from pgmcore.formats.dataset import read_text
from pgmcore.formats.masks import Polygons

# Fields pass through to the output, and Python copies and writes them by recursion.
_MAX_NESTING = 50
# Keys that mark the files of tools which are not read.
_OTHER_TOOLS = {
    "Label Studio's own JSON": {"data", "annotations"},
    "CreateML JSON": {"image", "annotations"},
    "a VGG Image Annotator project": {"_via_img_metadata"},
    "Datumaro JSON": {"items", "categories"},
    "Supervisely JSON": {"objects", "size"},
}


def load_json(path: Path) -> Any:
    """Return the content, with each sound list of polygons under "segmentation" as `Polygons`."""
    text = read_text(path)
    try:
        content = json.loads(text, object_hook=_compacted)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    level = [content] if isinstance(content, dict | list) else []
    for _ in range(_MAX_NESTING):
        values = chain.from_iterable(each.values() if isinstance(each, dict) else each for each in level)
        level = [value for value in values if type(value) in (dict, list)]
    if level:
        raise ValueError(f"{path} has lists or objects nested more than {_MAX_NESTING} deep")
    return content


def _compacted(item: dict[str, Any]) -> dict[str, Any]:
    """Done while parsing, since polygons are most of a large file."""
    if "image_id" in item and isinstance(polygons := item.get("segmentation"), list):
        with suppress(ValueError):
            item["segmentation"] = Polygons.of(polygons)
    return item


def json_kind(content: Any) -> str | None:
    """Return "coco", "results", "labelme" or "megadetector"."""
    keys = _keys(content)
    if isinstance(content, list):
        is_object = bool(content) and isinstance(content[0], dict)
        is_result = keys & {"image_id", "bbox", "segmentation"} or any(
            isinstance(item, dict) and "bbox" in item for item in content
        )
        return "results" if is_result or not is_object else None
    if keys >= {"images", "annotations"}:
        return "coco"
    if keys >= {"images", "detection_categories"}:
        return "megadetector"
    return "labelme" if keys >= {"shapes", "imagePath"} else None


def unknown_json(content: Any, path: Path) -> ValueError:
    keys = _keys(content)
    tool = next((tool for tool, marks in _OTHER_TOOLS.items() if keys >= marks), None)
    found = f"it looks like {tool}" if tool else f"its keys are {', '.join(sorted(keys)) or 'none':.100}"
    return ValueError(f"{path} is not COCO, LabelMe or MegaDetector JSON: {found}; export it as COCO")


def _keys(content: Any) -> set[str]:
    first = content[0] if isinstance(content, list) and content else content
    return set(first) if isinstance(first, dict) else set()


def objects(items: Any, what: str, path: Path, required: Iterable[str] = ()) -> list[dict[str, Any]]:
    """Return a list of objects that have the required keys, or raise ValueError."""
    if not isinstance(items, list):
        raise ValueError(f"{path}: {what} must be a list, got {items!r:.60}")
    for position, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise ValueError(f"{path}: item {position} of {what} must be an object, got {item!r:.60}")
        for key in required:
            if item.get(key) is None:
                raise ValueError(f'{path}: item {position} of {what} has no "{key}"')
    return items


def other_fields(item: dict[str, Any], known: set[str]) -> dict[str, Any] | None:
    return {key: value for key, value in item.items() if key not in known} or None
