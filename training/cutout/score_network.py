"""Stage 4: a logistic regression from the signs of doubt to the IoU."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .data import Photo
from .fitting import fit
from .graph_networks import prompted_case
from .networks import Core
from .pixel_networks import truth_at_level

PROMPTS = {"box": 0.64, "corrected": 0.12, "close-up": 0.12, "prior": 0.12}


def train(networks: dict[str, nn.Module], validation: list[Photo], steps: int, checkpoint: Path) -> None:
    """Fit on the validation photos, since only they show how the other networks do on new ones."""
    core, network, rng = Core(networks), networks["score"], np.random.default_rng(0)
    rows, ious = [], []
    for prompt in rng.choice(list(PROMPTS), steps, p=list(PROMPTS.values())):
        photo, box, options = prompted_case(core, validation, prompt, rng, False)
        taps = core.taps(photo.image, box, **options)
        x0, y0, x1, y1 = taps["window"]
        found, truth = (
            taps["level_logits"][0] > 0,
            truth_at_level(photo.mask[y0:y1, x0:x1], len(taps["levels"]) - 1) > 127,
        )
        rows.append(taps["score_features"])
        ious.append((found & truth).sum() / max((found | truth).sum(), 1))
    features, wanted = torch.from_numpy(np.stack(rows)), torch.tensor(ious, dtype=torch.float32)

    def loss_at(*_: object) -> Tensor:
        return F.binary_cross_entropy_with_logits(network(features)[:, 0], wanted)

    def validate() -> str:
        return f"mean error of the fit {(network(features)[:, 0].sigmoid() - wanted).abs().mean():.3f}"

    fit(
        network,
        [{"params": network.parameters(), "lr": 3e-2, "weight_decay": 0.02}],
        loss_at,
        validate,
        steps,
        checkpoint,
    )
