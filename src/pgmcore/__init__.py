"""Separate an object from its background."""

from pgmcore import models
from pgmcore.config import Config
from pgmcore.inference import infer, infer_batch, superpixels
from pgmcore.kernels import build_info, gaussian_kl, marginals, pairwise_matrix
from pgmcore.objects import infer_objects
from pgmcore.result import Result
from pgmcore.session import Session

__version__ = "0.2.0"

__all__ = [
    "Config",
    "Result",
    "Session",
    "build_info",
    "gaussian_kl",
    "infer",
    "infer_batch",
    "infer_objects",
    "marginals",
    "models",
    "pairwise_matrix",
    "superpixels",
]
