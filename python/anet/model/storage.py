"""Where a checkpoint lies, and what its header says. None of this needs PyTorch."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from anet.extras import require_runtime
from anet.model.config import Config
from pgmcore.files.atomic import StrPath

CHECKPOINT_FILE = "anet.safetensors"
SHIPPED = Path(__file__).parents[1] / "weights"


def checkpoint_file(folder: StrPath | None) -> Path:
    path = SHIPPED if folder is None else Path(folder)
    return path if path.is_file() else path / CHECKPOINT_FILE


def read_config(folder: StrPath | None) -> Config:
    path = checkpoint_file(folder)
    with open_tensors(path, "numpy") as file:
        header = file.metadata() or {}
    if "anet" not in header:
        raise ValueError(f"{path} is not an ANet checkpoint: its header has no config")
    try:
        return Config.from_json(header["anet"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from error


@contextmanager
def open_tensors(path: Path, framework: str) -> Iterator[Any]:
    require_runtime()
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, framework) as file:
            yield file
    except SafetensorError as error:
        raise ValueError(f"{path} is not a safetensors file: {error}") from error


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
