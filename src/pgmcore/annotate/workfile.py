"""The file that holds a person's work: JSON Lines, a header and then records, which are only ever added."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pgmcore.files.atomic import atomic_write, named_errors

FORMAT = "pgmcore-prompts"
VERSION = 2
HEADER = json.dumps({"format": FORMAT, "version": VERSION}).encode()

Record = dict[str, Any]


class WorkFile:
    """The file is created by the first record."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.version = VERSION
        self._length = 0
        target = path.resolve()
        self._lock = FileLock(target.with_name(f".{target.name}.lock"), timeout=0, thread_local=False)

    def claim(self) -> None:
        """Become the file's only writer, until `release` or the end of the process."""
        if not os.access(self.path if self.path.exists() else self.path.parent, os.W_OK):
            raise PermissionError(f"cannot write {self.path}; choose another place with --prompts")
        try:
            self._lock.acquire()
        except Timeout:
            raise OSError(
                f"another `pgmcore annotate` is saving to {self.path}; use its page, or stop it"
            ) from None

    def release(self) -> None:
        self._lock.release(force=True)

    def read(self) -> dict[int, bytes]:
        """Return the lines after the header, by number."""
        content = self.path.read_bytes() if self.path.exists() else b""
        self._length = len(content)
        first, *lines = content.splitlines() or [HEADER]
        header = parsed(first) or {}
        if header.get("format") != FORMAT or header.get("version") not in (1, VERSION):
            raise ValueError(f"{self.path} is not a prompts file of version 1 or {VERSION}")
        self.version = header["version"]
        return {position: line for position, line in enumerate(lines, 2) if line.strip()}

    def append(self, records: Iterable[Record]) -> None:
        """Return once the records are on the disk. After an OSError none of them is."""
        if not self._length:
            self.rewrite([])
        # The line break comes first, so that a line torn by a crash never swallows the next.
        content = b"".join(b"\n" + encoded(record) for record in records)
        with named_errors(self.path), self.path.open("r+b", buffering=0) as file:
            end = file.seek(0, os.SEEK_END)
            if end < self._length:
                raise OSError(f"another program has shortened {self.path}")
            try:
                while (written := file.tell() - end) < len(content):
                    file.write(content[written:])
                os.fsync(file.fileno())
            except OSError:
                with suppress(OSError):
                    file.truncate(end)
                raise
        self._length = end + len(content)

    def rewrite(self, lines: Iterable[bytes]) -> None:
        content = b"\n".join([HEADER, *lines])
        with atomic_write(self.path) as file:
            file.write(content)
        self._length, self.version = len(content), VERSION


def encoded(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode()


def parsed(line: bytes) -> Record | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None
