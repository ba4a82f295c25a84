"""Chooses the output format."""

from pathlib import Path

from pgmcore.formats.coco_output import CocoPolygonWriter, CocoWriter
from pgmcore.formats.dataset import Dataset
from pgmcore.formats.png import LabelWriter, MaskWriter
from pgmcore.formats.writer import Writer
from pgmcore.formats.yolo_output import YoloDatasetWriter, YoloWriter

WRITERS: dict[str, type[Writer]] = {
    "coco": CocoWriter,
    "coco-polygons": CocoPolygonWriter,
    "yolo": YoloWriter,
    "yolo-dataset": YoloDatasetWriter,
    "png": MaskWriter,
    "label-map": LabelWriter,
}


def format_name(writer: Writer) -> str:
    return next(name for name, kind in WRITERS.items() if type(writer) is kind)


def choose_writer(output: Path, name: str | None, dataset: Dataset | None = None) -> Writer:
    """Return the writer of that name; with none, COCO for a .json file and PNG masks for a folder.

    A data set that came with its photos becomes a whole YOLO data set, in place of PNG masks or bare labels.
    """
    is_json = output.suffix.lower() == ".json"
    if dataset and dataset.is_whole and not is_json and name in (None, "yolo"):
        name = "yolo-dataset"
    name = name or ("coco" if is_json else "png")
    if is_json != name.startswith("coco"):
        wanted = "a folder" if is_json else "a file ending in .json"
        raise ValueError(f"the format {name} is written to {wanted}, got {output}")
    if output.exists() and output.is_dir() == is_json:
        raise ValueError(f"the output {output} exists, and is {'a folder' if is_json else 'not a folder'}")
    if not is_json and output.suffix.lower() in (".png", ".txt", ".csv", ".xml", ".jsonl"):
        raise ValueError(f"the output must be a .json file or a folder, got {output}")
    if dataset and output.resolve() == dataset.folder.root and name != "yolo":
        raise ValueError(f"the output {output} is the image folder; masks would pass for photos there")
    return WRITERS[name](output)
