"""Stage 2: the unary and pairwise networks, trained through the solver's unrolled steps."""

from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from pgmcore import Config

from .composites import composite_case, twins
from .data import Array, Box, Photo, add_neighbour, box_around, mask_on_grid, random_case, unfamiliar
from .fitting import fit
from .networks import Core, UnaryNetwork
from .prompts import corrections, rough_prior, scribbles

PROMPTS = {"box": 0.34, "corrected": 0.24, "overview": 0.18, "close-up": 0.15, "prior": 0.09}
BATCH, NEW_PER_STEP = 6, 3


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


def harder(photo: Photo, box: Box, photos: list[Photo], prompt: str, rng: Generator) -> tuple[Photo, Box]:
    if prompt == "corrected" and rng.random() < 0.25:
        photo, box = twins(photos, rng)
    elif prompt == "corrected" and rng.random() < 0.3:
        # The box holds a second object, which the strokes must keep or remove.
        crowded = add_neighbour(photo, photos[rng.integers(len(photos))], rng)
        both = np.maximum(photo.mask, (crowded.image != photo.image).any(2) * np.uint8(255))
        photo = Photo(crowded.image, crowded.mask if rng.random() < 0.75 else both, photo.salient)
        box = box_around(both, "padded", rng)
    elif prompt == "box" and rng.random() < 0.15:
        photo, box = composite_case(photos, rng)
    return unfamiliar(photo, box, rng)


def prompted_case(
    core: Core, photos: list[Photo], prompt: str, rng: Generator, vary: bool
) -> tuple[Photo, Box, dict[str, Any]]:
    """Return a photo, the box of its frame, and the keywords of `Core.taps` for that kind of prompt."""
    kind = {
        "overview": "whole",
        "close-up": str(rng.choice(["loose", "sloppy"], p=[0.85, 0.15])),
        "prior": "loose",
    }.get(prompt)
    photo, box = random_case(photos, rng, kind, marked=prompt == "overview")
    if vary:
        photo, box = harder(photo, box, photos, prompt, rng)
    if prompt == "prior":
        prior = rough_prior(photo.mask, box, rng)
        guess = cv2.resize(prior, photo.mask.shape[::-1]) > 0.5
        marks = corrections(photo.mask, guess, rng) if rng.random() < 0.2 else None
        return photo, box, {"boxed": rng.random() < 0.3, "prior": prior, "marks": marks}
    if prompt == "corrected":
        return photo, box, {"marks": corrections(photo.mask, core.cut(photo.image, box).mask, rng)}
    return photo, box, {} if prompt == "box" else {"boxed": False, "marks": scribbles(photo.mask, rng)}


def random_graph(core: Core, photos: list[Photo], prompt: str, rng: Generator, vary: bool) -> Graph:
    photo, box, options = prompted_case(core, photos, prompt, rng, vary)
    return graph_of(core.taps(photo.image, box, **options), photo.mask)


def graph_of(taps: dict[str, Any], mask: Array) -> Graph:
    labels, ends = taps["labels"].ravel(), taps["edges"].astype(np.int64)
    area = np.bincount(labels)
    truth = np.bincount(labels, mask_on_grid(mask, taps["window"], len(taps["labels"])).ravel()) / area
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


def train(
    networks: dict[str, Any], training: list[Photo], validation: list[Photo], steps: int, checkpoint: Path
) -> None:
    model, core = Potentials(networks["pairwise"], networks["unary"]), Core(networks)
    pool: deque[Graph] = deque(maxlen=600)
    rng = np.random.default_rng(0)
    checks = {
        prompt: [random_graph(core, validation, prompt, rng, False) for _ in range(80)] for prompt in PROMPTS
    }
    check_batches = {prompt: joined(graphs) for prompt, graphs in checks.items()}
    # A "corrected" prompt answers the errors of the untrained networks at first.
    renewals = [0.1, 0.4]

    def loss_at(progress: float, rng: Generator) -> Tensor:
        nonlocal core
        if renewals and progress >= renewals[0]:
            core = Core(networks)
            renewals.pop(0)
        for prompt in rng.choice(list(PROMPTS), NEW_PER_STEP if pool else 60, p=list(PROMPTS.values())):
            pool.append(random_graph(core, training, prompt, rng, True))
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

    with torch.no_grad():
        model.unary.last[-1].linear.weight.mul_(0.1)  # type: ignore[union-attr, operator]
    fit(
        model,
        [{"params": model.parameters(), "lr": 5e-3, "weight_decay": 0.01}],
        loss_at,
        validate,
        steps,
        checkpoint,
    )
