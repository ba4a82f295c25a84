"""The fusion kernel for PyTorch: called directly on plain tensors, and registered for everything else."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import has_torch_function

from pgmcore._core import kernels
from pgmcore.kernels.arrays import tensor_capsule, torch_stream

_PLAIN = (Tensor, nn.Parameter)


def run_kernel(seg_logits: Tensor, class_logits: Tensor, height: int, width: int) -> Tensor:
    """Fuse checked logits of one dtype, on the CPU or a CUDA device."""
    out: Tensor
    if _needs_dispatcher(seg_logits, class_logits):
        out = torch.ops.anet.fuse.default(seg_logits, class_logits, height, width)
    elif (seg_logits.requires_grad or class_logits.requires_grad) and torch.is_grad_enabled():
        out = _Fuse.apply(seg_logits, class_logits, height, width)
    else:
        out = _forward(seg_logits, class_logits, height, width)
    return out


def _needs_dispatcher(first: Tensor, second: Tensor) -> bool:
    """The compiler, tracing modes and tensor subclasses must see an operator, which costs about 20 µs."""
    return (
        torch.compiler.is_compiling()
        or type(first) not in _PLAIN
        or type(second) not in _PLAIN
        or has_torch_function((first, second))
    )


def _has_storage(tensor: Tensor) -> bool:
    """In a batched backward pass, the upstream gradient has no memory that a kernel could read."""
    try:
        tensor.data_ptr()
    except RuntimeError:
        return False
    return True


def _launch(kernel: Any, *tensors: Tensor) -> None:
    stream = None if tensors[0].is_cpu else torch_stream(tensors[0].device)
    kernel(*map(tensor_capsule, tensors), stream, torch.get_num_threads())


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


def _save_logits(ctx: Any, inputs: tuple[Any, ...], output: Tensor | None = None) -> None:
    ctx.save_for_backward(*inputs[:2])


def _differentiate(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
    seg_logits, class_logits = ctx.saved_tensors
    # Under create_graph=True, gradients are enabled here too.
    plain = not (torch.is_grad_enabled() or _needs_dispatcher(seg_logits, upstream))
    direct = plain and _has_storage(upstream)
    backward = _backward if direct else torch.ops.anet.fuse_backward.default
    return *backward(seg_logits, class_logits, upstream), None, None


def _refuse_second_derivative(ctx: Any, *upstream: Tensor) -> None:
    raise RuntimeError("anet.fuse has no second derivative")


class _Fuse(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        _save_logits(ctx, inputs)
        return _forward(*inputs)

    backward = staticmethod(_differentiate)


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
