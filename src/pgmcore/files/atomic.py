"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import secrets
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
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    path = Path(path)
    if path.exists() and not path.is_file():
        # A rename would replace the device or pipe itself. A folder fails here, by its own name.
        with path.open(mode, **text) as file:
            yield file
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open(mode, **text) as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def refuse_overwrite(output: StrPath, inputs: Iterable[StrPath | None]) -> None:
    """Raise ValueError if `output` is one of `inputs`, under any name. None stands for no input."""
    if not Path(output).exists():
        return
    for source in inputs:
        if source is not None and Path(source).exists() and Path(output).samefile(source):
            raise ValueError(f"the output {output} is also an input; choose another name")
