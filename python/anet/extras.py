"""Clear errors for the optional libraries that parts of `anet` need."""

from importlib.util import find_spec


def has_torch() -> bool:
    return all(map(find_spec, ("torch", "timm")))


def require_torch() -> None:
    if not has_torch():
        raise ImportError("this needs pgmcore's 'anet' extra (PyTorch and timm)")


def require_runtime() -> None:
    if not all(map(find_spec, ("onnxruntime", "safetensors"))):
        raise ImportError("this needs pgmcore's 'best' extra (ONNX Runtime)")
