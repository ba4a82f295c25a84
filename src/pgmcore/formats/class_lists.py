"""Files that name the classes: a name on each line, or a data.yaml."""

import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pgmcore.formats.dataset import Categories, Id, as_id, read_text

YAML_SUFFIXES = frozenset({".yaml", ".yml"})
MAX_CLASS_ID = 100_000


def plain_name(name: object) -> str:
    """Return one spelling for all that look the same."""
    return " ".join(composed(str(name)).replace("\ufeff", "").split())


def composed(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def name_of(category: dict[str, Any]) -> str:
    return plain_name(category.get("name", category["id"]))


def placeholder(class_id: Id) -> str:
    """YOLO numbers its classes from 0 without gaps, so each gap needs a name."""
    return f"unused-{class_id}"


def numbered(names: Iterable[tuple[Any, Any]]) -> Categories:
    """Return the categories of pairs of id and name, without blanks and placeholders."""
    pairs = ((as_id(key), composed(str(name or ""))) for key, name in names)
    return {key: {"id": key, "name": name} for key, name in pairs if name not in ("", placeholder(key))}


def read_class_list(path: Path) -> Categories:
    if path.suffix.lower() in YAML_SUFFIXES:
        return yaml_categories(load_yaml(path), path)
    return numbered(enumerate(read_text(path).rstrip().split("\n")))


def merged(lists: Sequence[tuple[Path, Categories]]) -> Categories:
    """Return the union of class lists, or raise ValueError if two give one id different names."""
    union: Categories = {}
    origins: dict[Id, Path] = {}
    for path, categories in lists:
        for class_id, category in categories.items():
            known, name = (name_of(each) for each in (union.setdefault(class_id, category), category))
            origin = origins.setdefault(class_id, path)
            if known != name:
                first, second = f"{known:.60} in {origin}", f"{name:.60} in {path}"
                raise ValueError(f"the class lists disagree: {class_id} is {first}, but {second}")
    return union


def load_yaml(path: Path) -> dict[str, Any]:
    """Every value is text, so that a class called "no" or "007" keeps its name."""
    import yaml  # slow to import

    try:
        content = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    return content if isinstance(content, dict) else {}


def yaml_categories(content: dict[str, Any], path: Path) -> Categories:
    count = as_id(content["nc"]) if isinstance(content.get("nc"), str) else None
    names = content.get("names")
    if not names and isinstance(count, int) and count <= MAX_CLASS_ID:
        names = list(map(str, range(count)))
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names or ()))
    if not isinstance(names, dict | list) or not all(isinstance(name, str) for _, name in pairs):
        raise ValueError(f"{path} has no list of class names under `names`")
    if count not in (None, len(pairs)):
        raise ValueError(f"{path} has {len(pairs)} names, but says nc: {count}")
    return numbered(pairs)
