"""Reads YOLO text: a file for each photo, a line for each object, in fractions of the photo's size."""

import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path

from pgmcore.files.folder import ImageFolder, without_suffix
from pgmcore.formats.class_lists import merged, read_class_list
from pgmcore.formats.dataset import Annotation, Dataset, Entry, as_id, locate, number, read_text
from pgmcore.formats.masks import Polygons
from pgmcore.formats.splits import splits_named

CLASS_LIST = "classes.txt"
# As labelImg and Label Studio, CVAT, Roboflow and Ultralytics call it.
_CLASS_LISTS = (CLASS_LIST, "obj.names", "classes.names", "_darknet.labels", "data.yaml", "dataset.yaml")


def read_labels(files: Iterable[tuple[Entry, Path]], *, keypoint_values: int = 0) -> None:
    """Give each entry the boxes of its file. In a pose data set, each line ends in `keypoint_values` more."""
    rows: list[tuple[Entry, str, list[str]]] = []
    for entry, path in files:
        entry.normalised = True
        try:
            lines = [line.partition("#")[0].split() for line in read_text(path).split("\n")]
        except (OSError, ValueError) as error:
            entry.problem = str(error)
            continue
        for position, words in enumerate(lines, 1):
            if words:
                is_pose = keypoint_values and len(words) == 5 + keypoint_values
                rows.append((entry, f"{path.name} line {position}", words[:5] if is_pose else words))
    # Ultralytics and CVAT end a tracked box's line with its id, with or without a confidence before it.
    last_words = [words[-1] for _, _, words in rows if len(words) in (6, 7)]
    all_whole = all(map(str.isdecimal, last_words))
    is_tracked = all_whole and not set(last_words) <= {"0", "1"}
    for entry, place, words in rows:
        entry.boxes.append(_box(words, place, is_tracked, may_be_tracked=all_whole))


def read_yolo(root: Path, names: list[str], folder: ImageFolder) -> Dataset:
    """Read the label files with these names under `root`."""
    files = [(locate(folder, without_suffix(name)), root / name) for name in names]
    read_labels(files)
    lists = _class_lists(root, names)
    categories = merged([(path, read_class_list(path)) for path in lists])
    sources = [path for _, path in files] + lists
    return Dataset([entry for entry, _ in files], folder, categories, sources, output_format="yolo")


def is_label_file(root: Path, name: str, folder: ImageFolder) -> bool:
    """False for the class lists, photo lists and notes that lie among an export's labels."""
    if posixpath.basename(name).lower() in _CLASS_LISTS:
        return False
    if not locate(folder, without_suffix(name)).problem:
        return True
    try:
        lines = [line.split() for line in read_text(root / name).split("\n") if line.strip()]
    except (OSError, ValueError):
        return True
    return any(len(words) >= 5 and all(map(_is_number, words[1:])) for words in lines)


def unlabelled_photos(entries: list[Entry], folder: ImageFolder) -> Iterator[Entry]:
    """Yield the photos that lie beside labelled ones. In YOLO, no label file means no objects."""
    labelled = {entry.name for entry in entries if not entry.problem}
    named = {without_suffix(entry.name) for entry in entries} | {entry.name for entry in entries}
    for subfolder in sorted({posixpath.dirname(name) for name in labelled}):
        for photo in folder.photos_in(subfolder):
            name = posixpath.join(subfolder, photo)
            if without_suffix(name) not in named:
                yield locate(folder, name)


def _class_lists(root: Path, names: list[str]) -> list[Path]:
    """Return the lists beside the label files, above them, and at the root of their export."""
    folders = {
        root / parent for name in set(map(posixpath.dirname, names)) for parent in Path(name, "_").parents
    }
    place = root.resolve()
    for each in (place, place.parent):
        if each.name.lower() == "labels" or each.name.startswith("obj_"):
            folders |= {each, each.parent}
    if place.name.lower() == "labels" and splits_named(place.parent.name):
        folders.add(place.parent.parent)
    files = (
        path for folder in sorted(folders) for path in folder.iterdir() if path.name.lower() in _CLASS_LISTS
    )
    return sorted(path for path in files if path.is_file())


def _box(words: list[str], place: str, is_tracked: bool, *, may_be_tracked: bool) -> Annotation:
    box, (label, *numbers), line = Annotation(None), words, " ".join(words[:12])
    if is_tracked and len(numbers) in (5, 6):
        box.extra = {"track_id": as_id(numbers.pop())}
    try:
        if len(numbers) < 4 or (len(numbers) > 5 and len(numbers) % 2):
            hint = "; keypoints are read only with their data.yaml" if len(numbers) > 5 else ""
            expected = "class, x, y, width, height and perhaps a confidence, or a polygon"
            raise ValueError(f"expected {expected}, got {line!r:.60}{hint}")
        if len(numbers) == 6 and may_be_tracked:
            raise ValueError(f"{line!r:.60} could be a triangle, or a box with a confidence and a track id")
        box.class_id = _class_number(label)
        box.class_name = label if box.class_id is None else None
        values = list(map(number, numbers))
        box.confidence = values.pop() if len(values) == 5 else None
        if max(map(abs, values)) >= 2:
            raise ValueError(f"expected fractions of the photo's size, got {line!r:.60}")
        if len(values) == 4:
            x, y, width, height = values
            box.corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        else:
            box.set_mask(Polygons.of([values], normalised=True))
    except ValueError as error:
        box.problem = f"{place}: {error}"
    return box


def _class_number(label: str) -> int | None:
    """Ultralytics reads the class as a float, which is how `numpy.savetxt` writes it."""
    if label.isdecimal() and len(label) < 10:
        return int(label)
    if not _is_number(label):
        return None
    if not number(label).is_integer():
        raise ValueError(f"expected a class, got {label!r:.60}")
    return int(number(label))


def _is_number(word: str) -> bool:
    try:
        number(word)
    except ValueError:
        return False
    return True
