"""What `anet predict` found, as a ranked table and in MegaDetector's JSON format."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from anet.model.prediction import status_from
from pgmcore.files.atomic import atomic_write
from pgmcore.files.tables import path_cell, write_rows
from pgmcore.jobs.photos.history import PhotoRecord

TABLE, DETECTIONS, MAPS = "predictions.csv", "detections.json", "maps"
_COLUMNS = ("image", "status", "presence", "area", "map", "error", "objectness")
STATUSES = ("present", "visible", "empty", "failed")
# Timelapse and other tools look for this category by its name.
_CATEGORIES = {"1": "animal"}


def status_of(values: dict[str, Any], threshold: float) -> str:
    """Return the status of a photo from what was measured in it, which is nothing if it failed."""
    if not values:
        return "failed"
    return status_from(values["presence"], values.get("objectness", 0), values["area"] > 0, threshold)


def write_table(folder: Path, records: Sequence[PhotoRecord], threshold: float) -> None:
    def row(record: PhotoRecord) -> dict[str, Any]:
        values = record["values"]
        cells = {"image": path_cell(record["image"]), "status": status_of(values, threshold)}
        if not values:
            return cells | {"error": record["problem"]}
        area = 0 if cells["status"] == "empty" else values["area"]
        numbers = {"presence": f"{values['presence']:.6f}", "area": f"{area:.6f}"}
        if "objectness" in values:
            numbers["objectness"] = f"{values['objectness']:.6f}"
        return cells | numbers | {"map": f"{MAPS}/{record['stem']}.png"}

    def rank(record: PhotoRecord) -> tuple[int, float, str]:
        values = record["values"]
        status = status_of(values, threshold)
        likeliest_first = "objectness" if status != "present" and "objectness" in values else "presence"
        return STATUSES.index(status), -values.get(likeliest_first, 0), record["image"]

    write_rows(folder / TABLE, _COLUMNS, map(row, sorted(records, key=rank)), raw_names=True)


def write_detections(folder: Path, records: Sequence[PhotoRecord], threshold: float) -> None:
    """The format is described at https://lila.science/megadetector-output-format."""
    # An object's confidence is the photo's probability times a segmentation probability of over one half.
    least = min(threshold, 0.5) / 2
    advice = {"typical_detection_threshold": least, "conservative_detection_threshold": least}
    content = {
        "info": {"format_version": "1.4", "detector": "anet", "detector_metadata": advice},
        "detection_categories": _CATEGORIES,
        "images": [{"file": record["image"], **_detections(record, threshold)} for record in records],
    }
    with atomic_write(folder / DETECTIONS, "w") as file:
        file.write(json.dumps(content) + "\n")


def _detections(record: PhotoRecord, threshold: float) -> dict[str, Any]:
    values = record["values"]
    if status_of(values, threshold) == "empty":
        return {"detections": []}
    if "objects" not in values:
        return {
            "failure": record["problem"] or "predicted by a release that kept no boxes",
            "detections": None,
        }
    width, height = values["size"]
    detections = []
    for (x0, y0, x1, y1), _, confidence in values["objects"]:
        box = (x0 / width, y0 / height, (x1 - x0) / width, (y1 - y0) / height)
        detections.append({"category": "1", "conf": round(confidence, 4), "bbox": [round(v, 6) for v in box]})
    return {"detections": detections}
