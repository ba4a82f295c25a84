"""Reads COCO JSON: data sets and result lists."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pgmcore.files.folder import ImageFolder
from pgmcore.formats.dataset import (
    Annotation,
    Categories,
    Dataset,
    EntriesByName,
    Entry,
    Id,
    as_id,
    declared_size,
    locate,
    number,
)
from pgmcore.formats.json_files import objects, other_fields
from pgmcore.formats.masks import Corners, Polygons, Rle, StoredMask
from pgmcore.formats.splits import SPLITS

FORMAT_VERSION = 1
_BOX_KEYS = {"id", "image_id", "file_name", "category_id", "bbox", "score", "segmentation"}
# What we add to an annotation. Without "mask_score", these names are someone else's.
_OUR_KEYS = {"status", "mask_score", "mask_bbox", "flags", "message"}
_IMAGE_KEYS = {"id", "file_name", "width", "height"}
_LISTS = {"images", "annotations", "categories", "without_mask"}
# Detectron2's values of "bbox_mode".
_CORNERS_MODE, _SIZE_MODE = 0, 1


def read_coco(content: dict[str, Any], path: Path, folder: ImageFolder, *, keep_masks: bool) -> Dataset:
    check_version(content, path)
    entries = read_images(content, path, folder)
    for key in ("annotations", "without_mask"):
        for item in objects(content.get(key) or [], f'"{key}"', path):
            image_id = as_id(item.get("image_id"))
            if image_id not in entries:
                orphan = Entry(str(image_id), problem=f'no image has the id {image_id} in "images"')
                entries[image_id] = locate(folder, str(item["file_name"])) if "file_name" in item else orphan
                entries[image_id].id = image_id
            entries[image_id].boxes.append(_box(item, keep_masks))
    dataset = Dataset(list(entries.values()), folder, read_categories(content, path), [path])
    dataset.extra = other_fields(content, _LISTS) or {}
    return _with_output_format(dataset)


def read_results(
    items: list[Any], path: Path, folder: ImageFolder, images: dict[Id, Entry], *, keep_masks: bool
) -> Dataset:
    """`images` are those of the data set that the results refer to, if it was given."""
    by_name = EntriesByName(folder)
    for item in objects(items, "the list", path):
        image_id = item.get("image_id")
        image = images.get(as_id(image_id))
        if images and not image and not item.get("file_name"):
            raise ValueError(f"{path}: the image id {image_id!s:.60} is not among the images of --names")
        entry = by_name[str(item.get("file_name") or (image.name if image else _image_id(image_id)))]
        if image and not image.problem and not entry.problem and entry.name != image.name:
            raise ValueError(f"{path}: image {image_id} is {entry.name} here, but {image.name} in --names")
        if image:
            entry.declared_size, entry.extra = image.declared_size, image.extra
        if image_id is not None:
            if entry.id is not None and as_id(entry.id) != as_id(image_id):
                raise ValueError(f"{path}: {entry.name} has two image ids, {entry.id} and {image_id}")
            entry.id = _image_id(image_id)
        entry.boxes.append(_box(item, keep_masks))
    return _with_output_format(Dataset(by_name.entries, folder, sources=[path], is_result_list=True))


def check_version(content: dict[str, Any], path: Path) -> None:
    if (version := content.get("pgmcore_format", FORMAT_VERSION)) != FORMAT_VERSION:
        raise ValueError(f"{path} has pgmcore_format {version!r:.60}; this release reads {FORMAT_VERSION}")


def read_images(content: dict[str, Any], path: Path, folder: ImageFolder) -> dict[Id, Entry]:
    entries: dict[Id, Entry] = {}
    for image in objects(content.get("images", []), '"images"', path, ["id"]):
        entry = locate(folder, str(image.get("file_name") or _image_id(image["id"])))
        if entries.setdefault(as_id(image["id"]), entry) is not entry:
            raise ValueError(f"{path}: two images have the id {image['id']}")
        entry.id, entry.extra = _image_id(image["id"]), other_fields(image, _IMAGE_KEYS)
        entry.splits = tuple(split for split in SPLITS if split in str(image.get("split")).split("+"))
        try:
            entry.declared_size = declared_size(image.get("width"), image.get("height"))
        except ValueError as error:
            entry.problem = f"{entry.name}: {error}"
    return entries


def read_categories(content: dict[str, Any], path: Path) -> Categories:
    categories: Categories = {}
    for item in objects(content.get("categories") or [], '"categories"', path, ["id"]):
        class_id = as_id(item["id"])
        if categories.get(class_id, item).get("name") != item.get("name"):
            raise ValueError(f"{path}: two categories have the id {class_id}")
        categories[class_id] = item | {"id": class_id}
    return categories


def corners_of_bbox(bbox: Any, mode: Any = _SIZE_MODE) -> Corners:
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise ValueError(f"bbox must be [x, y, width, height], got {bbox!r:.60}")
    x, y, width, height = (number(value, "bbox") for value in bbox)
    if mode == _CORNERS_MODE:
        return x, y, width, height
    if mode != _SIZE_MODE:
        raise ValueError(f"bbox_mode must be 0 (corners) or 1 (corner and size), got {mode!r:.60}")
    return x, y, round(x + width, 9), round(y + height, 9)


def _with_output_format(dataset: Dataset) -> Dataset:
    has_polygons = any(isinstance(box.mask, Polygons) for box in dataset.boxes())
    return replace(dataset, output_format="coco-polygons" if has_polygons else "coco")


def _image_id(value: Any) -> Id:
    """Text ids such as "000139" stay text, or they would no longer match the ground truth's."""
    return value if isinstance(value, str) else as_id(value)


def _box(item: dict[str, Any], keep_masks: bool) -> Annotation:
    is_ours = "mask_score" in item
    box = Annotation(None, extra=other_fields(item, _BOX_KEYS | _OUR_KEYS if is_ours else _BOX_KEYS))
    box.id, box.class_id = (
        None if item.get(key) is None else as_id(item[key]) for key in ("id", "category_id")
    )
    if is_ours:
        _recall(box, item)
    try:
        if item.get("score") is not None and item["score"] != item.get("mask_score"):
            box.confidence = number(item["score"], "score")
        has_bbox = item.get("bbox") not in (None, [])
        mask = _mask(item.get("segmentation")) if keep_masks or not has_bbox else None
        if has_bbox or not mask:
            box.corners = corners_of_bbox(item.get("bbox"), item.get("bbox_mode", _SIZE_MODE))
        if box.extra and "bbox_mode" in box.extra:
            box.extra["bbox_mode"] = _SIZE_MODE
        if mask:
            box.set_mask(mask)
        elif not _mask_is_present(item):
            _apply_rotation(box)
    except ValueError as error:
        box.corners, box.problem = None, str(error)
    return box


def _recall(box: Annotation, item: dict[str, Any]) -> None:
    score, flags = item["mask_score"], item.get("flags")
    box.mask_score = score if isinstance(score, int | float) and 0 <= score <= 1 else None
    box.flags = tuple(map(str, flags)) if isinstance(flags, list) else ()
    box.recall(item.get("status"), item.get("message"))


def _mask(segmentation: Any) -> StoredMask | None:
    if not segmentation:
        return None
    if isinstance(segmentation, dict):
        return Rle(segmentation, verbatim=True) if segmentation.get("counts") else None
    if isinstance(segmentation, list):
        # Some converters leave out the outer list.
        segmentation = Polygons.of(segmentation if isinstance(segmentation[0], list) else [segmentation])
    if not isinstance(segmentation, Polygons):
        raise ValueError(f"segmentation must be polygons or RLE, got {segmentation!r:.60}")
    return segmentation if any(len(part) >= 6 for part in segmentation.parts) else None


def _mask_is_present(item: dict[str, Any]) -> bool:
    """Then the bbox is the upright one round the mask, whatever rotation the shape was drawn with."""
    segmentation = item.get("segmentation")
    return any(segmentation.parts) if isinstance(segmentation, Polygons) else bool(segmentation)


def _apply_rotation(box: Annotation) -> None:
    """CVAT gives the box before it was turned. The output has the box round the turned one."""
    extra = box.extra or {}
    for key in ("rotation", "angle"):
        if extra.get(key):
            raise ValueError(f'the box is turned by "{key}", whose unit and centre COCO does not define')
    attributes = extra.get("attributes")
    if isinstance(attributes, dict) and attributes.get("rotation"):
        box.turn(number(attributes["rotation"], "rotation"))
        extra["attributes"] = attributes | {"rotation": 0.0}
