"""A folder of photos, in which names taken from other files are looked up safely."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pgmcore.files.atomic import StrPath
from pgmcore.files.images import IMAGE_SUFFIXES
from pgmcore.files.walk import walk

# A stem that stands for a number: 000139, or COCO_val2014_000000000139.
_NUMBERED = re.compile(r"(?:.*_(?=[0-9]{12}$))?0*([0-9]+)")


def files_under(folder: Path, suffixes: frozenset[str]) -> Iterator[str]:
    """Yield the relative names of the files with these suffixes, sorted, and warn of what is left out."""
    yield from walk(folder, suffixes).names


def without_suffix(name: str) -> str:
    return posixpath.splitext(name)[0]


class ImageFolder:
    """Finds photos by name, and never outside `root` unless `follow_links` lets symbolic links lead there."""

    def __init__(self, root: StrPath, *, follow_links: bool = False) -> None:
        self.root = Path(root).resolve()
        if not self.root.is_dir():
            raise NotADirectoryError(f"{root} is not a folder")
        self._given_root = Path(root).absolute()
        self._follow_links = follow_links
        self._spellings: dict[str, dict[str, list[str]]] = {}

    def find(self, name: str) -> str:
        """Return the true relative name of a photo.

        `name` may use backslashes, differ in letter case, lack its suffix, or be a stem's number.
        Raises FileNotFoundError, or ValueError for a name that is ambiguous or leads outside.
        """
        path = PurePosixPath(posixpath.normpath(name.replace("\\", "/")))
        for root in (self.root, self._given_root):
            if path.is_relative_to(root.as_posix()):
                path = path.relative_to(root.as_posix())
        if path.is_absolute() or ".." in path.parts or re.match("[A-Za-z]:/", str(path)):
            raise ValueError(f"{name} is outside the image folder")
        if path.suffix.lower() not in IMAGE_SUFFIXES or not (self.root / path).is_file():
            path = path.parent / self._respelled(path, name)
        if not self._follow_links and not Path(os.path.realpath(self.root / path)).is_relative_to(self.root):
            raise ValueError(f"{name} is a link to a file outside the image folder")
        return str(path)

    def photos_in(self, subfolder: str) -> list[str]:
        """Return the file names of the photos that lie directly in one subfolder, sorted."""
        folder = self.root / subfolder
        names = sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []
        return [name for name in names if _is_listed(name, IMAGE_SUFFIXES)]

    def _respelled(self, path: PurePosixPath, name: str) -> str:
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
        if not matches:
            raise FileNotFoundError(f"no photo named {name} in the image folder")
        if len(matches) > 1:
            raise ValueError(f"{name} could be {' or '.join(matches[:3])}; give the full file name")
        return matches[0]


def _is_listed(name: str, suffixes: frozenset[str]) -> bool:
    return not name.startswith(".") and posixpath.splitext(name)[1].lower() in suffixes


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
