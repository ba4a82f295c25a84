"""Reads any supported annotations, and gives every photo, box and class an id."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pgmcore.files.folder import ImageFolder
from pgmcore.formats import classes, exports
from pgmcore.formats.class_lists import YAML_SUFFIXES, read_class_list
from pgmcore.formats.classes import DEFAULT_CLASS as DEFAULT_CLASS
from pgmcore.formats.coco import read_categories, read_coco, read_images, read_results
from pgmcore.formats.cvat import read_cvat
from pgmcore.formats.data_yaml import read_data_yaml
from pgmcore.formats.dataset import Annotation, Categories, Dataset, Entry, Id
from pgmcore.formats.json_files import json_kind, load_json, unknown_json
from pgmcore.formats.masks import Polygons
from pgmcore.formats.megadetector import read_megadetector
from pgmcore.formats.own_folders import is_own_folder, read_mask_folder, restore_yolo
from pgmcore.formats.splits import assign_splits
from pgmcore.formats.table import read_table
from pgmcore.formats.xml_files import load_xml
from pgmcore.formats.yolo import CLASS_LIST, unlabelled_photos


def read_annotations(
    path: Path,
    folder: ImageFolder | None = None,
    *,
    names: Path | None = None,
    first_class_id: int = 1,
    keep_masks: bool = True,
    orient: bool = True,
    follow_links: bool = False,
    output: Path | None = None,
) -> Dataset:
    """Read a file or folder of annotations in any supported format, or an output of our own.

    Parameters
    ----------
    folder
        Of the photos. Without it they are sought where labelling tools put them.
    names
        A class list, a data.yaml or a COCO file, which numbers the classes.
    first_class_id
        Classes that have only a name are numbered in alphabetical order from here.
    keep_masks
        False leaves only the box of each stored mask.
    orient
        Whether coordinates refer to the photos as displayed.
    follow_links
        As for `ImageFolder`, if there is no `folder`.
    output
        Where the caller writes, which is then not searched for annotations.
    """
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    photos = folder or ImageFolder(exports.export_root(path), follow_links=follow_links)
    dataset = _Reader(photos, folder is not None, names, first_class_id, keep_masks, output).read(path)
    dataset.folder = dataset.folder.searching(None)
    dataset.orient = orient
    dataset.is_whole |= folder is None
    given = None if names is None else _class_list(names)
    try:
        _refuse_fractions(dataset)
        classes.check_against_own_list(dataset)
        if names is not None and given is not None:
            classes.renumber(dataset, given, names)
            dataset.sources.append(names)
        complete_ids(dataset, first_class_id)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    for box in () if keep_masks else dataset.boxes():
        box.mask = None
    _check_moved_photos(dataset)
    dataset.notices += classes.lookalikes(dataset.categories) + _boxes_as_polygons(dataset)
    return dataset


def is_data_set(folder: Path) -> bool:
    """Whether a folder holds annotations, and not only photos."""
    if is_own_folder(folder) or exports.data_yaml_in(folder):
        return True
    reader = _Reader(ImageFolder(exports.export_root(folder)), is_given=False)
    kinds = exports.FolderContents(folder, reader.beside(folder)).kinds
    return any(names for kind, names in kinds.items() if kind != "other")


def complete_ids(dataset: Dataset, first_class_id: int = 1) -> None:
    _number(dataset.entries, "photos")
    _number(list(dataset.boxes()), "boxes")
    classes.complete_classes(dataset, first_class_id)


@dataclass
class _Reader:
    photos: ImageFolder
    # The user named the folder of photos.
    is_given: bool
    names: Path | None = None
    first_class_id: int = 1
    keep_masks: bool = True
    output: Path | None = None

    def read(self, path: Path) -> Dataset:
        if path.is_dir():
            return self._folder(path)
        if path.suffix.lower() in YAML_SUFFIXES:
            return self._data_yaml(path)
        return self._file(path, self.photos if self.is_given else self._searched(path, path.parent))

    def beside(self, folder: Path) -> ImageFolder:
        """Return the photos by the names of the files in `folder` that each describe one."""
        place = self._place(folder, folder)

        def places(name: str) -> list[str]:
            within = posixpath.join(place, name)
            if self.is_given:
                return [name, *exports.beside_annotations(within)]
            return exports.beside_annotations(within) + exports.near_annotations(within)

        return self.photos.searching(places)

    def _searched(self, path: Path, root: Path) -> ImageFolder:
        """Return the photos by the names in a file that describes many."""
        folders = exports.photo_folders(posixpath.join(self._place(path.parent, root), path.name))
        return self.photos.searching(lambda name: [posixpath.join(folder, name) for folder in folders])

    def _place(self, folder: Path, root: Path) -> str:
        """Return a folder of annotations relative to the photos if it is among them, or else to `root`."""
        base = self.photos.root if folder.resolve().is_relative_to(self.photos.root) else root.resolve()
        return (
            "/".join(folder.resolve().relative_to(base).parts)
            if folder.resolve().is_relative_to(base)
            else ""
        )

    def _data_yaml(self, path: Path) -> Dataset:
        images = self.photos if self.is_given else None
        dataset = read_data_yaml(path, images, follow_links=self.photos.follow_links)
        if is_own_folder(path.parent):
            restore_yolo(dataset, path.parent)
        return dataset

    def _folder(self, path: Path) -> Dataset:
        if data_yaml := exports.data_yaml_in(path):
            return self._data_yaml(data_yaml)
        is_own = is_own_folder(path)
        if is_own and not self.is_given and not (path / CLASS_LIST).is_file():
            raise ValueError(f"{path} holds masks, and not their photos; give those as --images")
        if is_own and not (path / CLASS_LIST).is_file():
            return read_mask_folder(path, self.photos)
        contents = exports.FolderContents(path, self.beside(path), self.output)
        dataset = contents.read(lambda name: self._file(path / name, self._searched(path / name, path)))
        if is_own:
            restore_yolo(dataset, path)
        elif dataset.output_format == "yolo":
            dataset.entries += list(unlabelled_photos(dataset.entries, self.photos))
        dataset.sources += assign_splits(dataset.entries, path if self.is_given else self.photos.root)
        return dataset

    def _file(self, path: Path, photos: ImageFolder) -> Dataset:
        match path.suffix.lower():
            case ".json":
                return self._json(path, photos)
            case ".csv" | ".tsv":
                return read_table(path, photos)
            case ".xml":
                return self._xml(path, photos)
            case ".txt":
                return self._one_photo("YOLO", path)
        raise ValueError(f"{path}: expected COCO .json, .csv, .xml, YOLO .txt, a data.yaml, or a folder")

    def _one_photo(self, kind: str, path: Path) -> Dataset:
        return exports.read_each(kind, path.parent, [path.name], self.beside(path.parent))

    def _xml(self, path: Path, photos: ImageFolder) -> Dataset:
        try:
            root = load_xml(path)
        except ValueError:
            return self._one_photo("VOC", path)
        if root.tag == "annotations":
            return read_cvat(root, path, photos, self.first_class_id)
        return self._one_photo("VOC", path)

    def _json(self, path: Path, photos: ImageFolder) -> Dataset:
        content = load_json(path)
        match json_kind(content):
            case "coco":
                return read_coco(content, path, photos, keep_masks=self.keep_masks)
            case "results":
                return read_results(
                    content, path, photos, self._known_images(photos), keep_masks=self.keep_masks
                )
            case "megadetector":
                return read_megadetector(content, path, photos)
            case "labelme":
                return self._one_photo("LabelMe", path)
        raise unknown_json(content, path)

    def _known_images(self, photos: ImageFolder) -> dict[Id, Entry]:
        if self.names is None or self.names.suffix.lower() != ".json":
            return {}
        content = load_json(self.names)
        return read_images(content, self.names, photos) if isinstance(content, dict) else {}


def _class_list(path: Path) -> Categories:
    suffix = path.suffix.lower()
    if suffix == ".json":
        content = load_json(path)
        categories = read_categories(content if isinstance(content, dict) else {}, path)
    elif suffix in (".txt", ".names", ".labels", *YAML_SUFFIXES):
        categories = read_class_list(path)
    else:
        raise ValueError(f"{path}: class names must be in a .txt or .names file, a data.yaml or COCO .json")
    if not categories:
        raise ValueError(f"{path} names no classes")
    return categories


def _refuse_fractions(dataset: Dataset) -> None:
    in_pixels = (entry for entry in dataset.entries if not entry.normalised)
    corners = [box.corners for entry in in_pixels for box in entry.boxes if box.corners]
    if all(max(box) < 1.5 for box in corners) and any(value % 1 for box in corners for value in box):
        raise ValueError("every box lies within the first pixel; give pixels, not fractions")


def _check_moved_photos(dataset: Dataset) -> None:
    """A photo that was found by the end of a foreign path must be the only one that could be meant."""
    moved = dataset.folder.moved
    for entry in dataset.entries:
        if len(paths := sorted(moved.get(entry.name, ()))) > 1:
            entry.problem = f"{entry.name} could be {paths[0]} or {paths[1]}; put the photos in such folders"
    if moved:
        name, paths_given = next(iter(moved.items()))
        example = f"{min(paths_given)} is {name}"
        dataset.notices.append(
            f"paths that lead elsewhere are matched by their ends ({len(moved):,}): {example}"
        )


def _boxes_as_polygons(dataset: Dataset) -> list[str]:
    masks = [box.mask for box in dataset.boxes() if box.mask]
    if masks and all(isinstance(mask, Polygons) and mask.is_parallelogram() for mask in masks):
        return ["every stored polygon has four corners; if they are only boxes, give --recut"]
    return []


def _number(items: Sequence[Entry] | Sequence[Annotation], what: str) -> None:
    new_ids = classes.ids_after([item.id for item in items], 1)
    seen: set[Id] = set()
    for item in items:
        if item.id is None:
            item.id = next(new_ids)
        elif item.id in seen:
            raise ValueError(f"two {what} have the id {item.id!s:.60}; ids must be unique, or left out")
        else:
            seen.add(item.id)
