"""The multi-label model's two networks, trained through its unrolled mean-field steps."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from scipy.ndimage import find_objects
from torch import Tensor, nn
from torch.nn import functional as F

from pgmcore import Result, _core, infer_batch
from pgmcore.models.weights import core_networks
from pgmcore.objects import compete

from ..cutout.data import Array, Box, box_around
from ..cutout.export import export
from ..cutout.fitting import fit
from ..cutout.layers import Dense, Mix
from ..cutout.networks import perceptron
from .crowds import Crowd

LEAST_PIXELS, MOST_OBJECTS = 100, 12
PIXELS_PER_OBJECT = 150
BIDDERS = 4  # for each pixel
BATCH = 4


class FieldNetwork(nn.Module):
    """Two rounds in which each superpixel hears from those up to two steps away."""

    def __init__(self, width: int = 32, message: int = 16) -> None:
        super().__init__()
        self.mix = Mix()
        self.read = Dense(_core.CONTEST_NODE_FEATURES, width, "relu")
        self.rounds = nn.ModuleList(
            nn.Sequential(Dense(width, message, "relu"), self.mix, self.mix, Dense(message, width))
            for _ in range(2)
        )
        self.decide = perceptron(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.read(x)
        for hear in self.rounds:
            x = x + hear(x)
        return self.decide(x)  # type: ignore[no-any-return]


class Example(NamedTuple):
    """The graphs of a photo's objects as one, and a sample of the pixels that they dispute."""

    nodes: Tensor
    inside: Tensor
    rivals: Tensor  # (nodes, 3): node numbers, or -1
    truth: Tensor  # its own object's share of each node
    edges: Tensor
    ends: Tensor  # (edges, 2)
    bidders: Tensor  # (pixels, BIDDERS): node numbers, or -1
    logits: Tensor  # (pixels, BIDDERS): the bidder's own logit
    owned: Tensor  # (pixels, BIDDERS): whether the pixel is truly that bidder's
    pixels: Tensor  # how many of the photo's each sampled one stands for
    object_of: Tensor  # for each node
    settled: Tensor  # (objects, 2): the overlap and the union with the truth, were all disputed pixels lost


def joined(examples: Sequence[Example]) -> Example:
    nodes = objects = 0
    shifted = []
    for example in examples:
        numbers = {name: getattr(example, name) for name in ("rivals", "ends", "bidders")}
        numbers = {name: torch.where(part < 0, part, part + nodes) for name, part in numbers.items()}
        shifted.append(example._replace(**numbers, object_of=example.object_of + objects))
        nodes += len(example.nodes)
        objects += len(example.settled)
    return Example(*map(torch.cat, zip(*shifted, strict=True)))


class Contest(nn.Module):
    """The differentiable twin of the core's `solve_contest`."""

    def __init__(self) -> None:
        super().__init__()
        self.pairwise = perceptron(_core.CONTEST_EDGE_FEATURES, 16, 2)
        self.unary = FieldNetwork()

    def arrays(self) -> dict[str, Array]:
        return export({"pairwise": self.pairwise, "unary": self.unary})

    def core(self) -> _core.ContestNetworks:
        return _core.ContestNetworks(core_networks(self.arrays()))

    def forward(self, example: Example) -> tuple[Tensor, Tensor]:
        """Return each node's field, and its marginal of its own object."""
        targets, order = example.ends.flatten().sort(stable=True)
        sources = example.ends.flatten()[order ^ 1]
        weight, mixing = self.pairwise(example.edges).square().index_select(0, order // 2).unbind(1)

        def per_node(values: Tensor) -> Tensor:
            return torch.zeros(len(example.nodes)).index_add(0, targets, values)

        def odds_and_total(field: Tensor) -> tuple[Tensor, Tensor]:
            odds = field.clamp(-15, 15).exp() * example.inside
            return odds, 1 + odds + gathered(odds, example.rivals, 0).sum(1)

        self.unary.mix.connect(sources, targets, mixing / (per_node(mixing) + 0.1).index_select(0, targets))
        field = unary = self.unary(example.nodes.float())[:, 0]
        for _ in range(_core.CONTEST_STEPS):
            odds, total = odds_and_total(field)
            field = unary + per_node(weight * ((odds - 1) / total).index_select(0, sources))
        odds, total = odds_and_total(field)
        return field, odds / total


def gathered(values: Tensor, nodes: Tensor, missing: float) -> Tensor:
    return torch.where(nodes < 0, missing, values.index_select(0, nodes.clamp(0).flatten()).view(nodes.shape))


def bids(field: Tensor, example: Example) -> Tensor:
    return gathered(field, example.bidders, -100) + _core.SHARE_OF_OWN_LOGIT * example.logits.clamp(-4, 4)


def ious(won: Tensor, example: Example) -> Tensor:
    """Return each object's IoU, given the share of each sampled pixel that each bidder wins."""
    objects = example.object_of[example.bidders.clamp(0)].flatten()
    gains = (won * (example.bidders >= 0) * example.pixels[:, None])[..., None]
    gains = gains * torch.stack([example.owned, ~example.owned], -1)
    overlap, union = example.settled.index_add(0, objects, gains.flatten(0, 1)).unbind(1)
    return overlap / union


def cut_alone(crowd: Crowd, model: str, rng: Generator) -> tuple[list[Array], list[Box], list[Result]]:
    """Return the true masks, boxes and cuts of a few neighbouring objects."""
    places = [place for place in enumerate(find_objects(crowd.labels), 1) if place[1]]
    truths = [mask for number, _ in places if (mask := crowd.labels == number).sum() >= LEAST_PIXELS]
    kind = str(rng.choice(["tight", "padded", "detected"], p=[0.6, 0.15, 0.25]))
    boxes = [box_around(truth * np.uint8(255), kind, rng) for truth in truths]
    chosen = np.argsort([box[0] + box[2] for box in boxes], kind="stable")
    chosen = chosen[rng.integers(max(len(boxes) - MOST_OBJECTS, 0) + 1) :][:MOST_OBJECTS]
    truths, boxes = [truths[k] for k in chosen], [boxes[k] for k in chosen]
    return truths, boxes, infer_batch([crowd.image] * len(boxes), boxes, model=model, threads=1)


def example_of(
    truths: list[Array],
    boxes: list[Box],
    results: list[Result],
    networks: _core.ContestNetworks,
    rng: Generator,
) -> Example | None:
    """Return None if no pixel is in dispute."""
    taps = [tapped for _, tapped in compete(results, boxes, networks, 1, taps=True)]
    objects = [k for k, tapped in enumerate(taps) if tapped]
    if not objects:
        return None
    starts = np.cumsum([0, *(len(tapped.get("field", ())) for tapped in taps)])
    boxes_at = np.zeros(truths[0].shape, np.uint8)
    for x0, y0, x1, y1 in boxes:
        boxes_at[y0:y1, x0:x1] += 1
    disputed = (boxes_at > 1) & np.any([result.mask for result in results], 0)
    if not disputed.any():
        return None

    # A small object's pixels are sampled more densely, as each counts for more of an IoU.
    density = np.zeros(disputed.shape, np.float32)
    for x0, y0, x1, y1 in boxes:
        density[y0:y1, x0:x1] += PIXELS_PER_OBJECT / max(disputed[y0:y1, x0:x1].sum(), 1)
    ys, xs = np.nonzero(disputed & (rng.random(disputed.shape, np.float32) < density))
    bidders, logits = (
        np.full((len(xs), len(boxes) + BIDDERS), -1),
        np.full((len(xs), len(boxes) + BIDDERS), -99.0),
    )
    owned = np.zeros(bidders.shape, bool)
    columns: list[list[Array]] = []
    for row, k in enumerate(objects):
        (left, top, right, bottom), (x0, y0, x1, y1) = results[k].window, boxes[k]
        labels, (rival_objects, rival_nodes) = taps[k]["labels"], taps[k]["rivals"].transpose(2, 0, 1)
        held = (xs >= x0) & (xs < x1) & (ys >= y0) & (ys < y1)
        y, x = ys[held] - top, xs[held] - left
        cells = (
            (2 * y + 1) * len(labels) // (2 * (bottom - top)),
            (2 * x + 1) * len(labels) // (2 * (right - left)),
        )
        bidders[held, k] = starts[k] + labels[cells]
        logits[held, k] = results[k]._logits[y, x] / _core.LOGIT_SCALE
        owned[held, k] = truths[k][ys[held], xs[held]]
        on_grid = cv2.resize(truths[k][top:bottom, left:right].astype(np.float32), labels.shape)
        kept, count = results[k].mask & ~disputed, starts[k + 1] - starts[k]
        columns.append(
            [
                taps[k]["node_features"].astype(np.float16),
                np.arange(count) < taps[k]["inside"],
                np.where(rival_objects < 0, -1, starts[rival_objects] + rival_nodes),
                np.float32(np.bincount(labels.ravel(), on_grid.ravel()) / np.bincount(labels.ravel())),
                taps[k]["edge_features"],
                taps[k]["edges"] + starts[k],
                np.full(count, row),
                np.float32([[(kept & truths[k]).sum(), (kept | truths[k]).sum()]]),
            ]
        )
    strongest = np.argsort(-logits, 1)[:, :BIDDERS]
    sample = [np.take_along_axis(part, strongest, 1) for part in (bidders, logits.astype(np.float32), owned)]
    graph = [np.concatenate(column) for column in zip(*columns, strict=True)]
    return Example(*map(torch.from_numpy, [*graph[:6], *sample, 1 / density[ys, xs].clip(0, 1), *graph[6:]]))


def train(
    training: list[Example], validation: dict[str, list[Example]], steps: int, checkpoint: Path
) -> Contest:
    contest = Contest()
    checks = {name: joined(examples) for name, examples in validation.items()}

    def loss_at(progress: float, rng: Generator) -> Tensor:
        batch = joined([training[index] for index in rng.integers(len(training), size=BATCH)])
        field, marginal = contest(batch)
        offers = bids(field, batch)
        has_owner = batch.owned.any(1)
        choice = F.cross_entropy(offers[has_owner], batch.owned[has_owner].float(), reduction="sum")
        nodes = F.binary_cross_entropy(
            1e-4 + (1 - 2e-4) * marginal, batch.truth.clamp(0, 1), batch.inside.float()
        )
        return 1 - ious(offers.softmax(1), batch).mean() + 0.1 * choice / len(offers) + 0.1 * nodes

    def validate() -> str:
        report = []
        for name, batch in checks.items():
            together = F.one_hot(bids(contest(batch)[0], batch).argmax(1), BIDDERS)
            report.append(
                f"{name} {ious(batch.logits > 0, batch).mean():.3f} -> {ious(together, batch).mean():.3f}"
            )
        return ", ".join(report)

    groups = [{"params": contest.parameters(), "lr": 8e-3, "weight_decay": 0.02}]
    fit(contest, groups, loss_at, validate, steps, checkpoint)
    return contest
