"""Reads COCO JSON: data sets and result lists."""

import json
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from pgmcore.files.folder import ImageFolder
from pgmcore.formats.dataset import (
    Annotation,
    Dataset,
    EntriesByName,
    Entry,
    Id,
    as_id,
    declared_size,
    locate,
    number,
    read_text,
)

FORMAT_VERSION = 1
# Fields pass through to the output, and Python copies and writes them by recursion.
_MAX_NESTING = 50
_BOX_KEYS = {"id", "image_id", "file_name", "category_id", "bbox", "score"}
_IMAGE_KEYS = {"id", "file_name", "width", "height"}
_LISTS = {"images", "annotations", "categories", "without_mask"}
# What a record says about its mask.
MASK_KEYS = ("segmentation", "area", "status", "mask_score", "flags", "message")


def read_coco(path: Path, folder: ImageFolder, *, keep_masks: bool = False) -> Dataset:
    """Read a data set or a result list. Masks already in it are dropped, unless `keep_masks` is set."""
    content = _load(path, keep_masks)
    if isinstance(content, list):
        dataset = Dataset(_group_results(content, folder, path), is_result_list=True)
    elif isinstance(content, dict) and "images" in content and "annotations" in content:
        dataset = _read_dataset(content, folder, path)
    else:
        raise ValueError(f'{path} is not COCO: expected "images" and "annotations", or a list of results')
    dataset.sources.append(path)
    return dataset


def read_categories(path: Path) -> dict[Id, dict[str, Any]]:
    content = _load(path, keep_masks=False)
    return _categories(content if isinstance(content, dict) else {}, path)


def _load(path: Path, keep_masks: bool) -> Any:
    def without_mask(item: dict[str, Any]) -> dict[str, Any]:
        # Dropped while parsing, since masks are most of a large file.
        if "mask_score" in item and item.get("score") == item["mask_score"]:
            item.pop("score", None)
        if "bbox" in item and not keep_masks:
            for key in MASK_KEYS if "mask_score" in item else MASK_KEYS[:2]:
                item.pop(key, None)
        return item

    text = read_text(path)
    try:
        content = json.loads(text, object_hook=without_mask)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    level = [content] if isinstance(content, dict | list) else []
    for _ in range(_MAX_NESTING):
        values = chain.from_iterable(each.values() if isinstance(each, dict) else each for each in level)
        level = [value for value in values if type(value) in (dict, list)]
    if level:
        raise ValueError(f"{path} has lists or objects nested more than {_MAX_NESTING} deep")
    return content


def _objects(items: Any, what: str, path: Path, required: Iterable[str] = ()) -> list[dict[str, Any]]:
    if not isinstance(items, list):
        raise ValueError(f"{path}: {what} must be a list, got {items!r:.60}")
    for position, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise ValueError(f"{path}: item {position} of {what} must be an object, got {item!r:.60}")
        for key in required:
            if item.get(key) is None:
                raise ValueError(f'{path}: item {position} of {what} has no "{key}"')
    return items


def _categories(content: dict[str, Any], path: Path) -> dict[Id, dict[str, Any]]:
    categories: dict[Id, dict[str, Any]] = {}
    for item in _objects(content.get("categories") or [], '"categories"', path, ["id"]):
        class_id = as_id(item["id"])
        if categories.get(class_id, item).get("name") != item.get("name"):
            raise ValueError(f"{path}: two categories have the id {class_id}")
        categories[class_id] = item | {"id": class_id}
    return categories


def _read_dataset(content: dict[str, Any], folder: ImageFolder, path: Path) -> Dataset:
    if (version := content.get("pgmcore_format", FORMAT_VERSION)) != FORMAT_VERSION:
        raise ValueError(f"{path} has pgmcore_format {version!r:.60}; this release reads {FORMAT_VERSION}")
    entries: dict[Id, Entry] = {}
    for image in _objects(content["images"], '"images"', path, ["id"]):
        entry = locate(folder, _photo_name(image, "id"))
        if entries.setdefault(as_id(image["id"]), entry) is not entry:
            raise ValueError(f"{path}: two images have the id {image['id']}")
        entry.id, entry.extra = _image_id(image["id"]), _others(image, _IMAGE_KEYS)
        try:
            entry.declared_size = declared_size(image.get("width"), image.get("height"))
        except ValueError as error:
            entry.problem = f"{entry.name}: {error}"
    for key in ("annotations", "without_mask"):
        for item in _objects(content.get(key) or [], f'"{key}"', path):
            image_id = as_id(item.get("image_id"))
            if image_id not in entries:
                orphan = Entry(str(image_id), problem=f'no image has the id {image_id} in "images"')
                entries[image_id] = locate(folder, str(item["file_name"])) if "file_name" in item else orphan
                entries[image_id].id = image_id
            entries[image_id].boxes.append(_box(item))
    return Dataset(list(entries.values()), _categories(content, path), extra=_others(content, _LISTS) or {})


def _group_results(items: list[Any], folder: ImageFolder, path: Path) -> list[Entry]:
    by_name = EntriesByName(folder)
    for item in _objects(items, "the list", path):
        entry = by_name[_photo_name(item, "image_id")]
        if (image_id := item.get("image_id")) is not None:
            if entry.id is not None and as_id(entry.id) != as_id(image_id):
                raise ValueError(f"{path}: {entry.name} has two image ids, {entry.id} and {image_id}")
            entry.id = _image_id(image_id)
        entry.boxes.append(_box(item))
    return by_name.entries


def _photo_name(item: dict[str, Any], id_key: str) -> str:
    return str(item.get("file_name") or _image_id(item.get(id_key)))


def _image_id(value: Any) -> Id:
    """Text ids such as "000139" stay text, or they would no longer match the ground truth's."""
    return value if isinstance(value, str) else as_id(value)


def _others(item: dict[str, Any], known: set[str]) -> dict[str, Any] | None:
    return {key: value for key, value in item.items() if key not in known} or None


def _box(item: dict[str, Any]) -> Annotation:
    box = Annotation(None, extra=_others(item, _BOX_KEYS))
    box.id, box.class_id = (
        None if item.get(key) is None else as_id(item[key]) for key in ("id", "category_id")
    )
    try:
        box.confidence = None if item.get("score") is None else number(item["score"], "score")
        bbox = item.get("bbox")
        if not isinstance(bbox, list) or len(bbox) != 4:
            raise ValueError(f"bbox must be [x, y, width, height], got {bbox!r:.60}")
        x, y, width, height = (number(value, "bbox") for value in bbox)
        box.corners = (x, y, round(x + width, 9), round(y + height, 9))
    except ValueError as error:
        box.problem = str(error)
    return box
