"""Chooses the output format."""

from pathlib import Path

from pgmcore.formats.coco_output import CocoPolygonWriter, CocoWriter
from pgmcore.formats.png import LabelWriter, MaskWriter
from pgmcore.formats.writer import Writer
from pgmcore.formats.yolo import YoloWriter

WRITERS: dict[str, type[Writer]] = {
    "coco": CocoWriter,
    "coco-polygons": CocoPolygonWriter,
    "yolo": YoloWriter,
    "png": MaskWriter,
    "label-map": LabelWriter,
}


def format_name(writer: Writer) -> str:
    return next(name for name, kind in WRITERS.items() if type(writer) is kind)


def choose_writer(output: Path, name: str | None) -> Writer:
    """Return the writer of that name; with none, COCO for a .json file and PNG masks for a folder."""
    is_json = output.suffix.lower() == ".json"
    name = name or ("coco" if is_json else "png")
    if is_json != name.startswith("coco"):
        wanted = "a folder" if is_json else "a file ending in .json"
        raise ValueError(f"the format {name} is written to {wanted}, got {output}")
    if output.exists() and output.is_dir() == is_json:
        raise ValueError(f"the output {output} exists, and is {'a folder' if is_json else 'not a folder'}")
    if not is_json and output.suffix.lower() in (".png", ".txt", ".csv", ".xml", ".jsonl"):
        raise ValueError(f"the output must be a .json file or a folder, got {output}")
    return WRITERS[name](output)
