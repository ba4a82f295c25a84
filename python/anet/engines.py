"""The fastest way to run a checkpoint."""

import hashlib
import logging
import os
from importlib.metadata import version
from pathlib import Path

import torch

from anet.backbones import Backbone
from anet.checkpoint import checkpoint_file, load, read_checkpoint
from anet.prediction import Predictor
from anet.streams.base import Stream
from pgmcore.files.atomic import StrPath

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
        ONNX Runtime's two engines convert the model once, and keep the file in PyTorch's hub folder.
    device
        By default a GPU if there is one, and the engine can use it.
    """
    if engine not in ENGINES:
        raise ValueError(f"engine must be one of {', '.join(ENGINES)}, got {engine!r}")
    exported = folder is not None and Path(folder).suffix.lower() == ".onnx"
    if exported and engine != "auto":
        raise ValueError(f"an ONNX file runs as it was exported; engine {engine} needs a checkpoint")
    if (exported or engine in ("onnx", "int8")) and choose_device(device or "cpu").type != "cpu":
        raise ValueError(f"ONNX Runtime is used on the CPU only, got device {device}")
    if engine == "auto" and not exported:
        suits_int8 = read_checkpoint(folder)[0].external_backbone and choose_device(device).type == "cpu"
        engine = "int8" if suits_int8 else "torch"
    if engine == "torch":
        return load(folder, backbone_folder=backbone_folder, stream=stream).to(choose_device(device))

    from anet.runtime import OnnxModel

    if exported:
        return OnnxModel(checkpoint_file(folder))
    if stream is not None:
        raise ValueError("a stream of your own runs in ONNX Runtime from a file: use `anet export` first")
    return OnnxModel(_converted(folder, backbone_folder, engine))


def choose_device(name: str | None) -> torch.device:
    """The named device if it works; by default a CUDA GPU if there is one, else the CPU."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"device {name} cannot be used: {error!s:.200}") from error
    return device


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _converted(folder: StrPath | None, backbone_folder: StrPath | None, engine: str) -> Path:
    config, _ = read_checkpoint(folder)
    parts = [file_digest(checkpoint_file(folder)), version("onnxscript"), str(GRAPH_VERSION)]
    if config.external_backbone:
        parts.append(file_digest(Backbone(config.backbone, folder=backbone_folder).weights_file()))
    key = hashlib.sha256(" ".join(parts).encode()).hexdigest()[:24]
    path = Path(torch.hub.get_dir(), "anet", f"{engine}-{key}.onnx")
    if not path.exists():
        from anet.export import export

        if not os.access(next(parent for parent in path.parents if parent.exists()), os.W_OK):
            raise PermissionError(f"cannot write to {path.parent}; set TORCH_HOME, or use --engine torch")
        log.warning("converting the model for ONNX Runtime, once, into %s", path)
        export(load(folder, backbone_folder=backbone_folder), path, int8=engine == "int8")
    return path
