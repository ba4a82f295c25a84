"""Stage 1: the predictor learns from boxes, clicks, strokes, priors and no prompt together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from pgmcore import _core
from pgmcore.inputs.prompts import Box

from .episodes import Episode, View
from .fitting import fit, resume_finished
from .layers import Prediction
from .photos import Corpus, Photo
from .sets import Array
from .variations import BOX_KINDS, box_around, choose, on_grid, random_case

BATCH = 16
POOL = 2500
STEPS_WORTH_COMPILING = 2000
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
HAS_BFLOAT16 = DEVICE.type == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)
# For each figure of a report: the set, the kind of frame, and the first prompt.
CHECKS = {
    "duts": ("duts", "padded", "box"),
    "unprompted": ("duts", "whole", "none"),
    "coco": ("coco", "tight", "box"),
    "click": ("coco", "whole", "click"),
    "garment": ("garments", "found", "edit"),
    "polyps": ("polyps", "padded", "box"),
    "aerial": ("aerial", "padded", "box"),
}


class Trainee(Protocol):
    """A predictor in its trainable form."""

    grid: int
    steps: int
    rate: float
    gains_from_bfloat16: bool
    fresh_views: int  # in each step; each is then seen BATCH / fresh_views times

    @property
    def network(self) -> nn.Module: ...
    def start(self, weights: dict[str, Array] | None, examples: list[Episode]) -> None:
        """Set the first weights: from a weights file if one is given."""

    def optimisers(self, rate: float) -> list[Optimizer]: ...
    def encode(self, colours: Array) -> Any:
        """Run the frozen part, if there is one."""

    def regions(self, view: View, rng: Generator) -> list[Array]:
        """Return the parts and scenery that the frozen part tells apart."""

    def inputs(self, episode: Episode) -> Sequence[Array | Tensor]: ...
    def predict(self, *inputs: Tensor) -> Prediction: ...
    def export(self) -> dict[str, Array]:
        """Return the predictor's part of a weights file."""


def view_of(trainee: Trainee, photo: Photo, box: Box, kind: str) -> View:
    colours, planes, window = _core.predictor_inputs(_core.Request(photo.image, 255, box), trainee.grid)
    masks = on_grid(photo.masks, window, trainee.grid // 2)
    grids = (colours + 0.5).astype(np.uint8), planes[..., 0].astype(np.float16), masks
    return View(box, window, *grids, kind, photo.salient, photo.traced, photo.part, trainee.encode(colours))


def predict(trainee: Trainee, episodes: Sequence[Episode]) -> tuple[Prediction, Tensor]:
    """Return the prediction and the truth."""
    rows = [(episode.truth, *trainee.inputs(episode)) for episode in episodes]
    truth, *inputs = (
        torch.stack(list(map(torch.as_tensor, column))).to(DEVICE) for column in zip(*rows, strict=True)
    )
    with torch.autocast(DEVICE.type, torch.bfloat16, enabled=HAS_BFLOAT16 and trainee.gains_from_bfloat16):
        return trainee.predict(*inputs), truth[:, None] / 255


def iou(probability: Tensor, truth: Tensor, weight: Tensor | float = 1) -> Tensor:
    overlap = (weight * probability * truth).sum((1, 2, 3))
    return (overlap + 1) / ((weight * (probability + truth)).sum((1, 2, 3)) - overlap + 1)


def mask_loss(logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    """Cross-entropy and soft IoU. Small objects count for more in the first than their area would."""
    entropy = F.binary_cross_entropy_with_logits(logits, truth, weight, reduction="none").mean((1, 2, 3))
    scale = (truth.mean((1, 2, 3)) + 0.03).rsqrt()
    return (scale * entropy + 1 - iou(logits.sigmoid(), truth, weight)).mean()


def embedding_loss(embedding: Tensor, truth: Tensor) -> Tensor:
    """A cell should lie nearer a few known cells of its own label than of the other, as with strokes."""
    step = embedding.shape[2] // 16
    cells = embedding[..., ::step, ::step].float().flatten(2).transpose(1, 2)
    truth = F.adaptive_avg_pool2d(truth, embedding.shape[2])[..., ::step, ::step].flatten(1)
    nearness = []
    for share in (truth, 1 - truth):
        picks = torch.multinomial(share**4 + 1e-9, 6)
        known = cells.gather(1, picks[..., None].expand(-1, -1, cells.shape[2]))
        squares = known.square().sum(2, keepdim=True)
        nearness.append((2 * known @ cells.transpose(1, 2) - squares).logsumexp(1))
    return F.binary_cross_entropy_with_logits(nearness[0] - nearness[1], truth)


def loss_of(prediction: Prediction, truth: Tensor, episodes: Sequence[Episode]) -> Tensor:
    # A polygon says little about the cells along its outline, and would teach blunt edges.
    rough = truth.new_tensor([not episode.traced for episode in episodes]).view(-1, 1, 1, 1)
    nearby = F.avg_pool2d(truth, 3, 1, 1, count_include_pad=False)
    weight = 1 - 0.7 * rough * (8 * nearby * (1 - nearby)).clamp(max=1)
    # The cells around a mark count for more, so that a correction takes hold even where it is small.
    marked = torch.from_numpy(np.stack([episode.marks != 0 for episode in episodes])).to(truth)[:, None]
    around = F.avg_pool2d(F.max_pool2d(marked, 4), 3, 1, 1).clamp(max=1 / 9)
    weight = weight * (1 + 18 * F.interpolate(around, scale_factor=4))
    # The engine takes only the region that a correction touches, so that is where to be thorough.
    pointed_at = torch.from_numpy(np.stack([episode.pointed_at for episode in episodes])).to(truth)[:, None]
    weight = weight * (1 + 1.5 * pointed_at)
    loss = mask_loss(prediction.logits.float(), truth, weight)
    loss = loss + 0.05 * embedding_loss(prediction.embedding, truth)
    if prediction.coarse_logits is not None:
        loss = loss + 0.3 * mask_loss(
            prediction.coarse_logits, F.avg_pool2d(truth, 2), F.avg_pool2d(weight, 2)
        )
    if prediction.iou_logit is not None:
        reached = iou((prediction.logits > 0).float(), (truth > 0.5).float())
        loss = loss + 0.2 * F.binary_cross_entropy_with_logits(prediction.iou_logit[:, 0].float(), reached)
    return loss


def validation_report(trainee: Trainee, validation: Corpus) -> Callable[[], str]:
    rng = np.random.default_rng(0)
    views = {}
    for name, (only, kind, prompt) in CHECKS.items():
        count = 32 if only in ("polyps", "aerial") else 96
        photos = [validation.draw(rng, only=only, salient=prompt == "none") for _ in range(count)]
        views[name] = [view_of(trainee, photo, box_around(photo.mask, kind, rng), kind) for photo in photos]

    def mean_iou(episodes: list[Episode], rng: Generator) -> float:
        """Each episode then gets a correction."""
        scores = []
        for first in range(0, len(episodes), BATCH):
            with torch.compiler.set_stance("force_eager"):
                prediction, truth = predict(trainee, episodes[first : first + BATCH])
            scores += iou((prediction.logits > 0).float(), (truth > 0.5).float()).tolist()
            for episode, shown in zip(episodes[first:], (prediction.logits[:, 0] > 0).cpu(), strict=False):
                episode.correct(shown.numpy(), rng)
        return float(np.mean(scores))

    def report() -> str:
        rng = np.random.default_rng(0)
        figures = []
        for name, (only, _, prompt) in CHECKS.items():
            episodes = [Episode.start(view, rng, prompt) for view in views[name]]
            figures.append(
                name + "".join(f" {mean_iou(episodes, rng):.3f}" for _ in range(1 + (only == "coco")))
            )
        return ", ".join(figures)

    return report


def train(
    trainee: Trainee,
    start: dict[str, Array] | None,
    corpora: tuple[Corpus, Corpus],
    steps: int,
    rate: float,
    checkpoint: Path,
) -> None:
    """Views wait in a pool, and each prediction's errors give its view the next prompt."""
    training, validation = corpora
    if resume_finished(trainee.network, steps, checkpoint):
        return

    def fresh_episodes(count: int, rng: Generator) -> list[Episode]:
        kinds = [choose(BOX_KINDS, rng) for _ in range(count)]
        views = [view_of(trainee, *random_case(training, kind, rng), kind) for kind in kinds]
        return [Episode.start(replace(view, regions=trainee.regions(view, rng)), rng) for view in views]

    pool = fresh_episodes(8 * BATCH, np.random.default_rng(0))
    trainee.start(start, pool[: 4 * BATCH])
    trainee.network.to(DEVICE)
    if steps >= STEPS_WORTH_COMPILING:
        trainee.network.compile()

    def loss_at(progress: float, rng: Generator) -> Tensor:
        pool.extend(fresh_episodes(trainee.fresh_views, rng))
        del pool[:-POOL]
        chosen = rng.choice(len(pool), BATCH, replace=False)
        episodes = [pool[index] for index in chosen]
        prediction, truth = predict(trainee, episodes)
        loss = loss_of(prediction, truth, episodes)
        shown = prediction.logits > 0
        reached = iou(shown.float(), (truth > 0.5).float()).tolist()
        for index, mask, score in zip(chosen, shown[:, 0].cpu().numpy(), reached, strict=True):
            if rng.random() < (0.7 if score < 0.8 else 0.45 if score < 0.9 else 0.15):
                pool[index].correct(mask, rng)
            else:
                pool[index] = Episode.start(pool[index].view, rng)
        return loss

    fit(
        trainee.network,
        trainee.optimisers(rate),
        loss_at,
        validation_report(trainee, validation),
        steps,
        checkpoint,
    )
    trainee.network.cpu()
