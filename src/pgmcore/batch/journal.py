"""Finished photos, kept on disk until the output is written, so that a killed run can go on."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

from pgmcore import _core, weights
from pgmcore.batch.cutting import Settings
from pgmcore.formats.dataset import Entry, Outcome

FORMAT_VERSION = 1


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
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def is_done(self, key: bytes) -> bool:
        """Photos that could not be read do not count: the cause may have passed."""
        return bool(self._database.execute("SELECT 1 FROM done WHERE key = ? AND readable", [key]).fetchone())

    def add(self, keys: list[bytes], outcomes: list[tuple[str, bool]]) -> None:
        rows = [(key, *outcome) for key, outcome in zip(keys, outcomes, strict=True)]
        with self._database:
            self._database.executemany("REPLACE INTO done (key, outcome, readable) VALUES (?, ?, ?)", rows)

    def outcome(self, key: bytes) -> Outcome:
        (text,) = self._database.execute("SELECT outcome FROM done WHERE key = ?", [key]).fetchone()
        outcome: Outcome = json.loads(text)
        return outcome


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    """Open or create the journal for this process alone, and remove it if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            )
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version not in (0, FORMAT_VERSION):
                raise ValueError(f"{path} is from another version of pgmcore; delete it to start again")
            database.executescript(
                f"PRAGMA user_version = {FORMAT_VERSION};"
                "CREATE TABLE IF NOT EXISTS done (key BLOB PRIMARY KEY, readable INTEGER, outcome TEXT);"
            )
            yield Journal(database)
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise OSError(f"another run is writing this output: {path} is locked") from None
        raise OSError(f"cannot use {path}: {error}; if it is damaged, delete it to start again") from None
    path.unlink()
