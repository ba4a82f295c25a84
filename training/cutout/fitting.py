"""The one optimisation loop of all stages, with checkpoints."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, distributed, nn
from torch.optim import Optimizer
from torch.overrides import TorchFunctionMode

from pgmcore.files.atomic import atomic_write

REPORTS = 24


class _KeepFloat32(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0].clone() if function is Tensor.bfloat16 else function(*args, **kwargs or {})


class _Muon(torch.optim.Muon):
    """PyTorch's multiplies in bfloat16, which doubles the time of a step on CPUs that must emulate it."""

    def step(self, closure: Any = None) -> Any:
        with _KeepFloat32():
            return super().step(closure)  # type: ignore[no-untyped-call]


def adamw(model: nn.Module, rate: float, decay: float) -> list[Optimizer]:
    return [torch.optim.AdamW(model.parameters(), rate, (0.9, 0.99), weight_decay=decay, fused=True)]


def _as_matrix(weight: nn.Parameter) -> nn.Parameter:
    """Muon takes only matrices, so a 1 x 1 convolution is optimised through a view of its weights."""
    if weight.ndim == 2:
        return weight
    matrix = nn.Parameter(weight.data[..., 0, 0])
    weight.register_post_accumulate_grad_hook(  # type: ignore[no-untyped-call]
        lambda own: setattr(matrix, "grad", own.grad[..., 0, 0])
    )
    return matrix


def muon(model: nn.Module, rate: float, decay: float) -> list[Optimizer]:
    """Muon for the matrices, which learns more from each example than AdamW; AdamW for the rest."""

    def is_matrix(weight: Tensor) -> bool:
        return weight.shape[2:] in ((), (1, 1)) and weight.ndim > 1 and min(weight.shape[:2]) >= 14

    matrices = [_as_matrix(each) for each in model.parameters() if is_matrix(each)]
    rest = [each for each in model.parameters() if not is_matrix(each)]
    return [
        _Muon(matrices, rate, decay, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, rate, (0.9, 0.99), weight_decay=0, fused=True),
    ]


def resume_finished(model: nn.Module, steps: int, checkpoint: Path) -> bool:
    """Load a checkpoint that has had all its steps, which spares the stage making its examples."""
    state = torch.load(checkpoint, "cpu", weights_only=True) if checkpoint.exists() else None
    if state is None or state["step"] < steps:
        return False
    model.load_state_dict(state["model"])
    model.eval()
    return True


def _average_gradients(model: nn.Module) -> None:
    """Over the processes of `torchrun`, each of which has drawn a batch of its own."""
    gradients = [each.grad for each in model.parameters() if each.grad is not None]
    flat = torch.cat([gradient.flatten() for gradient in gradients]) / distributed.get_world_size()
    distributed.all_reduce(flat)
    means = torch.split(flat, [each.numel() for each in gradients])
    for gradient, mean in zip(gradients, means, strict=True):
        gradient.copy_(mean.view(gradient.shape))


def fit(
    model: nn.Module,
    optimisers: Sequence[Optimizer],
    loss_at: Callable[[float, Generator], Tensor],
    validate: Callable[[], str],
    steps: int,
    checkpoint: Path,
) -> None:
    """Optimise, resuming from `checkpoint`. `loss_at` gets the progress, from 0 to 1.

    The rates warm up, hold, and fall to nothing over the last 70% of the steps.
    """
    peaks = [[group["lr"] for group in optimiser.param_groups] for optimiser in optimisers]
    first = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, "cpu", weights_only=True)
        model.load_state_dict(state["model"])
        for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        first = state["step"]
    losses = []
    rank = distributed.get_rank() if distributed.is_initialized() else 0
    for step in range(first, steps):
        model.train()
        loss = loss_at(step / steps, np.random.default_rng(step + rank * steps))
        model.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        if distributed.is_initialized():
            _average_gradients(model)
        nn.utils.clip_grad_norm_(model.parameters(), 2.0, foreach=True)
        for optimiser, rates in zip(optimisers, peaks, strict=True):
            for group, peak in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = peak * min(1, (step + 1) / 100, (1 - step / steps) / 0.7)
            optimiser.step()
        losses.append(loss.item())
        if rank == 0 and ((step + 1) % max(steps // REPORTS, 100) == 0 or step + 1 == steps):
            model.eval()
            with torch.no_grad():
                progress = f"{checkpoint.stem} {step + 1}/{steps} {time.process_time() / 60:.1f} min"
                print(f"{progress}  loss {np.mean(losses):.4f}  {validate()}", flush=True)
            losses.clear()
            states = [optimiser.state_dict() for optimiser in optimisers]
            with atomic_write(checkpoint) as file:
                torch.save({"model": model.state_dict(), "optimisers": states, "step": step + 1}, file)
    model.eval()
