"""Writes COCO JSON: data sets and result lists."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pgmcore.files.atomic import atomic_write
from pgmcore.formats.coco import FORMAT_VERSION, MASK_KEYS
from pgmcore.formats.dataset import Annotation, Dataset, Entry, Record
from pgmcore.formats.polygons import trace_polygons
from pgmcore.formats.rle import encode_rle
from pgmcore.formats.writer import Encoder, Finished, Writer


class RleEncoder(Encoder):
    def add(self, index: int, box: Annotation, mask: NDArray[np.bool_], left: int, top: int) -> Any:
        return encode_rle(mask, left, top, self.width, self.height)


class PolygonEncoder(RleEncoder):
    def add(self, index: int, box: Annotation, mask: NDArray[np.bool_], left: int, top: int) -> Any:
        if box.extra and box.extra.get("iscrowd"):  # COCO defines crowds as RLE
            return super().add(index, box, mask, left, top)
        return [np.add(part, (left, top)).ravel().tolist() for part in trace_polygons(mask)]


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


def _annotation(entry: Entry, box: Annotation, record: Record) -> dict[str, Any]:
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
