"""The default model's heads as an ONNX graph, made without PyTorch.

A template is what PyTorch exports of them, less the weights, so it serves every checkpoint of that shape.
`training/anet/heads.py` writes one for each number of outcomes.
"""

import hashlib
from pathlib import Path

from anet.model.config import Config
from anet.model.storage import SHIPPED, file_digest, read_config, read_tensors
from pgmcore.models.cache import cached_bytes

# The backbone's blocks that the heads read, counted from 1.
TAPS = (3, 6, 9, 12)


def template(outcomes: int) -> Path:
    return SHIPPED / f"heads-{outcomes}.onnx"


def fits_template(config: Config) -> bool:
    shipped = read_config(None)
    parts = ("stream", "backbone", "size", "classifier_width", "external_backbone")
    return all(getattr(config, part) == getattr(shipped, part) for part in parts)


def heads_graph(checkpoint: Path) -> bytes:
    blank_graph = template(read_config(checkpoint).outcomes)
    key = hashlib.sha256(f"{file_digest(checkpoint)} {file_digest(blank_graph)}".encode()).hexdigest()
    return cached_bytes(f"anet-heads-{key[:24]}", lambda: _with_weights(blank_graph, checkpoint))


def _with_weights(blank_graph: Path, checkpoint: Path) -> bytes:
    import onnx

    weights = read_tensors(checkpoint, "numpy")[0]
    graph = onnx.load(blank_graph)
    for blank in (tensor for tensor in graph.graph.initializer if tensor.doc_string == "blank"):
        if blank.name not in weights or weights[blank.name].shape != tuple(blank.dims):
            raise ValueError(f"{checkpoint}: the weights do not fit this stream, first at {blank.name}")
        blank.CopyFrom(onnx.numpy_helper.from_array(weights[blank.name].astype("float32"), blank.name))
    return bytes(graph.SerializeToString())
