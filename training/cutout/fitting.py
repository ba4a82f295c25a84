"""The one optimisation loop of all stages, with checkpoints."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from pgmcore.files.atomic import atomic_write

REPORTS = 24


def fit(
    model: nn.Module,
    groups: list[dict[str, Any]],
    loss_at: Callable[[float, Generator], Tensor],
    validate: Callable[[], str],
    steps: int,
    checkpoint: Path,
) -> None:
    """Run AdamW under a cosine schedule, resuming from `checkpoint`. `loss_at` gets the progress, 0 to 1."""
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    peaks = [group["lr"] for group in optimiser.param_groups]
    first = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, weights_only=True)
        model.load_state_dict(state["model"])
        optimiser.load_state_dict(state["optimiser"])
        first = state["step"]
    losses = []
    for step in range(first, steps):
        model.train()
        for group, peak in zip(optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * min(1, (step + 1) / 100) * (0.505 + 0.495 * math.cos(math.pi * step / steps))
        loss = loss_at(step / steps, np.random.default_rng(step))
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(model.parameters(), 2.0, foreach=True)
        optimiser.step()
        losses.append(loss.item())
        if (step + 1) % max(steps // REPORTS, 100) == 0 or step + 1 == steps:
            model.eval()
            with torch.no_grad():
                progress = f"{checkpoint.stem} {step + 1}/{steps} {time.process_time() / 60:.1f} min"
                print(f"{progress}  loss {np.mean(losses):.4f}  {validate()}", flush=True)
            losses.clear()
            with atomic_write(checkpoint) as file:
                torch.save(
                    {"model": model.state_dict(), "optimiser": optimiser.state_dict(), "step": step + 1}, file
                )
    model.eval()


def mask_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy plus one minus the soft IoU, over (batch, cells)."""
    probability = logits.sigmoid()
    overlap = (probability * truth).sum(1)
    iou = (overlap + 1) / (probability.sum(1) + truth.sum(1) - overlap + 1)
    return F.binary_cross_entropy_with_logits(logits, truth) + (1 - iou).mean()
