"""Prediction through ONNX Runtime."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from anet.model.config import Config
from anet.model.devices import cpu_threads
from anet.model.prediction import Predictor

INPUT = "images"
Floats = NDArray[np.float32]


class OnnxModel(Predictor):
    """An exported model, from its file or bytes. It runs on the CPU."""

    def __init__(self, source: str | os.PathLike[str] | bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cpu_threads()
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
        self.config, self.source = Config.from_json(header["anet"]), source

    def __reduce__(self) -> tuple[Any, ...]:
        """A session cannot be pickled, so the copy opens its own."""
        return OnnxModel, (self.source,)

    def outputs(self, names: Sequence[str], images: Floats) -> list[Floats]:
        """Return these of `ANet.forward`'s outputs."""
        return list(self.session.run(names, {INPUT: images}))

    def as_input(self, images: Floats) -> Floats:
        return images

    def logits(self, images: Floats) -> tuple[Floats, Floats]:
        seg_logits, class_logits = self.outputs(["seg_logits", "class_logits"], images)
        return seg_logits, class_logits
