"""Which files a run may replace or remove: those that its output's records name, unless changed since."""

import os
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePath

from pgmcore.files.atomic import file_identity
from pgmcore.files.walk import first_few

# In place of a checksum, where none was recorded.
UNCHECKED = ""
# What the usual file systems allow for one part of a path.
_MAX_NAME_BYTES = 255


def checksum(content: bytes) -> str:
    return _as_text(zlib.crc32(content))


def file_checksum(path: Path) -> str:
    value = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            value = zlib.crc32(piece, value)
    return _as_text(value)


def _as_text(crc: int) -> str:
    """The prefix keeps a spreadsheet from turning it into a number."""
    return f"crc{crc:08x}"


def stays_inside(name: str) -> bool:
    """Whether a name from a report or journal lies under its folder. Such files can come from anywhere."""
    path = PurePath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts and "\0" not in name


def name_problem(path: Path) -> str | None:
    """Return why no file can have this name, if so."""
    if len(path.name.encode(errors="replace")) > _MAX_NAME_BYTES:
        return f"the name of its output would be longer than {_MAX_NAME_BYTES} bytes; shorten it"
    return None


class OwnFiles:
    """The files of earlier runs into `folder`, each with its checksum as written, or `UNCHECKED`."""

    def __init__(self, folder: Path, checksums: Mapping[Path, str], *, overwrite: bool) -> None:
        self.folder = folder
        self.checksums = dict(checksums)
        self.overwrite = overwrite

    def add(self, paths: Iterable[Path]) -> None:
        self.checksums |= dict.fromkeys(paths, UNCHECKED)

    def spare(self, inputs: Iterable[Path]) -> None:
        """Give up the files that this run reads, so that they are not removed as an earlier run's."""
        spared = set(map(file_identity, inputs)) - {None}
        self.checksums = {
            path: value for path, value in self.checksums.items() if file_identity(path) not in spared
        }

    def in_the_way(self, paths: Iterable[Path]) -> list[Path]:
        return [path for path in paths if os.path.lexists(path) and not self._is_as_written(path)]

    def check(self, paths: Iterable[Path]) -> None:
        """Raise ValueError if writing these files would destroy someone's work."""
        in_the_way = self.in_the_way(paths)
        if folders := [str(path) for path in in_the_way if os.path.isdir(path)]:  # noqa: PTH112
            raise ValueError(f"a folder is in the place of the output {first_few(folders)}; move it away")
        if self.overwrite or not in_the_way:
            return
        foreign = [str(path) for path in in_the_way if path not in self.checksums]
        kind = "that it did not write" if foreign else "that were changed after it wrote them"
        names = first_few(foreign or [str(path) for path in in_the_way])
        raise ValueError(
            f"this command would replace files {kind}: {names}; choose another output, or give --overwrite"
        )

    def remove_all_but(self, keep: Iterable[Path], *, changed_too: bool = False) -> None:
        """Remove the other files of earlier runs, which would pass for this run's, and folders left empty."""
        stale = self.checksums.keys() - set(keep)
        real_folder = os.path.realpath(self.folder)
        for path in stale:
            is_inside = Path(os.path.realpath(path.parent)).is_relative_to(real_folder)
            if is_inside and os.path.isfile(path) and (changed_too or self._is_as_written(path)):  # noqa: PTH113
                path.unlink()
            del self.checksums[path]
        parents = {parent for path in stale for parent in path.parents if self.folder in parent.parents}
        for parent in sorted(parents, reverse=True):
            with suppress(OSError):
                parent.rmdir()

    def _is_as_written(self, path: Path) -> bool:
        if path not in self.checksums or not path.is_file():
            return False
        return self.checksums[path] == UNCHECKED or self.checksums[path] == file_checksum(path)
