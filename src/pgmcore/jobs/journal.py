"""Finished photos, kept on disk until the output is written, so that a killed run can go on."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

from pgmcore import _core
from pgmcore.formats.dataset import Entry, PhotoResult
from pgmcore.jobs.masks.cutting import Settings
from pgmcore.models import weights

FORMAT_VERSION = 2
# From a new, empty file and from each earlier version, to this one.
_UPGRADES = {
    0: "CREATE TABLE done (key BLOB PRIMARY KEY, readable INTEGER, outcome TEXT, checksum INTEGER)",
    1: "ALTER TABLE done ADD checksum INTEGER; UPDATE done SET checksum = crc(key, CAST(outcome AS BLOB))",
}


@cache
def _engine_digest() -> bytes:
    """Another build or other weights give other masks, which must not be mixed into one output."""
    return hashlib.sha256(
        b"".join(Path(file).read_bytes() for file in (_core.__file__, weights.SHIPPED))
    ).digest()


def work_key(entry: Entry, settings: Settings) -> bytes:
    """Digest all that an outcome depends on, so that a changed photo, box or option is never reused."""
    stamp = None
    if not entry.problem:
        with suppress(OSError):
            status = (settings.root / entry.name).stat()
            stamp = status.st_size, status.st_mtime_ns
    work = _engine_digest(), entry, stamp, settings.encoder.__name__, settings.orient
    return hashlib.blake2b(ascii(work).encode(), digest_size=16).digest()


class Journal:
    """SQLite does not notice damage inside a value, so each row has a checksum."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def is_done(self, key: bytes) -> bool:
        """Photos that could not be read do not count: the cause may have passed."""
        return self._row(key)[0] == 1

    def add(self, keys: list[bytes], outcomes: list[tuple[str, bool]]) -> None:
        rows = [
            (key, readable, text, _crc(key, text.encode()))
            for key, (text, readable) in zip(keys, outcomes, strict=True)
        ]
        with self._database:
            self._database.executemany(
                "REPLACE INTO done (key, readable, outcome, checksum) VALUES (?, ?, ?, ?)", rows
            )

    def outcome(self, key: bytes) -> PhotoResult:
        if not (text := self._row(key)[1]):
            raise sqlite3.DatabaseError("a finished photo is missing")
        outcome: PhotoResult = json.loads(text)
        return outcome

    def _row(self, key: bytes) -> tuple[int, bytes]:
        """Return whether the photo was readable, and its outcome. A damaged row counts as missing."""
        query = "SELECT readable, CAST(outcome AS BLOB), checksum FROM done WHERE key = ?"
        readable, text, checksum = self._database.execute(query, [key]).fetchone() or (0, None, None)
        return (readable, text) if text and checksum == _crc(key, text) else (0, b"")


def _crc(key: bytes, outcome: bytes) -> int:
    return zlib.crc32(outcome, zlib.crc32(key))


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    """Open or create the journal for this process alone, and remove it if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            _prepare(database, path)
            yield Journal(database)
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the low byte is the kind of error
        if code == sqlite3.SQLITE_BUSY:
            raise OSError(f"another run is writing this output: {path} is locked") from None
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            advice = "if the disk is full, make room and run the same command again to resume"
            raise OSError(f"cannot write {path}: {error}; {advice}") from None
        raise OSError(f"cannot use {path}: {error}; if it is damaged, delete it to start again") from None
    path.unlink()


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    try:
        database.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        )
    except UnicodeDecodeError:  # SQLite's message quotes the damage
        raise sqlite3.DatabaseError("malformed database schema") from None
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version in _UPGRADES:
        database.create_function("crc", 2, _crc)
        database.executescript(f"BEGIN; {_UPGRADES[version]}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT")
    elif version != FORMAT_VERSION:
        raise ValueError(f"{path} is from another version of pgmcore; delete it to start again")
