"""Pascal VOC XML: a file for each photo, with corners counted from 1 and both included."""

import posixpath
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from pgmcore.files.folder import ImageFolder, without_suffix
from pgmcore.formats.dataset import (
    Annotation,
    Dataset,
    Entry,
    as_id,
    checked_size,
    declared_size,
    locate,
    number,
)

# What passes through to COCO output.
_MARKS = ("difficult", "truncated", "occluded")


def read_voc(root: Path, names: list[str], folder: ImageFolder) -> Dataset:
    """Read the XML files with these names under `root`."""
    return Dataset([_entry(root, name, folder) for name in names], sources=[root / name for name in names])


def _entry(root: Path, name: str, folder: ImageFolder) -> Entry:
    namesake = locate(folder, without_suffix(name))
    try:
        annotation = _parse(root / name)
        size = declared_size(_text(annotation, "size/width"), _text(annotation, "size/height"))
    except (OSError, ValueError, LookupError, expat.ExpatError) as error:
        return Entry(namesake.name, problem=f"{name}: {error}")
    filename = _text(annotation, "filename")
    entry = locate(folder, posixpath.join(posixpath.dirname(name), filename)) if filename else namesake
    # Renaming photos together with their XML files leaves <filename> behind.
    if not namesake.problem and entry.name != namesake.name:
        if entry.problem:
            entry = namesake
        else:
            entry.problem = f"{name} is named after {namesake.name}, but its <filename> is {filename}"
    entry.declared_size = size
    # The boxes of an object's <part> are not objects. One without a box keeps its place, and fails.
    entry.boxes = [
        _box(item, corners, name)
        for item in annotation.iter("object")
        for corners in item.findall("bndbox") or [Element("bndbox")]
    ]
    return entry


def _parse(path: Path) -> Element:
    def refuse_entity(*declaration: object) -> None:
        raise ValueError("XML entities are not expanded; remove the <!ENTITY> declaration")

    def plain(tag: str) -> str:
        return tag.rpartition(":")[2].lower()

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.EntityDeclHandler = refuse_entity
    parser.StartElementHandler = lambda tag, attributes: builder.start(plain(tag), {})
    parser.EndElementHandler = lambda tag: builder.end(plain(tag))
    parser.CharacterDataHandler = builder.data
    parser.Parse(checked_size(path).read_bytes(), True)
    annotation = builder.close()
    if annotation.tag != "annotation":
        raise ValueError(f"expected Pascal VOC's <annotation>, got <{annotation.tag}>")
    return annotation


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _box(item: Element, corners: Element, name: str) -> Annotation:
    marks = {key: as_id(_text(item, key)) for key in _MARKS if _text(item, key)}
    box = Annotation(None, class_name=_text(item, "name") or None, extra=marks or None)
    try:
        x0, y0, x1, y1 = (number(_text(corners, key), key) for key in ("xmin", "ymin", "xmax", "ymax"))
        box.corners = (x0 - 1, y0 - 1, x1, y1)
    except ValueError as error:
        box.problem = f"{name}: <bndbox>: {error}"
    return box
