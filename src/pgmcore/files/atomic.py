"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_write(path: StrPath, mode: str = "wb", *, durable: bool = True) -> Iterator[IO[Any]]:
    """Yield an open file that takes the place of `path` when the block ends without an error.

    Parameters
    ----------
    path : path
        Missing folders are created. A symbolic link is followed.
    mode : {"wb", "w"}
        Text is UTF-8, with line ends left as written.
    durable : bool
        Wait for the disk before the rename, so that the file also survives a power cut.
    """
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "errors": "replace", "newline": ""}
    path = Path(path)
    if path.exists() and not path.is_file():
        # A rename would replace the device or pipe itself. A folder fails here, by its own name.
        with named_errors(path), path.open(mode, **text) as file:
            yield file
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name[:40]}.{os.urandom(4).hex()}.tmp")
    try:
        with named_errors(path), draft.open(mode, **text) as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def named_errors(path: Path) -> Iterator[None]:
    """Name the file in the errors of writing to it, such as a full disk's."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise ValueError if two outputs share a name, or one would replace an input."""
    names: set[str] = set()
    existing: dict[tuple[int, int] | None, str] = {}
    for output in outputs:
        # Folded, as the file systems of macOS and Windows do.
        if (name := str(output).casefold()) in names:
            raise ValueError(f"two results would both be written to {output}; rename one")
        names.add(name)
        if identity := file_identity(output):
            existing[identity] = str(output)
    for source in inputs if existing else ():
        if clash := existing.get(file_identity(source)):
            raise ValueError(f"the output {clash} is also an input; choose another place")


def file_identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:  # also a link to itself, or a name too long for any file
        return None
    return status.st_dev, status.st_ino
