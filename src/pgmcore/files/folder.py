"""A folder of photos, in which names taken from other files are looked up safely."""

import copy
import os
import posixpath
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Self

from pgmcore.files.atomic import StrPath
from pgmcore.files.images import IMAGE_SUFFIXES

# A stem that stands for a number: 000139, or COCO_val2014_000000000139.
_NUMBERED = re.compile(r"(?:.*_(?=[0-9]{12}$))?0*([0-9]+)")
# Of the folders in a path from elsewhere, only so many at its end are compared.
_MAX_DEPTH = 20


def without_suffix(name: str) -> str:
    return posixpath.splitext(name)[0]


def with_last_part(name: str, old: str, new: str) -> str:
    """Rename the last folder called `old` in a relative path."""
    before, found, after = f"/{name}".rpartition(f"/{old}/")
    return f"{before}/{new}/{after}"[1:] if found else name


def labels_beside(photo: str) -> str:
    """Return where Ultralytics looks for a photo's label file."""
    return f"{without_suffix(with_last_part(photo, 'images', 'labels'))}.txt"


class ImageFolder:
    """Finds photos by name, and never outside `root` unless `follow_links` lets symbolic links lead there."""

    def __init__(self, root: StrPath, *, follow_links: bool = False) -> None:
        self.root = Path(root).resolve()
        if not self.root.is_dir():
            raise NotADirectoryError(f"{root} is not a folder")
        self.follow_links = follow_links
        # Photos that were found by the end of a path that leads elsewhere, and those paths.
        self.moved: dict[str, set[str]] = {}
        self._given_root = Path(root).absolute()
        self._spellings: dict[str, dict[str, list[str]]] = {}
        self._places: Callable[[str], list[str]] | None = None
        # A search asks for each name more than once.
        self._found: dict[str, str] = {}

    def searching(self, places: Callable[[str], list[str]] | None) -> Self:
        """Return a view whose `find` tries each of the names that `places` makes of a name."""
        view = copy.copy(self)
        view._places = places
        view._found = {}
        return view

    def find(self, name: str) -> str:
        """Return the true relative name of a photo.

        `name` may use backslashes, differ in letter case, lack its suffix, or be a stem's number. A path that
        leads outside, as those of another computer do, stands for the photo here that it ends in.
        Raises FileNotFoundError, or ValueError for a name that is ambiguous or leads outside.
        """
        if self._places is None:
            return self._find(name)
        return self._found.get(name) or self._found.setdefault(name, self._find(name))

    def _find(self, name: str) -> str:
        path = PurePosixPath(posixpath.normpath(name.replace("\\", "/")))
        for root in (self.root, self._given_root):
            if path.is_relative_to(root.as_posix()):
                path = path.relative_to(root.as_posix())
        if found := self._search(path, name):
            return found
        if not _is_outside(path):
            # images/a.png, in the folder that is called images
            ends = [start + 1 for start, part in enumerate(path.parts[:-1]) if part == self.root.name]
        else:
            ends = list(range(max(1, len(path.parts) - _MAX_DEPTH), len(path.parts)))
        for start in ends:
            if found := self._search(PurePosixPath(*path.parts[start:]), name):
                self.moved.setdefault(found, set()).add(str(path))
                return found
        if _is_outside(path):
            raise ValueError(f"{name} is outside the image folder")
        raise FileNotFoundError(f"no photo named {name} in the image folder")

    def _search(self, relative: PurePosixPath, name: str) -> str | None:
        for place in self._places(str(relative)) if self._places else [str(relative)]:
            path = PurePosixPath(posixpath.normpath(place))
            if _is_outside(path):
                continue
            if path.suffix.lower() not in IMAGE_SUFFIXES or not (self.root / path).is_file():
                if not (spelling := self._respelled(path, name)):
                    continue
                path = path.parent / spelling
            if not self.follow_links and not Path(os.path.realpath(self.root / path)).is_relative_to(
                self.root
            ):
                raise ValueError(f"{name} is a link to a file outside the image folder")
            return str(path)
        return None

    def photos_in(self, subfolder: str) -> list[str]:
        """Return the file names of the photos that lie directly in one subfolder, sorted."""
        folder = self.root / subfolder
        names = sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []
        return [name for name in names if _is_listed(name, IMAGE_SUFFIXES)]

    def _respelled(self, path: PurePosixPath, name: str) -> str | None:
        subfolder = str(path.parent)
        if subfolder not in self._spellings:
            spellings = self._spellings[subfolder] = {}
            for photo in self.photos_in(subfolder):
                stem = without_suffix(photo)
                number = _NUMBERED.fullmatch(stem)
                for spelling in [_folded(photo), _folded(stem), *([f"/{number[1]}"] if number else [])]:
                    spellings.setdefault(spelling, []).append(photo)
        spellings = self._spellings[subfolder]
        matches = spellings.get(_folded(path.name)) or spellings.get(f"/{path.name}", [])
        if len(matches) > 1:
            matches = [match for match in matches if without_suffix(match) == path.name] or matches
        if len(matches) > 1:
            raise ValueError(f"{name} could be {' or '.join(matches[:3])}; give the full file name")
        return matches[0] if matches else None


def _is_outside(path: PurePosixPath) -> bool:
    """A drive's letter and a URL's scheme both end in a colon."""
    return path.is_absolute() or ".." in path.parts or bool(re.match("[A-Za-z][A-Za-z0-9]*:/", str(path)))


def _is_listed(name: str, suffixes: frozenset[str]) -> bool:
    return not name.startswith(".") and posixpath.splitext(name)[1].lower() in suffixes


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
