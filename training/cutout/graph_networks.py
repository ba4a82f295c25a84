"""Stage 2: the unary and pairwise networks, trained through the solver's unrolled steps."""

from collections import defaultdict, deque
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from pgmcore import Config

from .fitting import adamw, fit, resume_finished
from .networks import UnaryNetwork
from .photos import Corpus
from .sets import Array
from .users import Core, turns
from .variations import on_grid

BATCH = 4
POOL = 1200
STEPS_PER_NEW_GRAPH = 2
# Corrections answer the networks' own errors, so the core takes them up anew this often.
RENEWAL = 500


class Graph(NamedTuple):
    nodes: Tensor
    edges: Tensor
    # The directed edges, ordered by target.
    sources: Tensor
    targets: Tensor
    edge_of: Tensor
    clamp: Tensor
    truth: Tensor  # the object's share of each node
    area: Tensor


def graph_of(taps: dict[str, Any], mask: Array) -> Graph:
    labels, ends = taps["labels"].ravel(), taps["edges"].astype(np.int64)
    area = np.bincount(labels)
    truth = np.bincount(labels, on_grid(mask, taps["window"], len(taps["labels"])).ravel() / 255) / area
    order = np.argsort(ends.ravel().astype(np.int16), kind="stable")
    arrays = [taps["node_features"], taps["edge_features"]]
    arrays += [ends.ravel()[order ^ 1], ends.ravel()[order], order // 2, taps["clamp"]]
    return Graph(*map(torch.from_numpy, [*arrays, truth.astype(np.float32), area.astype(np.float32)]))


def joined(graphs: list[Graph]) -> Graph:
    nodes = edges = 0
    shifted = []
    for graph in graphs:
        shifted.append(
            graph._replace(
                sources=graph.sources + nodes,
                targets=graph.targets + nodes,
                edge_of=graph.edge_of + edges,
            )
        )
        nodes, edges = nodes + len(graph.nodes), edges + len(graph.edges)
    return Graph(*map(torch.cat, zip(*shifted, strict=True)))


class Potentials(nn.Module):
    """The differentiable twin of the core's learned potentials and of its "power" solver."""

    def __init__(self, pairwise: nn.Module, unary: UnaryNetwork) -> None:
        super().__init__()
        self.pairwise, self.unary = pairwise, unary

    def forward(self, graph: Graph) -> tuple[Tensor, Tensor]:
        """Return the unary logits and the solver's probabilities."""

        def per_node(values: Tensor) -> Tensor:
            return torch.zeros(len(graph.nodes)).scatter_add(0, graph.targets, values)

        same, mixing = (
            root.square().gather(0, graph.edge_of) for root in self.pairwise(graph.edges).unbind(1)
        )
        self.unary.mix.connect(
            graph.sources, graph.targets, mixing / (per_node(mixing) + 0.1).gather(0, graph.targets)
        )
        logits = self.unary(graph.nodes)[:, 0]
        config = Config()
        front, back = ((config.unary_weight * side.sigmoid()).square() for side in (logits, -logits))
        free, known, degree = graph.clamp == 0, (graph.clamp > 0).float(), per_node(same)
        p = torch.where(free, logits.sigmoid(), known)
        for _ in range(config.max_steps):
            pull = per_node(same * p.gather(0, graph.sources))
            p = torch.where(free, (pull + front * p) / (degree + front * p + back * (1 - p) + 1e-12), known)
        return logits, p.clamp(0, 1)


def iou(probability: Tensor, graph: Graph) -> Tensor:
    overlap = (probability * graph.truth * graph.area).sum()
    return (overlap + 1) / (((probability + graph.truth) * graph.area).sum() - overlap + 1)


def _follow_predictor(unary: Any) -> None:
    """Start from a network that passes the predictor's logit on, and little else."""
    first, hidden, last = (layer.linear for layer in (unary.first, *unary.last))
    with torch.no_grad():
        for layer in (unary.middle, *unary.hear):
            layer.linear.weight.mul_(0.1)
        last.weight.mul_(0.1)
        last.bias.zero_()
        for layer in (first, hidden):
            layer.weight[:2] = 0
            layer.bias[:2] = 0
        # Units 0 and 1 carry the positive and the negative part.
        first.weight[:2, 0] = torch.tensor([1, -1])
        hidden.weight[:2, :2] = torch.eye(2)
        last.weight[0, :2] = torch.tensor([0.4, -0.4])


def train(
    predictor: dict[str, Array],
    networks: dict[str, Any],
    corpora: tuple[Corpus, Corpus],
    steps: int,
    checkpoint: Path,
) -> None:
    model = Potentials(networks["pairwise"], networks["unary"])
    if resume_finished(model, steps, checkpoint):
        return
    _follow_predictor(model.unary)
    training, validation = corpora
    core = Core(predictor, networks)
    checks = defaultdict(list)
    for turn in islice(turns(core, validation, np.random.default_rng(0)), 1 + steps // 16):
        checks[turn.prompt].append(graph_of(turn.taps, turn.photo.mask))
    check_batches = {prompt: joined(graphs) for prompt, graphs in checks.items()}
    pool: deque[Graph] = deque(maxlen=POOL)
    source = turns(core, training, np.random.default_rng(1))

    def loss_at(progress: float, rng: Generator) -> Tensor:
        nonlocal source
        step = round(progress * steps)
        if step % RENEWAL == RENEWAL - 1:
            source = turns(Core(predictor, networks), training, rng)
        for turn in islice(source, step % STEPS_PER_NEW_GRAPH == 0 if pool else 1 + steps // 50):
            pool.append(graph_of(turn.taps, turn.photo.mask))
        graphs = [pool[index] for index in rng.integers(len(pool), size=BATCH)]
        batch = joined(graphs)
        logits, probability = model(batch)
        weight = batch.area * (batch.clamp == 0)
        weight = weight / weight.sum()
        loss = F.binary_cross_entropy(
            1e-4 + (1 - 2e-4) * probability, batch.truth.clamp(0, 1), weight, reduction="sum"
        )
        # Each step of the solver multiplies a lone node's odds by the square of its unary odds.
        loss += 0.2 * F.binary_cross_entropy_with_logits(8 * logits, batch.truth, weight, reduction="sum")
        parts = probability.split([len(graph.nodes) for graph in graphs])
        return loss + 0.5 * (1 - torch.stack(list(map(iou, parts, graphs))).mean())

    def validate() -> str:
        report = []
        for prompt, graphs in checks.items():
            batch = check_batches[prompt]
            scores = []
            for found in ((batch.nodes[:, 0] > 0) & (batch.clamp >= 0), model(batch)[1] > 0.5):
                parts = found.float().split([len(graph.nodes) for graph in graphs])
                scores.append(np.mean(list(map(iou, parts, graphs))))
            report.append(f"{prompt} {scores[0]:.3f} -> {scores[1]:.3f}")
        return ", ".join(report)

    fit(model, adamw(model, 4e-3, 0.01), loss_at, validate, steps, checkpoint)
