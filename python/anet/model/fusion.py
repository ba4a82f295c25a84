"""The fused operator that joins ANet's two streams."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import functional

from anet.model.fuse_operator import run_kernel
from pgmcore._core import kernels


def fuse(seg_logits: Tensor, class_logits: Tensor, size: int | Sequence[int] | None = None) -> Tensor:
    """Multiply the segmentation map by the probability that the image holds a camouflaged object.

    Computes ``sigmoid(seg_logits) * softmax(class_logits)[:, 1]`` in one pass, on the tensors' own device
    and stream. It has first derivatives only.

    Parameters
    ----------
    seg_logits : (B, 1, h, w) tensor
    class_logits : (B, 2) or (B, 3) tensor
        Absent first, present second. A third class, of visible objects, counts as absent.
    size : int or (height, width), optional
        Resize the logits first, as ``interpolate(mode="bilinear", align_corners=False)`` does. Sides are
        then limited to 32,767.

    Returns
    -------
    (B, 1, height, width) tensor
        float64 if either input is, otherwise float32, also for half-precision inputs and under autocast.
    """
    shape = seg_logits.shape
    if len(shape) != 4 or shape[1] != 1:
        raise ValueError(f"seg_logits must have shape (B, 1, h, w), got {tuple(shape)}")
    if class_logits.shape != (shape[0], 2):
        if class_logits.shape != (shape[0], 3):
            wanted = f"({shape[0]}, 2) or ({shape[0]}, 3)"
            raise ValueError(f"class_logits must have shape {wanted}, got {tuple(class_logits.shape)}")
        class_logits = torch.stack([class_logits[:, ::2].logsumexp(1), class_logits[:, 1]], 1)
    if seg_logits.device != class_logits.device:
        raise ValueError(
            f"mixed devices: seg_logits on {seg_logits.device}, class_logits on {class_logits.device}"
        )
    sides = (shape[2], shape[3]) if size is None else (size, size) if isinstance(size, int) else tuple(size)
    if size is not None and (len(sides) != 2 or sides[0] < 1 or sides[1] < 1):
        raise ValueError(f"size must be a positive height and width, got {size}")
    dtypes = seg_logits.dtype, class_logits.dtype
    if dtypes != (torch.float32, torch.float32):
        if not (seg_logits.is_floating_point() and class_logits.is_floating_point()):
            raise TypeError(f"logits must be floating point, got {dtypes[0]} and {dtypes[1]}")
        dtype = torch.float64 if torch.float64 in dtypes else torch.float32
        seg_logits, class_logits = seg_logits.to(dtype), class_logits.to(dtype)

    has_kernel = seg_logits.is_cpu or (seg_logits.is_cuda and kernels.has_cuda)
    if has_kernel and not _needs_torch_operators():
        return run_kernel(seg_logits, class_logits, *sides)
    if size is not None:
        seg_logits = functional.interpolate(seg_logits, sides, mode="bilinear")
    return seg_logits.sigmoid() * class_logits.softmax(1)[:, 1, None, None, None]


def _needs_torch_operators() -> bool:
    """An exported graph must run without this library, and the kernel has no rules for `torch.func`."""
    return bool(
        torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
        or torch.compiler.is_exporting()
        # No public call tells these two, and a transform also affects the tensors that it was not given.
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
    )
