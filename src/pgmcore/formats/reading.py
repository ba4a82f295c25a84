"""Reads any supported annotations, and gives every photo, box and class an id."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from pgmcore.files.folder import ImageFolder
from pgmcore.files.images import IMAGE_SUFFIXES
from pgmcore.files.walk import walk
from pgmcore.formats.coco import read_categories, read_coco
from pgmcore.formats.dataset import Annotation, Dataset, Entry, Id
from pgmcore.formats.report import masks_in
from pgmcore.formats.table import read_table
from pgmcore.formats.voc import read_voc
from pgmcore.formats.yolo import CLASS_LIST, read_class_list, read_yolo, unlabelled_photos

DEFAULT_CLASS = "object"


def read_annotations(
    path: Path,
    folder: ImageFolder,
    *,
    names: Path | None = None,
    first_class_id: int = 1,
    keep_masks: bool = False,
) -> Dataset:
    """Read a COCO, CSV, VOC or YOLO file, or a folder of VOC or YOLO files.

    `names` is a class list or a COCO file, and replaces the input's own classes. Classes that have only a
    name are numbered in alphabetical order from `first_class_id`.
    """
    dataset = _read_folder(path, folder) if path.is_dir() else _read_file(path, folder, keep_masks)
    if names is not None:
        if names.suffix.lower() not in (".json", ".txt", ".names"):
            raise ValueError(
                f"{names}: class names must be in a .txt or .names file, one a line, or COCO .json"
            )
        dataset.categories = (
            read_categories(names) if names.suffix.lower() == ".json" else read_class_list(names)
        )
        dataset.sources.append(names)
    try:
        _refuse_fractions(dataset)
        complete_ids(dataset, first_class_id)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return dataset


def complete_ids(dataset: Dataset, first_class_id: int = 1) -> None:
    boxes = list(dataset.boxes())
    _number(dataset.entries, "photos")
    _number(boxes, "boxes")
    categories = dataset.categories
    for box in boxes:
        if box.class_id is not None and box.class_id not in categories:
            categories[box.class_id] = {"id": box.class_id, "name": box.class_name or str(box.class_id)}
    by_name = {str(category.get("name")): class_id for class_id, category in categories.items()}
    unnumbered = [box for box in boxes if box.class_id is None and (box.class_name or not box.problem)]
    new_ids = _ids_after(list(categories), first_class_id)
    for name in sorted({box.class_name or DEFAULT_CLASS for box in unnumbered} - by_name.keys()):
        by_name[name] = class_id = next(new_ids)
        categories[class_id] = {"id": class_id, "name": name}
    for box in unnumbered:
        box.class_id = by_name[box.class_name or DEFAULT_CLASS]


def _read_file(path: Path, folder: ImageFolder, keep_masks: bool) -> Dataset:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    match path.suffix.lower():
        case ".json":
            return read_coco(path, folder, keep_masks=keep_masks)
        case ".csv" | ".tsv":
            return read_table(path, folder)
        case ".xml":
            return read_voc(path.parent, [path.name], folder)
        case ".txt":
            return read_yolo(path.parent, [path.name], folder)
    raise ValueError(f"{path}: expected COCO .json, .csv, VOC .xml, YOLO .txt, or a folder of .xml or .txt")


def _read_folder(path: Path, folder: ImageFolder) -> Dataset:
    names = walk(path, frozenset({".xml", ".txt"}), expected=IMAGE_SUFFIXES, results_in=masks_in).names
    voc = [name for name in names if name.lower().endswith(".xml")]
    yolo = [name for name in names if name.lower().endswith(".txt") and Path(name).name != CLASS_LIST]
    if voc and yolo:
        raise ValueError(f"{path} mixes VOC ({voc[0]}) and YOLO ({yolo[0]}); give a folder with one kind")
    if voc:
        return read_voc(path, voc, folder)
    if not yolo:
        raise ValueError(f"{path} holds no VOC .xml or YOLO .txt files")
    dataset = read_yolo(path, yolo, folder)
    dataset.entries += list(unlabelled_photos(dataset.entries, folder))
    return dataset


def _refuse_fractions(dataset: Dataset) -> None:
    in_pixels = (entry for entry in dataset.entries if not entry.normalised)
    corners = [box.corners for entry in in_pixels for box in entry.boxes if box.corners]
    if all(max(box) < 1.5 for box in corners) and any(value % 1 for box in corners for value in box):
        raise ValueError("every box lies within the first pixel; give pixels, not fractions")


def _ids_after(ids: Sequence[Id | None], first: int) -> "count[int]":
    return count(max((given + 1 for given in ids if isinstance(given, int)), default=first))


def _number(items: Sequence[Entry] | Sequence[Annotation], what: str) -> None:
    new_ids = _ids_after([item.id for item in items], 1)
    seen: set[Id] = set()
    for item in items:
        if item.id is None:
            item.id = next(new_ids)
        elif item.id in seen:
            raise ValueError(f"two {what} have the id {item.id!s:.60}; ids must be unique, or left out")
        else:
            seen.add(item.id)
