"""Converted models on disk."""

import hashlib
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from pgmcore.files.atomic import atomic_write

_DIGEST_BYTES = 32


def _read(path: Path) -> bytes | None:
    """An entry is its content's SHA-256, then the content."""
    with suppress(OSError), path.open("rb") as file:
        digest, content = file.read(_DIGEST_BYTES), file.read()
        if hashlib.sha256(content).digest() == digest:
            return content
    return None


def cached_bytes(name: str, make: Callable[[], bytes]) -> bytes:
    """Return what `make` returns. Of many processes that start together, one calls it.

    A damaged entry is made again. Where the cache cannot be written, each process makes its own.
    """
    path = Path(os.environ.get("PGMCORE_CACHE") or user_cache_path("pgmcore"), name)
    if content := _read(path):
        return content
    with ExitStack() as held:
        with suppress(OSError):
            held.enter_context(FileLock(f"{path}.lock"))
        if content := _read(path):
            return content
        content = make()
        with suppress(OSError), atomic_write(path, durable=False) as file:
            file.write(hashlib.sha256(content).digest())
            file.write(content)
        return content
