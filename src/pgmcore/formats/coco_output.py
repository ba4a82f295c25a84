"""Writes COCO JSON: data sets and result lists."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from pgmcore.files.atomic import atomic_write
from pgmcore.formats.coco import FORMAT_VERSION
from pgmcore.formats.dataset import Annotation, Corners, Dataset, Entry, Record
from pgmcore.formats.masks import MaskWindow, Polygons, Rle, Size, StoredMask
from pgmcore.formats.polygons import coco_polygons
from pgmcore.formats.rle import encode_rle
from pgmcore.formats.writer import Encoder, Finished, Writer


class RleEncoder(Encoder):
    def add(self, index: int, box: Annotation, mask: MaskWindow) -> Any:
        return encode_rle(*mask, *self.size)

    def pass_through(self, box: Annotation, stored: StoredMask) -> tuple[Any, StoredMask] | None:
        if isinstance(stored, Polygons) and stored.normalised and not stored.is_traced(self.size):
            stored = Polygons.of(part.round(2).ravel().tolist() for part in stored.vertices(self.size))
        is_new = isinstance(stored, Rle) and not stored.verbatim
        segmentation = None if is_new else segmentation_of(stored)
        return None if segmentation is None else (segmentation, stored)


class PolygonEncoder(RleEncoder):
    def add(self, index: int, box: Annotation, mask: MaskWindow) -> Any:
        if box.is_crowd:  # COCO defines crowds as RLE
            return super().add(index, box, mask)
        parts = (
            part + np.array([mask.left, mask.top]) for part in coco_polygons(mask.pixels, self.tolerance)
        )
        return [(part.round(1) if self.tolerance else part.astype(int)).ravel().tolist() for part in parts]

    def pass_through(self, box: Annotation, stored: StoredMask) -> tuple[Any, StoredMask] | None:
        is_to_be_traced = isinstance(stored, Rle) and self.tolerance_is_given and not box.is_crowd
        return None if is_to_be_traced else super().pass_through(box, stored)


def segmentation_of(stored: StoredMask | None) -> Any:
    """Return a stored mask as COCO has it, or None if it is in another form."""
    if isinstance(stored, Polygons) and not stored.normalised:
        return [part.tolist() for part in stored.parts]
    return stored.segmentation if isinstance(stored, Rle) else None


def image_item(entry: Entry, size: Size | None) -> dict[str, Any]:
    item = {"id": entry.id, "file_name": entry.name} | dict(
        zip(("width", "height"), size or (), strict=False)
    )
    split = {"split": "+".join(entry.splits)} if entry.splits else {}
    return item | split | (entry.extra or {})


class CocoWriter(Writer):
    encoder: type[Encoder] = RleEncoder
    is_one_file = True

    def sibling(self, name: str) -> Path:
        return self.output.with_name(f"{self.output.stem}.{name}")

    def path_of(self, entry: Entry, box: Annotation | None) -> Path:
        return self.output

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
                images.append(_compact(image_item(entry, outcome["size"])))
            for box, record in zip(entry.boxes, outcome["records"], strict=True):
                item = _annotation(entry, box, record)
                if record["status"] != "ok":
                    without_mask.append(_compact(item | {"file_name": entry.name}))
                elif dataset.is_result_list:
                    yield item | {"score": item.get("score", 1.0), "file_name": entry.name}
                else:
                    yield item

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


def _annotation(entry: Entry, box: Annotation, record: Record) -> dict[str, Any]:
    item: dict[str, Any] = {"id": box.id, "image_id": entry.id, "category_id": box.class_id, "iscrowd": 0}
    item |= box.extra or {}
    item["bbox"] = _bbox(record["corners"])
    # COCO's evaluation ranks by "score", so a detector's confidence keeps that name.
    score = record.get("score") if box.confidence is None else box.confidence
    if record["status"] != "ok":
        item |= {"status": record["status"], "score": score, "mask_score": None, "message": record["message"]}
        stored = segmentation_of(box.mask)
        return item if stored is None else item | {"segmentation": stored}
    is_untouched = record["shape"] == segmentation_of(box.mask) and getattr(box.mask, "verbatim", True)
    item["status"] = item.get("status", "ok") if is_untouched else "ok"
    if score is not None:
        item["score"] = score
    if record["score"] is not None:
        item |= {
            "mask_score": record["score"],
            "flags": record["flags"],
            "mask_bbox": _bbox(record.get("bounds")),
        }
    area = item.pop("area", None)
    return item | {"area": area if is_untouched and area else record["area"], "segmentation": record["shape"]}


def _bbox(corners: Corners | None) -> list[float] | None:
    if corners is None:
        return None
    x0, y0, x1, y1 = corners
    return [x0, y0, round(x1 - x0, 9), round(y1 - y0, 9)]


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _write_list(file: IO[str], items: Iterable[str]) -> None:
    file.write("[")
    for position, item in enumerate(items):
        file.write(f",\n{item}" if position else f"\n{item}")
    file.write("\n]")
