"""Stage 4: from the signs of doubt, and the predictor's own summary, to the IoU."""

from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from .fitting import adamw, fit, resume_finished
from .photos import Corpus
from .users import Core, Turn, turns

STEPS = 2000


def _row(network: nn.Module, turn: Turn) -> tuple[Tensor, Tensor, Tensor]:
    """Return the features, the factor by which the engine lowered the network's score, and the true IoU."""
    features = torch.from_numpy(turn.taps["score_features"])
    found, truth = turn.result.mask, turn.photo.mask > 127
    with torch.no_grad():
        factor = (turn.result.score / network(features)[0].sigmoid()).clamp(0.01, 1)
    return features, factor, torch.tensor(float((found & truth).sum() / (found | truth).sum()))


def train(
    core: Core, network: nn.Module, corpora: tuple[Corpus, Corpus], count: int, checkpoint: Path
) -> None:
    """Fit on `count` turns. The held-out photos give half, as only they show how new photos fare."""
    if resume_finished(network, STEPS, checkpoint):
        return
    rng = np.random.default_rng(0)
    rows = []
    for corpus in corpora:
        # With no prompt, a photo may have no object that stands out. The score must learn to say so.
        hidden = turns(core, corpus, rng, "none", only="camouflaged")
        for source, share in ((turns(core, corpus, rng), 0.44), (hidden, 0.06)):
            source = (turn for turn in source if turn.prompt != "overview")
            rows += [_row(network, turn) for turn in islice(source, max(1, round(share * count)))]
    features, factors, ious = map(torch.stack, zip(*rows, strict=True))

    def scores(noise: float = 0) -> Tensor:
        return factors * network(features + noise * torch.randn_like(features))[:, 0].sigmoid()  # type: ignore[no-any-return]

    def loss_at(progress: float, rng: Generator) -> Tensor:
        """The noise keeps the network from leaning on any one feature."""
        predicted = scores(noise=0.1)
        return F.binary_cross_entropy(predicted, ious) + (predicted - ious).abs().mean()

    def validate() -> str:
        return f"mean error of the fit {(scores() - ious).abs().mean():.3f}"

    fit(network, adamw(network, 1e-2, 0.3), loss_at, validate, STEPS, checkpoint)
