"""The fastest way to run a checkpoint."""

from __future__ import annotations

import hashlib
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from anet.extras import require_runtime, require_torch
from anet.model.devices import choose_device, chooses_cpu
from anet.model.prediction import Predictor
from anet.model.storage import checkpoint_file, file_digest, read_config
from pgmcore.files.atomic import StrPath

if TYPE_CHECKING:
    from anet.model.streams.base import Stream

log = logging.getLogger("anet")
ENGINES = ("auto", "torch", "onnx", "int8")
# A file from `anet export`, which runs as it was exported.
EXPORTED = "exported"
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
        ONNX Runtime's two engines convert the model once, and keep the result in pgmcore's cache.
        With a model of the shipped one's shape they need no PyTorch.
    device
        By default a GPU if there is one, and the engine can use it.
    """
    engine = choose_engine(folder, engine, device)
    if engine == "torch":
        require_torch()
        from anet.model.checkpoint import load

        return load(folder, backbone_folder=backbone_folder, stream=stream).to(choose_device(device))

    require_runtime()
    from anet.serving import heads
    from anet.serving.runtime import OnnxModel, SharedBackboneModel
    from pgmcore.models.backbone import dinov2_graph

    if engine == EXPORTED:
        return OnnxModel(checkpoint_file(folder))
    if stream is not None:
        raise ValueError("a stream of your own runs in ONNX Runtime from a file: use `anet export` first")
    config = read_config(folder)
    if not heads.fits_template(config):
        return OnnxModel(_converted(folder, backbone_folder, engine))
    graph = heads.heads_graph(checkpoint_file(folder))
    backbone = dinov2_graph(config.size, heads.TAPS, engine == "int8", backbone_folder)
    return SharedBackboneModel(config, backbone, graph)


def choose_engine(folder: StrPath | None, engine: str, device: str | None) -> str:
    """Return the engine that will run the model, which is never "auto"."""
    if engine not in ENGINES:
        raise ValueError(f"engine must be one of {', '.join(ENGINES)}, got {engine!r}")
    exported = folder is not None and Path(folder).suffix.lower() == ".onnx"
    if exported and engine != "auto":
        raise ValueError(f"an ONNX file runs as it was exported; engine {engine} needs a checkpoint")
    if (exported or engine in ("onnx", "int8")) and not chooses_cpu(device or "cpu"):
        raise ValueError(f"ONNX Runtime is used on the CPU only, got device {device}")
    if exported:
        return EXPORTED
    if engine == "auto":
        return "int8" if read_config(folder).external_backbone and chooses_cpu(device) else "torch"
    return engine


def _converted(folder: StrPath | None, backbone_folder: StrPath | None, engine: str) -> bytes:
    """Return the graph that PyTorch exports of any other model, from the cache if it is there."""
    from importlib.metadata import version

    from anet.backbones import Backbone
    from pgmcore.models.cache import cached_bytes

    def convert() -> bytes:
        from anet.model.checkpoint import load
        from anet.serving.export import checked_graph

        log.warning("converting the model for ONNX Runtime, once")
        return checked_graph(load(folder, backbone_folder=backbone_folder), int8=engine == "int8")[0]

    require_torch()
    config = read_config(folder)
    parts = [file_digest(checkpoint_file(folder)), version("onnxscript"), str(GRAPH_VERSION)]
    if config.external_backbone and backbone_folder is not None:
        parts.append(file_digest(Backbone(config.backbone, folder=backbone_folder).weights_file()))
    key = hashlib.sha256(" ".join(parts).encode()).hexdigest()[:24]
    return cached_bytes(f"anet-{engine}-{key}", convert)
