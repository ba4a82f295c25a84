"""The fused operator that joins ANet's two streams."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pgmcore._core import kernels
from pgmcore.arrays import TorchArrays


def fuse(seg_logits: Tensor, class_logits: Tensor, size: int | Sequence[int] | None = None) -> Tensor:
    """Multiply the segmentation map by the probability that the image holds a camouflaged object.

    Computes ``sigmoid(seg_logits) * softmax(class_logits)[:, 1]`` in one pass, on the tensors' own device
    and stream. It has first derivatives only.

    Parameters
    ----------
    seg_logits : (B, 1, h, w) tensor
    class_logits : (B, 2) tensor
        Absent first, present second.
    size : int or (height, width), optional
        Resize the logits first, as ``interpolate(mode="bilinear", align_corners=False)`` does. Sides are
        then limited to 32,767.

    Returns
    -------
    (B, 1, height, width) tensor
        float64 if either input is, otherwise float32, also for half-precision inputs and under autocast.
    """
    if seg_logits.ndim != 4 or seg_logits.shape[1] != 1:
        raise ValueError(f"seg_logits must have shape (B, 1, h, w), got {tuple(seg_logits.shape)}")
    if class_logits.shape != (seg_logits.shape[0], 2):
        raise ValueError(
            f"class_logits must have shape ({seg_logits.shape[0]}, 2), got {tuple(class_logits.shape)}"
        )
    if seg_logits.device != class_logits.device:
        raise ValueError(
            f"mixed devices: seg_logits on {seg_logits.device}, class_logits on {class_logits.device}"
        )
    if not (seg_logits.is_floating_point() and class_logits.is_floating_point()):
        raise TypeError(f"logits must be floating point, got {seg_logits.dtype} and {class_logits.dtype}")
    sides = seg_logits.shape[2:] if size is None else (size, size) if isinstance(size, int) else tuple(size)
    if size is not None and (len(sides) != 2 or sides[0] < 1 or sides[1] < 1):
        raise ValueError(f"size must be a positive height and width, got {size}")

    dtype = torch.float64 if torch.float64 in (seg_logits.dtype, class_logits.dtype) else torch.float32
    seg_logits, class_logits = seg_logits.to(dtype), class_logits.to(dtype)
    # An exported graph must run without this library, and other devices have no kernel.
    tracing = torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    if tracing or torch.compiler.is_exporting() or not (seg_logits.is_cpu or seg_logits.is_cuda):
        if size is not None:
            seg_logits = functional.interpolate(seg_logits, sides, mode="bilinear")
        return seg_logits.sigmoid() * class_logits.softmax(1)[:, 1, None, None, None]
    fused: Tensor = torch.ops.anet.fuse.default(seg_logits, class_logits, *sides)
    return fused


def _launch(kernel: Any, *tensors: Tensor) -> None:
    arrays = TorchArrays(tensors[0].device)
    kernel(*map(arrays.export, tensors), arrays.stream(), torch.get_num_threads())


def _new_map(seg_logits: Tensor, class_logits: Tensor, height: int, width: int) -> Tensor:
    return seg_logits.new_empty((seg_logits.shape[0], 1, height, width))


def _new_gradients(seg_logits: Tensor, class_logits: Tensor, upstream: Tensor) -> tuple[Tensor, Tensor]:
    return seg_logits.new_empty(seg_logits.shape), class_logits.new_empty(class_logits.shape)


def _forward(seg_logits: Tensor, class_logits: Tensor, height: int, width: int) -> Tensor:
    out = _new_map(seg_logits, class_logits, height, width)
    if out.numel():
        _launch(kernels.fuse, seg_logits, class_logits, out)
    return out


def _backward(seg_logits: Tensor, class_logits: Tensor, upstream: Tensor) -> tuple[Tensor, Tensor]:
    seg_gradient, class_gradient = _new_gradients(seg_logits, class_logits, upstream)
    if not upstream.numel():
        return seg_gradient.zero_(), class_gradient.zero_()
    _launch(kernels.fuse_backward, seg_logits, class_logits, upstream, seg_gradient, class_gradient)
    return seg_gradient, class_gradient


def _save_logits(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])


def _differentiate(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
    return *torch.ops.anet.fuse_backward.default(*ctx.saved_tensors, upstream), None, None


def _refuse_second_derivative(ctx: Any, *upstream: Tensor) -> None:
    raise RuntimeError("anet.fuse has no second derivative")


torch.library.define(
    "anet::fuse", "(Tensor seg_logits, Tensor class_logits, SymInt height, SymInt width) -> Tensor"
)
torch.library.impl("anet::fuse", ("cpu", "cuda"), _forward)
torch.library.register_fake("anet::fuse", _new_map)
torch.library.register_autograd("anet::fuse", _differentiate, setup_context=_save_logits)

torch.library.define(
    "anet::fuse_backward", "(Tensor seg_logits, Tensor class_logits, Tensor upstream) -> (Tensor, Tensor)"
)
torch.library.impl("anet::fuse_backward", ("cpu", "cuda"), _backward)
torch.library.register_fake("anet::fuse_backward", _new_gradients)
torch.library.register_autograd("anet::fuse_backward", _refuse_second_derivative)
