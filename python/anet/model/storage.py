"""Where a checkpoint lies, and what its header says. None of this needs PyTorch."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from anet.extras import require_runtime
from anet.model.config import Config
from pgmcore.files.atomic import StrPath

CHECKPOINT_FILE = "anet.safetensors"
SHIPPED = Path(__file__).parents[1] / "weights"
DIGEST = "sha256"
# No trained weight comes near this, while a third of all random bit patterns exceed it.
_WILDEST = 1e12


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


def content_digest(content: bytes, header: Mapping[str, str]) -> str:
    """Digest a safetensors file's tensors, which follow its header, and the header's other entries."""
    tensors_start = 8 + int.from_bytes(content[:8], "little")
    digest = hashlib.sha256(memoryview(content)[tensors_start:])
    digest.update(json.dumps({key: header[key] for key in sorted(header) if key != DIGEST}).encode())
    return digest.hexdigest()


def _check_intact(path: Path, header: Mapping[str, str], tensors: Mapping[str, Any]) -> None:
    """Raise ValueError for a damaged file. Those of 0.2.0 have no digest, so only wild values can tell."""
    if DIGEST in header:
        if header[DIGEST] != content_digest(path.read_bytes(), header):
            raise ValueError(f"{path} is damaged: its content does not match its checksum")
        return
    for name, tensor in tensors.items():
        if not (abs(tensor * 1.0) < _WILDEST).all():
            raise ValueError(f"{path} is damaged: {name} holds NaN or absurd values")


def read_tensors(path: Path, framework: str = "pt") -> tuple[dict[str, Any], dict[str, str]]:
    """Return the tensors, for "pt" or "numpy", and the header."""
    with open_tensors(path, framework) as file:
        tensors = {name: file.get_tensor(name) for name in list(file.keys())}
        header = file.metadata() or {}
    _check_intact(path, header, tensors)
    return tensors, header


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
