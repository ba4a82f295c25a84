"""COCO JSON: data sets and result lists."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pgmcore.files.atomic import atomic_write
from pgmcore.files.folder import ImageFolder
from pgmcore.formats.dataset import (
    Box,
    Dataset,
    EntriesByName,
    Entry,
    Id,
    Record,
    as_id,
    declared_size,
    locate,
    number,
    read_text,
)
from pgmcore.formats.polygons import trace_polygons
from pgmcore.formats.rle import encode_rle
from pgmcore.formats.writer import Encoder, Finished, Writer

FORMAT_VERSION = 1
_BOX_KEYS = {"id", "image_id", "file_name", "category_id", "bbox", "score"}
_IMAGE_KEYS = {"id", "file_name", "width", "height"}
_LISTS = {"images", "annotations", "categories", "without_mask"}
# What a record says about its mask.
MASK_KEYS = ("segmentation", "area", "status", "mask_score", "flags", "message")


def read_coco(path: Path, folder: ImageFolder, *, keep_masks: bool = False) -> Dataset:
    """Read a data set or a result list. Masks already in it are dropped, unless `keep_masks` is set."""
    content = _load(path, keep_masks)
    if isinstance(content, list):
        dataset = Dataset(_group_results(_objects(content, "the list", path), folder), is_result_list=True)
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

    try:
        return json.loads(read_text(path), object_hook=without_mask)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None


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
    categories = _objects(content.get("categories") or [], '"categories"', path, ["id"])
    return {as_id(category["id"]): category | {"id": as_id(category["id"])} for category in categories}


def _read_dataset(content: dict[str, Any], folder: ImageFolder, path: Path) -> Dataset:
    entries: dict[Id, Entry] = {}
    for image in _objects(content["images"], '"images"', path, ["id"]):
        entry = locate(folder, str(image.get("file_name") or image["id"]))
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


def _group_results(items: list[dict[str, Any]], folder: ImageFolder) -> list[Entry]:
    by_name = EntriesByName(folder)
    for item in items:
        entry = by_name[str(item.get("file_name") or item.get("image_id"))]
        entry.id = _image_id(item["image_id"]) if "image_id" in item else None
        entry.boxes.append(_box(item))
    return by_name.entries


def _image_id(value: Any) -> Id:
    """Text ids such as "000139" stay text, or they would no longer match the ground truth's."""
    return value if isinstance(value, str) else as_id(value)


def _others(item: dict[str, Any], known: set[str]) -> dict[str, Any] | None:
    return {key: value for key, value in item.items() if key not in known} or None


def _box(item: dict[str, Any]) -> Box:
    box = Box(None, extra=_others(item, _BOX_KEYS))
    box.id, box.class_id = (
        None if item.get(key) is None else as_id(item[key]) for key in ("id", "category_id")
    )
    try:
        box.confidence = None if item.get("score") is None else number(item["score"], "score")
        bbox = item.get("bbox")
        if not isinstance(bbox, list) or len(bbox) != 4:
            raise ValueError(f"bbox must be [x, y, width, height], got {bbox!r:.60}")
        x, y, width, height = (number(value, "bbox") for value in bbox)
        box.corners = (x, y, number(round(x + width, 9)), number(round(y + height, 9)))
    except ValueError as error:
        box.problem = str(error)
    return box


class RleEncoder(Encoder):
    def add(self, index: int, box: Box, mask: NDArray[np.bool_], left: int, top: int) -> Any:
        return encode_rle(mask, left, top, self.width, self.height)


class PolygonEncoder(RleEncoder):
    def add(self, index: int, box: Box, mask: NDArray[np.bool_], left: int, top: int) -> Any:
        if box.extra and box.extra.get("iscrowd"):  # COCO defines crowds as RLE
            return super().add(index, box, mask, left, top)
        return [np.add(part, (left, top)).ravel().tolist() for part in trace_polygons(mask)]


class CocoWriter(Writer):
    encoder: type[Encoder] = RleEncoder

    def sibling(self, name: str) -> Path:
        return self.output.with_name(f"{self.output.stem}.{name}")

    def paths(self, dataset: Dataset) -> Iterator[Path]:
        yield self.output

    def write(self, dataset: Dataset, finished: Finished) -> None:
        with atomic_write(self.output, "w") as file:
            write_coco(file, dataset, finished)


class CocoPolygonWriter(CocoWriter):
    encoder = PolygonEncoder


def write_coco(file: IO[str], dataset: Dataset, finished: Finished) -> None:
    """Stream the JSON. Only boxes with a mask are annotations: trainers would learn from empty ones."""
    images, without_mask = [], []

    def annotations() -> Iterator[dict[str, Any]]:
        for entry, outcome in finished:
            if outcome["size"]:
                width, height = outcome["size"]
                image = {"id": entry.id, "file_name": entry.name, "width": width, "height": height}
                images.append(_compact(image | (entry.extra or {})))
            for box, record in zip(entry.boxes, outcome["records"], strict=True):
                item = _annotation(entry, box, record)
                if record["status"] != "ok":
                    without_mask.append(_compact(item | {"file_name": entry.name}))
                else:
                    yield item | {"file_name": entry.name} if dataset.is_result_list else item

    if not dataset.is_result_list:
        header: dict[str, Any] = {"info": {}} | dataset.extra | {"pgmcore_format": FORMAT_VERSION}
        file.write(_compact(header)[:-1] + ',\n"annotations":')
    _write_list(file, map(_compact, annotations()))
    if not dataset.is_result_list:
        categories = map(_compact, dataset.categories.values())
        for key, items in (("images", images), ("categories", categories), ("without_mask", without_mask)):
            file.write(f',\n"{key}":')
            _write_list(file, items)
        file.write("}")
    file.write("\n")


def _annotation(entry: Entry, box: Box, record: Record) -> dict[str, Any]:
    item: dict[str, Any] = {"id": box.id, "image_id": entry.id, "category_id": box.class_id, "iscrowd": 0}
    item |= {key: value for key, value in (box.extra or {}).items() if key not in MASK_KEYS}
    item["bbox"] = None
    if record["corners"]:
        x0, y0, x1, y1 = record["corners"]
        item["bbox"] = [x0, y0, round(x1 - x0, 9), round(y1 - y0, 9)]
    item["status"] = record["status"]
    # COCO's evaluation ranks by "score", so a detector's confidence keeps that name.
    item["score"] = record.get("score") if box.confidence is None else box.confidence
    item["mask_score"] = record.get("score")
    if record["status"] != "ok":
        return item | {"message": record["message"]}
    return item | {"flags": record["flags"], "area": record["area"], "segmentation": record["shape"]}


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _write_list(file: IO[str], items: Iterable[str]) -> None:
    file.write("[")
    for position, item in enumerate(items):
        file.write(f",\n{item}" if position else f"\n{item}")
    file.write("\n]")
