"""The resume file: what a run has finished so far, and which files it may have written.

It is also the lock on the output, since SQLite's locks work on every system and end with their process.
"""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pgmcore.files.ownership import stays_inside

RESUME_FILE = "partial.sqlite"
FORMAT_VERSION = 3
_DONE = "CREATE TABLE done (key BLOB PRIMARY KEY, readable INTEGER, outcome TEXT, checksum INTEGER)"
_CHECKSUMS = (
    "ALTER TABLE done ADD checksum INTEGER; UPDATE done SET checksum = crc(key, CAST(outcome AS BLOB))"
)
_CLAIMS = "CREATE TABLE claims (name BLOB PRIMARY KEY, checksum INTEGER)"
# From a new, empty file and from each earlier version, to this one.
_UPGRADES = {0: f"{_DONE}; {_CLAIMS}", 1: f"{_CHECKSUMS}; {_CLAIMS}", 2: _CLAIMS}

# An item's result as JSON, and whether the item itself could be used.
Stored = tuple[str, bool]


class Journal:
    """SQLite does not notice damage inside a value, so each row has a checksum. Damaged rows are ignored."""

    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database = database
        self._folder = folder

    def is_done(self, key: bytes) -> bool:
        """Items that could not be used do not count, since the cause may have passed."""
        return self._row(key)[0] == 1

    def add(self, keys: list[bytes], results: list[Stored]) -> None:
        rows = [
            (key, readable, text, _crc(key, text.encode()))
            for key, (text, readable) in zip(keys, results, strict=True)
        ]
        with self._database:
            self._database.executemany(
                "REPLACE INTO done (key, readable, outcome, checksum) VALUES (?, ?, ?, ?)", rows
            )

    def result(self, key: bytes) -> Any:
        if not (text := self._row(key)[1]):
            raise sqlite3.DatabaseError("a finished photo is missing")
        return json.loads(text)

    def results(self) -> Iterator[Any]:
        """Yield every result, oldest first."""
        query = "SELECT CAST(key AS BLOB), CAST(outcome AS BLOB), checksum FROM done ORDER BY rowid"
        for key, text, checksum in self._database.execute(query):
            if key and text and checksum == _crc(key, text):
                yield json.loads(text)

    def forget_results(self) -> None:
        with self._database:
            self._database.execute("DELETE FROM done")

    def claim(self, paths: Iterable[Path]) -> None:
        """Note files that are about to be written, so that a run that is cut short still knows its own."""
        names = (os.fsencode(os.path.relpath(path, self._folder)) for path in paths)
        with self._database:
            self._database.executemany(
                "REPLACE INTO claims VALUES (?, ?)", ((name, zlib.crc32(name)) for name in names)
            )

    def claims(self) -> list[Path]:
        rows = self._database.execute("SELECT CAST(name AS BLOB), checksum FROM claims")
        names = [os.fsdecode(name) for name, checksum in rows if name and checksum == zlib.crc32(name)]
        return [self._folder / name for name in names if stays_inside(name)]

    def is_empty(self) -> bool:
        return not self._database.execute("SELECT 1 FROM done UNION ALL SELECT 1 FROM claims").fetchone()

    def _row(self, key: bytes) -> tuple[int, bytes]:
        """Return whether the item could be used, and its result."""
        query = "SELECT readable, CAST(outcome AS BLOB), checksum FROM done WHERE key = ?"
        readable, text, checksum = self._database.execute(query, [key]).fetchone() or (0, None, None)
        return (readable, text) if text and checksum == _crc(key, text) else (0, b"")


def _crc(key: bytes, text: bytes) -> int:
    return zlib.crc32(text, zlib.crc32(key))


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    """Open or create the journal for this process alone.

    It is removed if the block succeeds, or is refused with a ValueError before there is anything to resume.
    """
    is_new_folder = not path.parent.exists()
    path.parent.mkdir(parents=True, exist_ok=True)
    is_needed = True
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            _prepare(database, path)
            journal = Journal(database, path.parent)
            try:
                yield journal
            except ValueError:
                is_needed = not journal.is_empty()
                raise
            is_needed = False
    except sqlite3.Error as error:
        raise _explained(error, path) from None
    finally:
        if not is_needed:
            path.unlink()
            if is_new_folder and not any(path.parent.iterdir()):
                path.parent.rmdir()


def _explained(error: sqlite3.Error, path: Path) -> OSError:
    kind = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the higher bytes only add detail
    if kind == sqlite3.SQLITE_BUSY:
        return OSError(f"another run is writing this output: {path} is locked")
    if kind in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        advice = "if you are out of disk space, make room and repeat the command to resume"
        return OSError(f"cannot write {path}: {error}; {advice}")
    return OSError(f"cannot use {path}: {error}; if it is damaged, delete it to start again")


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    try:
        database.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        )
    except UnicodeDecodeError:  # SQLite's own message quotes the damaged bytes
        raise sqlite3.DatabaseError("malformed database schema") from None
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version in _UPGRADES:
        database.create_function("crc", 2, _crc)
        database.executescript(f"BEGIN; {_UPGRADES[version]}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT")
    elif version != FORMAT_VERSION:
        raise ValueError(f"{path} is from another version of pgmcore; delete it to start again")
