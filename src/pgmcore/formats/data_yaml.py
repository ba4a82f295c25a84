"""Reads the `data.yaml` of Ultralytics and Roboflow: class names, and where each split's photos are."""

import math
import os
from pathlib import Path, PurePosixPath
from typing import Any

from pgmcore.files.folder import ImageFolder, labels_beside
from pgmcore.files.images import IMAGE_SUFFIXES
from pgmcore.files.walk import walk
from pgmcore.formats.class_lists import load_yaml, yaml_categories
from pgmcore.formats.dataset import Dataset, EntriesByName, read_text
from pgmcore.formats.splits import SPLITS, splits_named
from pgmcore.formats.yolo import read_labels


def describes_a_data_set(path: Path) -> bool:
    content = load_yaml(path)
    return bool(content.keys() & {"names", "nc"}) and any(map(splits_named, content))


def read_data_yaml(path: Path, images: ImageFolder | None, *, follow_links: bool) -> Dataset:
    """Read every split. `images`, if given, stands in for the file's `path`."""
    content = load_yaml(path)
    categories = yaml_categories(content, path)
    listed = _listed_places(content, path)
    base = _base(content, path, images, [place for _, place in listed])
    found = [(split, place, _resolved(base, place)) for split, place in listed]
    places = [(split, place) for split, _, place in found if place]
    root = os.path.commonpath([base, *(place if place.is_dir() else place.parent for _, place in places)])
    folder = ImageFolder(root, follow_links=follow_links)
    dataset = Dataset([], folder, categories, [path], output_format="yolo-dataset", is_whole=True)
    dataset.notices += [
        f"{path.name}: {given} does not exist, and is left out" for _, given, at in found if not at
    ]

    by_name = EntriesByName(folder)
    for split, place in places:
        for name in _photos(place, dataset):
            entry = by_name[name]
            entry.splits = tuple(each for each in SPLITS if each == split or each in entry.splits)
    dataset.entries = by_name.entries
    files = [
        (entry, folder.root / labels_beside(entry.name)) for entry in dataset.entries if not entry.problem
    ]
    files = [(entry, labels) for entry, labels in files if labels.exists()]
    if not files:
        raise ValueError(f"{path}: none of its {len(dataset.entries):,} photos has a label file")
    read_labels(files, keypoint_values=_keypoint_values(content, dataset))
    dataset.sources += [labels for _, labels in files]
    if missing := sum(not entry.problem for entry in dataset.entries) - len(files):
        dataset.notices.append(f"{missing:,} photos have no label file, which means no objects")
    _note_stray_labels(dataset, [place for _, place in places if place.is_dir()])
    return dataset


def _listed_places(content: dict[str, Any], path: Path) -> list[tuple[str, str]]:
    listed = []
    for key, value in content.items():
        for split in splits_named(key):
            for place in value if isinstance(value, list) else [value]:
                if not isinstance(place, str):
                    raise ValueError(f"{path}: `{key}` must be a path, or a list of paths")
                if place not in ("", "null", "~"):
                    listed.append((split, place.replace("\\", "/")))
    if not listed:
        raise ValueError(f"{path} is not a data.yaml: it names no `train`, `val` or `test` photos")
    return listed


def _base(content: dict[str, Any], path: Path, images: ImageFolder | None, places: list[str]) -> Path:
    """Return the folder that the splits are relative to. `path` is often that of another computer."""
    beside, stated = path.parent.resolve(), content.get("path")
    stated_folders = [beside / stated, Path(stated)] if stated and isinstance(stated, str) else []
    for base in [*([images.root] if images else []), *stated_folders, beside]:
        if any(_resolved(base.resolve(), place) for place in places):
            return base.resolve()
    raise ValueError(f"{path}: cannot find {places[0]}; give the folder that holds it as --images")


def _resolved(base: Path, place: str) -> Path | None:
    # Roboflow writes ../train/images for a folder beside the file, and Ultralytics allows for that.
    options = (Path(os.path.normpath(base / each)) for each in (place, place.removeprefix("../")))
    return next((option for option in options if option.exists()), None)


def _photos(place: Path, dataset: Dataset) -> list[str]:
    """Return the names in a folder, or in a file that lists them."""
    root = dataset.folder.root
    if place.is_dir():
        names = walk(place, IMAGE_SUFFIXES, expected=frozenset({".txt", ".npy"})).names
        return [(place.relative_to(root) / name).as_posix() for name in names]
    dataset.sources.append(place)
    beside = PurePosixPath(place.parent.relative_to(root).as_posix())
    lines = filter(None, map(str.strip, read_text(place).replace("\\", "/").split("\n")))
    # CVAT puts data/ before each name, as Darknet did.
    prefix = "" if (root / "data").is_dir() else "data/"
    return [str(beside / line) if line.startswith("./") else line.removeprefix(prefix) for line in lines]


def _keypoint_values(content: dict[str, Any], dataset: Dataset) -> int:
    shape = content.get("kpt_shape")
    if not isinstance(shape, list) or not all(isinstance(side, str) and side.isdecimal() for side in shape):
        return 0
    dataset.notices.append("the keypoints of this pose data set are not carried over")
    return math.prod(map(int, shape))


def _note_stray_labels(dataset: Dataset, photo_folders: list[Path]) -> None:
    root, read = dataset.folder.root, set(dataset.sources)
    folders = {
        (root / labels_beside((each.relative_to(root) / "_").as_posix())).parent for each in photo_folders
    }
    labels = (path for each in sorted(folders) for path in sorted(each.rglob("*.txt")))
    if stray := [path for path in labels if path not in read and path.name != "classes.txt"]:
        dataset.notices.append(
            f"{len(stray):,} label files have no photo, and are left out; the first: {stray[0]}"
        )
