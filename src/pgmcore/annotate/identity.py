"""Finds the photo that work was saved for, by its content, so that a new name loses nothing."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from pgmcore.annotate.subjects import text
from pgmcore.files.images import read_header

# Reading every labelled photo whole would make each start take minutes.
_SAMPLES, _SAMPLE_BYTES = 4, 8192


@dataclass(frozen=True)
class Identity:
    name: str
    bytes: int
    digest: str
    # Of the picture that was shown.
    size: tuple[int, int]
    # The file's EXIF orientation, and whether it was applied.
    orientation: int
    orient: bool

    @classmethod
    def of(cls, root: Path, name: str, orient: bool) -> Self:
        size, orientation = read_header(root / name, orient=orient)
        return cls(name, *fingerprint(root / name), size, orientation, orient)

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> Self:
        width, height = map(int, fields["size"])
        content = int(fields["bytes"]), text(fields["digest"])
        turning = int(fields["orientation"]), bool(fields["orient"])
        return cls(text(fields["name"]), *content, (width, height), *turning)

    def fits(self, other: Self) -> bool:
        """Whether masks made for one can be laid over the other."""
        return (self.size, self.orientation) == (other.size, other.orientation)


def fingerprint(path: Path) -> tuple[int, str]:
    """Return a file's length, and a digest of pieces from all over it."""
    length, digest = path.stat().st_size, hashlib.sha256()
    with path.open("rb") as file:
        for sample in range(_SAMPLES):
            file.seek(max(0, length - _SAMPLE_BYTES) * sample // (_SAMPLES - 1))
            digest.update(file.read(_SAMPLE_BYTES))
    return length, digest.hexdigest()[:24]


def find_photos(
    saved: Mapping[str, Identity], names: list[str], root: Path
) -> tuple[dict[str, int], dict[str, int]]:
    """Return, by the key of their work, the places in `names` of the photos that are as they were, renamed
    or not, and of those that have only kept their name."""

    @cache
    def content(index: int) -> tuple[int, str] | None:
        with suppress(OSError):
            return fingerprint(root / names[index])
        return None

    by_name = {name: index for index, name in reversed(list(enumerate(names)))}
    same: dict[int, str] = {}
    for key, identity in saved.items():
        if identity.name in by_name and content(by_name[identity.name]) == (identity.bytes, identity.digest):
            same[by_name[identity.name]] = key
    found = set(same.values())
    lost = {key: identity for key, identity in saved.items() if key not in found}
    by_length = defaultdict(list)
    for index in by_name.values() if lost else ():
        with suppress(OSError):
            by_length[(root / names[index]).stat().st_size].append(index)
    for key, identity in list(lost.items()):
        for index in by_length[identity.bytes]:
            if index not in same and content(index) == (identity.bytes, identity.digest):
                same[index] = key
                del lost[key]
                break
    namesakes = {by_name[each.name]: key for key, each in lost.items() if each.name in by_name}
    changed = {key: index for index, key in namesakes.items() if index not in same}
    return {key: index for index, key in same.items()}, changed
