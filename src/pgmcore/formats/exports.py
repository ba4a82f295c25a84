"""Finds the annotations in a folder, and their photos, as labelling tools lay them out."""

import posixpath
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pgmcore.files.folder import ImageFolder, with_last_part
from pgmcore.files.images import IMAGE_SUFFIXES
from pgmcore.files.walk import first_few, walk
from pgmcore.formats.class_lists import YAML_SUFFIXES, merged
from pgmcore.formats.data_yaml import describes_a_data_set
from pgmcore.formats.dataset import Annotation, Dataset, Entry, locate_described, read_text
from pgmcore.formats.json_files import json_kind, load_json
from pgmcore.formats.labelme import labelme_entry
from pgmcore.formats.own_folders import INDEX
from pgmcore.formats.report import OTHER_FILES, REPORT, masks_in
from pgmcore.formats.splits import splits_in, splits_named
from pgmcore.formats.table_rows import find_header
from pgmcore.formats.voc import voc_entry
from pgmcore.formats.xml_files import load_xml
from pgmcore.formats.yolo import is_label_file, read_yolo

_SUFFIXES = frozenset({".json", ".xml", ".txt", ".csv", ".tsv"})
_EXPECTED = IMAGE_SUFFIXES | YAML_SUFFIXES | {".names", ".labels", ".data", ".cache"}
# A folder of annotations, and that of its photos.
_COUNTERPARTS = {"labels": "images", "annotations": "images", "Annotations": "JPEGImages"}


def data_yaml_in(folder: Path) -> Path | None:
    files = (
        path for path in sorted(folder.iterdir()) if path.suffix.lower() in YAML_SUFFIXES and path.is_file()
    )
    found = [path for path in files if not path.name.startswith(".") and describes_a_data_set(path)]
    if len(found) > 1:
        raise ValueError(f"{folder} holds both {found[0].name} and {found[1].name}; give one of them")
    return found[0] if found else None


def export_root(path: Path) -> Path:
    """Return the folder in which the photos of these annotations are sought, if none was given."""
    folder = (path if path.is_dir() else path.parent).resolve()
    inside = (each for each in (folder, folder.parent) if each.name in _COUNTERPARTS)
    return next((each.parent for each in inside), folder)


def beside_annotations(name: str) -> list[str]:
    """Return the names that a photo may have, for one that is relative to its own annotation file."""
    mirrors = [with_last_part(name, *pair) for pair in _COUNTERPARTS.items()]
    return [*(mirror for mirror in mirrors if mirror != name), name]


def near_annotations(name: str) -> list[str]:
    folder, file = posixpath.split(name)
    return [posixpath.join(each, "images", file) for each in (folder, posixpath.dirname(folder))]


def photo_folders(name: str) -> list[str]:
    """Return where the photos of a file that describes many may lie, likeliest first."""
    folder = posixpath.dirname(name)
    # instances_train2017.json belongs to train2017, and instances_default.json to images/default.
    subset = Path(name).stem.removeprefix("instances_")
    above = posixpath.dirname(folder) if posixpath.basename(folder) in _COUNTERPARTS else folder
    places = [("images", subset), (subset,), (), ("images",), ("JPEGImages",), ("data",)]
    return [posixpath.join(above, *place) for place in places] + [folder, ""]


class FolderContents:
    """The annotation files under a folder, by kind. What our own commands wrote there is not among them."""

    def __init__(self, path: Path, photos: ImageFolder, output: Path | None = None) -> None:
        self.path = path
        self._photos = photos
        self.kinds: dict[str, list[str]] = {"VOC": [], "YOLO": [], "LabelMe": [], "whole": [], "other": []}
        ours = [path / INDEX, path / f".{OTHER_FILES}", path / REPORT]
        skip = [*ours, output] if output else ours
        names = walk(path, _SUFFIXES, expected=_EXPECTED, skip=skip, results_in=masks_in).names
        # masks.json and its masks.report.csv
        outputs = tuple(name.removesuffix(REPORT) for name in names if name.endswith(f".{REPORT}"))
        for name in names:
            self.kinds["other" if name.startswith(outputs) else self._kind(name)].append(name)

    def read(self, read_whole: Callable[[str], Dataset]) -> Dataset:
        """`read_whole` reads a file that describes many photos."""
        kinds = self.kinds
        present = [kind for kind in ("VOC", "YOLO", "LabelMe") if kinds[kind]]
        if len(present) > 1:
            both = " and ".join(f"{kind} ({kinds[kind][0]})" for kind in present)
            raise ValueError(f"{self.path} mixes {both}; give a folder with one kind")
        if present:
            dataset = read_each(present[0], self.path, kinds[present[0]], self._photos)
        elif kinds["whole"]:
            dataset = _joined({name: read_whole(name) for name in kinds["whole"]}, self.path)
        else:
            first = f"; {kinds['other'][0]} is none of these" if kinds["other"] else ""
            raise ValueError(f"{self.path} holds no COCO, YOLO, VOC, CVAT, LabelMe or CSV annotations{first}")
        read = set(dataset.sources)
        unread = kinds["other"] + (kinds["whole"] if present else [])
        unread = [
            name for name in unread if self.path / name not in read and not splits_named(Path(name).stem)
        ]
        if unread:
            dataset.notices.append(f"not read as annotations: {first_few(unread)}")
        return dataset

    def _kind(self, name: str) -> str:
        path = self.path / name
        match path.suffix.lower():
            case ".txt":
                return "YOLO" if is_label_file(self.path, name, self._photos) else "other"
            case ".xml":
                return _xml_kind(path)
            case ".json":
                return self._json_kind(name)
        with suppress(ValueError):
            find_header(read_text(path))
            return "whole"
        return "other"

    def _json_kind(self, name: str) -> str:
        """A damaged file counts, to fail by its name."""
        try:
            kind = json_kind(load_json(self.path / name))
        except (OSError, ValueError):
            return "whole" if locate_described(self._photos, name, "").problem else "LabelMe"
        return "LabelMe" if kind == "labelme" else "whole" if kind else "other"


def _xml_kind(path: Path) -> str:
    try:
        return {"annotation": "VOC", "annotations": "whole"}.get(load_xml(path).tag, "other")
    except (OSError, ValueError):
        return "VOC"


def read_each(kind: str, root: Path, names: list[str], photos: ImageFolder) -> Dataset:
    """Read files that each describe one photo."""
    if kind == "YOLO":
        dataset = read_yolo(root, names, photos)
    else:
        entry_of = voc_entry if kind == "VOC" else labelme_entry
        dataset = Dataset([entry_of(root, name, photos) for name in names], photos)
        dataset.sources = [root / name for name in names]
        dataset.output_format = "coco" if kind == "VOC" else "coco-polygons"
    described: dict[str, str] = {}
    for name, entry in zip(names, dataset.entries, strict=True):
        if not entry.problem and described.setdefault(entry.name, name) != name:
            entry.problem = f"{described[entry.name]} and {name} both describe {entry.name}"
    return dataset


def _joined(datasets: dict[str, Dataset], path: Path) -> Dataset:
    """Return one data set for the files of several splits."""
    described: dict[str, str] = {}
    for name, dataset in datasets.items():
        for entry in dataset.entries:
            entry.splits = entry.splits or splits_in(posixpath.splitext(name)[0])
            if not entry.problem and described.setdefault(entry.name, name) != name:
                raise ValueError(
                    f"{path}: {described[entry.name]} and {name} both describe {entry.name}; give one"
                )
    joined, *others = datasets.values()
    joined.categories = merged([(path / name, dataset.categories) for name, dataset in datasets.items()])
    for dataset in others:
        joined.entries += dataset.entries
        joined.sources += dataset.sources
        joined.notices += dataset.notices
    if others:
        _renumber_clashes(joined, joined.entries, "photos")
        _renumber_clashes(joined, list(joined.boxes()), "boxes")
    return joined


def _renumber_clashes(dataset: Dataset, items: list[Entry] | list[Annotation], what: str) -> None:
    """Each split usually counts from the same number."""
    ids = [item.id for item in items if item.id is not None]
    if len(set(ids)) < len(ids):
        dataset.notices.append(
            f"the splits reuse the ids of {what}, so these are numbered anew; see source_id"
        )
        for item in items:
            item.id, item.extra = None, (item.extra or {}) | {"source_id": item.id}
