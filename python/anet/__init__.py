"""Find camouflaged objects with the Anabranch Network."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from anet.extras import require_torch
from anet.model.objects import FoundObject
from anet.model.prediction import Prediction
from anet.serving.engines import load_predictor
from anet.training.recipes import RECIPES, Recipe, Stage
from anet.training.samples import find_frames, find_samples

if TYPE_CHECKING:
    from anet.model.checkpoint import load, save
    from anet.model.fusion import fuse
    from anet.model.network import ANet
    from anet.model.streams.base import Stream, StreamOutput
    from anet.model.streams.wrapped import WrappedStream
    from anet.training.loop import train

__all__ = [
    "RECIPES",
    "ANet",
    "FoundObject",
    "Prediction",
    "Recipe",
    "Stage",
    "Stream",
    "StreamOutput",
    "WrappedStream",
    "find_frames",
    "find_samples",
    "fuse",
    "load",
    "load_predictor",
    "save",
    "train",
]

# ONNX Runtime's own builds report usage to Microsoft, unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# PyTorch takes seconds to import, and neither ONNX Runtime's engines nor scoring need it.
_ON_FIRST_USE = {
    "ANet": "model.network",
    "Stream": "model.streams.base",
    "StreamOutput": "model.streams.base",
    "WrappedStream": "model.streams.wrapped",
    "fuse": "model.fusion",
    "load": "model.checkpoint",
    "save": "model.checkpoint",
    "train": "training.loop",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'anet' has no attribute {name!r}")
    require_torch()
    return globals().setdefault(name, getattr(import_module(f"anet.{_ON_FIRST_USE[name]}"), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
