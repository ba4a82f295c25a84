"""Where a model runs. These import PyTorch only if the answer depends on it."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from anet.extras import has_torch, require_torch
from pgmcore import _core

if TYPE_CHECKING:
    import torch


def choose_device(name: str | None) -> torch.device:
    """The named device if it works; by default a CUDA GPU if there is one, else the CPU."""
    require_torch()
    import torch

    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"device {name} cannot be used: {error!s:.200}") from error
    return device


def chooses_cpu(name: str | None) -> bool:
    """Whether `choose_device` would give the CPU."""
    if name == "cpu" or not (name or (_has_gpu_driver() and has_torch())):
        return True
    return choose_device(name).type == "cpu"


def cpu_threads() -> int:
    """PyTorch's number of threads if it is in use; else OMP_NUM_THREADS, or all cores."""
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return (int(asked) if asked.isdecimal() else 0) or _core.available_threads()


def _has_gpu_driver() -> bool:
    """NVIDIA's, or AMD's, whose GPUs PyTorch also calls "cuda"."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()
    return True
