"""Prediction through ONNX Runtime."""

import os

import onnxruntime
import torch
from torch import Tensor

from anet.config import Config
from anet.model import Output
from anet.prediction import Predictor

INPUT = "images"


class OnnxModel(Predictor):
    """An exported model, from its file or bytes. It runs on the CPU, with as many threads as PyTorch."""

    def __init__(self, source: str | os.PathLike[str] | bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Spinning workers would take the cores from the decoding and encoding between two runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.log_severity_level = 3
        name = "the model" if isinstance(source, bytes) else os.fspath(source)
        try:
            self.session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors derive from Exception alone.
            raise ValueError(f"ONNX Runtime cannot load {name}: {error}") from error
        header = self.session.get_modelmeta().custom_metadata_map
        if "anet" not in header:
            raise ValueError(f"{name} was not written by `anet export`")
        self.config = Config.from_json(header["anet"])

    def forward(self, images: Tensor) -> Output:
        """As `ANet.forward`."""
        return Output(*map(torch.from_numpy, self.session.run(Output._fields, {INPUT: images.numpy()})))

    def logits(self, images: Tensor) -> tuple[Tensor, Tensor]:
        output = self.forward(images)
        return output.seg_logits, output.class_logits
