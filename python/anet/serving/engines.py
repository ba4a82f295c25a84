"""The fastest way to run a checkpoint."""

from __future__ import annotations

import hashlib
import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from anet.backbones import Backbone
from anet.extras import require_runtime, require_torch
from anet.model.devices import choose_device, chooses_cpu
from anet.model.prediction import Predictor
from anet.model.storage import checkpoint_file, file_digest, read_config
from pgmcore.files.atomic import StrPath

if TYPE_CHECKING:
    from anet.model.streams.base import Stream

log = logging.getLogger("anet")
ENGINES = ("auto", "torch", "onnx", "int8")
# Raise this when a change to the code alters the graph that the same weights export to.
GRAPH_VERSION = 1


def load_predictor(
    folder: StrPath | None = None,
    *,
    engine: str = "auto",
    device: str | None = None,
    backbone_folder: StrPath | None = None,
    stream: Stream | None = None,
) -> Predictor:
    """Return a trained model on the engine that `anet predict` would use, for `.predict(image)` only.

    Parameters
    ----------
    folder, backbone_folder, stream
        As for `anet.load`. `folder` may also be a file from `anet export`.
    engine
        "torch", "onnx" or "int8". "auto" is "int8" for the default stream on a CPU, and "torch" otherwise.
        ONNX Runtime's two engines convert the model once, and keep the file under `$TORCH_HOME/hub`.
    device
        By default a GPU if there is one, and the engine can use it.
    """
    if engine not in ENGINES:
        raise ValueError(f"engine must be one of {', '.join(ENGINES)}, got {engine!r}")
    exported = folder is not None and Path(folder).suffix.lower() == ".onnx"
    if exported and engine != "auto":
        raise ValueError(f"an ONNX file runs as it was exported; engine {engine} needs a checkpoint")
    if (exported or engine in ("onnx", "int8")) and not chooses_cpu(device or "cpu"):
        raise ValueError(f"ONNX Runtime is used on the CPU only, got device {device}")
    if engine == "auto" and not exported:
        engine = "int8" if read_config(folder).external_backbone and chooses_cpu(device) else "torch"
    if engine == "torch":
        require_torch()
        from anet.model.checkpoint import load

        return load(folder, backbone_folder=backbone_folder, stream=stream).to(choose_device(device))

    require_runtime()
    from anet.serving.runtime import OnnxModel

    if exported:
        return OnnxModel(checkpoint_file(folder))
    if stream is not None:
        raise ValueError("a stream of your own runs in ONNX Runtime from a file: use `anet export` first")
    return OnnxModel(_converted(folder, backbone_folder, engine))


def _converted(folder: StrPath | None, backbone_folder: StrPath | None, engine: str) -> Path:
    from importlib.metadata import version

    config = read_config(folder)
    parts = [file_digest(checkpoint_file(folder)), version("onnxscript"), str(GRAPH_VERSION)]
    if config.external_backbone:
        parts.append(file_digest(Backbone(config.backbone, folder=backbone_folder).weights_file()))
    key = hashlib.sha256(" ".join(parts).encode()).hexdigest()[:24]
    home = os.environ.get("TORCH_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "torch")
    path = Path(home, "hub", "anet", f"{engine}-{key}.onnx").expanduser()
    if not path.exists():
        require_torch()
        from anet.model.checkpoint import load
        from anet.serving.export import export

        if not os.access(next(parent for parent in path.parents if parent.exists()), os.W_OK):
            raise PermissionError(f"cannot write to {path.parent}; set TORCH_HOME, or use --engine torch")
        log.warning("converting the model for ONNX Runtime, once, into %s", path)
        export(load(folder, backbone_folder=backbone_folder), path, int8=engine == "int8")
    return path
