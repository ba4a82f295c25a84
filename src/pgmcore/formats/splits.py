"""Which part of a data set a photo belongs to: training, validation or test."""

import posixpath
import re
from pathlib import Path

from pgmcore.files.folder import without_suffix
from pgmcore.formats.dataset import Entry, read_text

SPLITS = ("train", "val", "test")
_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
# Where Darknet and Pascal VOC list the photos of each split.
_LIST_FOLDERS = ("", "ImageSets/Main")


def splits_named(word: str) -> tuple[str, ...]:
    """Return the split of a name such as "Valid", "train2017" or "instances_val", if it has one."""
    match = re.fullmatch(r"(?:instances_|annotations_|obj_)?([a-z]+)[0-9]*(?:_data)?", word.lower())
    split = match and _SPELLINGS.get(match[1], match[1])
    return (split,) if split in SPLITS else ()


def splits_in(name: str) -> tuple[str, ...]:
    """Return the split that the first folder of that kind in a relative path stands for."""
    return next(filter(None, map(splits_named, name.split("/"))), ())


def assign_splits(entries: list[Entry], root: Path) -> list[Path]:
    """Give photos the splits of the lists in `root`, or else of their folders. Return the lists."""
    lists = [path for folder in _LIST_FOLDERS for path in sorted((root / folder).glob("*.txt"))]
    labels = {without_suffix(entry.name) for entry in entries}
    lists = [path for path in lists if splits_named(path.stem) and path.stem not in labels]
    listed: dict[str, set[str]] = {}
    for path in lists:
        for line in read_text(path).replace("\\", "/").split("\n"):
            listed.setdefault(posixpath.basename(line.strip()), set()).update(splits_named(path.stem))
    for entry in entries:
        name = posixpath.basename(entry.name)
        found = listed.get(name) or listed.get(without_suffix(name), set())
        by_folder = splits_in(posixpath.dirname(entry.name))
        # Photos of several splits may share a file name, and then only their folders tell them apart.
        by_list = () if len(found) > 1 and by_folder else tuple(split for split in SPLITS if split in found)
        entry.splits = entry.splits or by_list or by_folder
    return lists
