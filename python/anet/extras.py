"""Clear errors for the optional libraries that parts of `anet` need."""

from importlib.util import find_spec


def require_torch() -> None:
    if not all(map(find_spec, ("torch", "timm", "safetensors"))):
        raise ImportError("this needs pgmcore's 'anet' extra (PyTorch and timm)")


def require_runtime() -> None:
    if not all(map(find_spec, ("onnxruntime", "safetensors"))):
        raise ImportError("this needs pgmcore's 'anet' extra (ONNX Runtime)")
