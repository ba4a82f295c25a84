"""The multi-label model's two networks, trained through its unrolled mean-field steps."""

from pathlib import Path

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from pgmcore import _core
from pgmcore.models.weights import core_networks

from ..cutout.export import export
from ..cutout.fitting import adamw, fit
from ..cutout.layers import Dense, Mix
from ..cutout.networks import perceptron
from ..cutout.sets import Array
from .examples import BIDDERS, Example, joined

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


class Contest(nn.Module):
    """The differentiable twin of the core's `solve_contest`."""

    def __init__(self) -> None:
        super().__init__()
        self.pairwise = perceptron(_core.CONTEST_EDGE_FEATURES, 16, 2)
        self.unary = FieldNetwork()

    def arrays(self) -> dict[str, Array]:
        return dict(export({"pairwise": self.pairwise, "unary": self.unary}))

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

    fit(contest, adamw(contest, 8e-3, 0.02), loss_at, validate, steps, checkpoint)
    return contest
