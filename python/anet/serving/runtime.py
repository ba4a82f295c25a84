"""Prediction through ONNX Runtime, on the CPU."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from anet.model.config import Config
from anet.model.devices import cpu_threads
from anet.model.prediction import Predictor
from pgmcore.models.onnx_graph import OnnxGraph

INPUT, TOKENS = "images", "tokens"
LOGITS = ("seg_logits", "class_logits")
Floats = NDArray[np.float32]


class _OnnxPredictor(Predictor):
    def as_input(self, images: Floats) -> Floats:
        return images


class OnnxModel(_OnnxPredictor):
    """An exported model, from its file or bytes."""

    def __init__(self, source: str | os.PathLike[str] | bytes) -> None:
        if isinstance(source, bytes):
            self.graph = OnnxGraph(source, "the model")
        else:
            self.graph = OnnxGraph(Path(source).read_bytes(), os.fspath(source))
        header = self.graph.session(cpu_threads()).get_modelmeta().custom_metadata_map
        if "anet" not in header:
            raise ValueError(f"{self.graph.name} was not written by `anet export`")
        self.config = Config.from_json(header["anet"])

    def outputs(self, names: Sequence[str], images: Floats) -> list[Floats]:
        """Return these of `ANet.forward`'s outputs."""
        return self.graph.run({INPUT: images}, cpu_threads(), names)

    def logits(self, images: Floats) -> tuple[Floats, Floats]:
        seg_logits, class_logits = self.outputs(LOGITS, images)
        return seg_logits, class_logits


class SharedBackboneModel(_OnnxPredictor):
    """The default model as two graphs: the backbone that pgmcore builds, and ANet's heads on its tokens."""

    def __init__(self, config: Config, backbone: bytes, heads: bytes) -> None:
        self.config = config
        self.backbone = OnnxGraph(backbone, "the backbone")
        self.heads = OnnxGraph(heads, "ANet's heads")

    def logits(self, images: Floats) -> tuple[Floats, Floats]:
        colours = np.multiply(images.transpose(0, 2, 3, 1), 255, order="C")
        (tokens,) = self.backbone.run({"images": colours}, cpu_threads())
        seg_logits, class_logits = self.heads.run({INPUT: images, TOKENS: tokens}, cpu_threads(), LOGITS)
        return seg_logits, class_logits
