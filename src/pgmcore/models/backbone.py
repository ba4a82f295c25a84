"""The pretrained DINOv2-small that `best` and `anet` share: fetched once, and converted once."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from pgmcore.files.atomic import StrPath
from pgmcore.models.cache import cached_bytes

DINOV2 = "timm/vit_small_patch14_dinov2.lvd142m"
DINOV2_DIGEST = "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081"
WEIGHTS_FILE = "model.safetensors"
FOLDER_VARIABLE = "PGMCORE_BACKBONE_FOLDER"
# Raise this when a change to `dinov2_graph` alters the graph that the same weights give.
GRAPH_VERSION = 2


def _how_to_fetch(repository: str) -> str:
    return (
        f"Fetch https://huggingface.co/{repository}/resolve/main/{WEIGHTS_FILE} into a folder, "
        f"and name that folder in {FOLDER_VARIABLE} (for anet, with --backbone-folder or backbone_folder=)"
    )


def _download(repository: str, again: bool) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = None if again else try_to_load_from_cache(repository, WEIGHTS_FILE)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, WEIGHTS_FILE, force_download=again))
    except Exception as error:  # The HTTP client's errors share no base class with the hub's.
        raise OSError(
            f"the backbone {repository} is not cached and could not be downloaded "
            f"({type(error).__name__}). {_how_to_fetch(repository)}"
        ) from error


def _is_dinov2(path: Path) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == DINOV2_DIGEST


def weights_file(repository: str = DINOV2, folder: StrPath | None = None) -> Path:
    """Return a hub repository's weights, from `folder` or else from the hub's cache.

    DINOv2's are checked against their digest, and may also lie in the folder that the environment names.
    """
    pinned = repository == DINOV2
    if folder is None and pinned:
        folder = os.environ.get(FOLDER_VARIABLE) or None
    path = _download(repository, again=False) if folder is None else Path(folder, WEIGHTS_FILE)
    if not path.is_file():
        raise FileNotFoundError(f"no {WEIGHTS_FILE} in {folder}. {_how_to_fetch(repository)}")
    if not pinned or _is_dinov2(path):
        return path
    if folder is None and _is_dinov2(path := _download(repository, again=True)):
        return path
    raise ValueError(
        f"{path} is damaged, or is not the file with SHA-256 {DINOV2_DIGEST}. {_how_to_fetch(DINOV2)}"
    )


def dinov2_graph(
    size: int, taps: Sequence[int], quantised: bool = True, folder: StrPath | None = None
) -> bytes:
    """Return `dinov2_graph.build_graph`'s ONNX graph, from the cache if it is there."""

    def convert() -> bytes:
        from safetensors.numpy import load_file

        from pgmcore.models.dinov2_graph import build_graph

        return build_graph(load_file(weights_file(DINOV2, folder)), size, taps, quantised)

    parts = [
        "dinov2",
        DINOV2_DIGEST[:8],
        size,
        *taps,
        "int8" if quantised else "float32",
        f"v{GRAPH_VERSION}",
    ]
    return cached_bytes("-".join(map(str, parts)), convert)
