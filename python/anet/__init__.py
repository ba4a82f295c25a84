"""Find camouflaged objects with the Anabranch Network."""

from importlib.util import find_spec

if not all(find_spec(name) for name in ("torch", "timm", "safetensors", "tqdm")):
    raise ImportError("anet needs pgmcore's 'anet' extra (PyTorch and timm)")

from anet.checkpoint import load, save
from anet.data import find_samples
from anet.engines import load_predictor
from anet.fuse import fuse
from anet.model import ANet
from anet.prediction import Prediction
from anet.recipes import RECIPES, Recipe, Stage
from anet.streams.base import Stream, StreamOutput
from anet.streams.wrapped import WrappedStream
from anet.training import train

__all__ = [
    "RECIPES",
    "ANet",
    "Prediction",
    "Recipe",
    "Stage",
    "Stream",
    "StreamOutput",
    "WrappedStream",
    "find_samples",
    "fuse",
    "load",
    "load_predictor",
    "save",
    "train",
]
