"""Short runs of the paper's four streams, alone and as ANet. They show learning, not the paper's results."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

import anet
from anet.model.prediction import Predictor
from anet.scoring.scorer import score_model
from anet.training.samples import Sample

from . import corpus

SIZE = 96
# Chosen so that each stream takes about the same CPU time.
SEGMENTATION_EPOCHS = {"dhs": 2.6, "dss": 1.3, "srm": 3.2, "wss": 4.2}
CLASSIFIER_PHOTOS = 500


class Remembering(Predictor):
    """Lets a stream's two rows share one pass over the test photos."""

    def __init__(self, model: anet.ANet) -> None:
        self.model, self.config = model, model.config
        self.seen: dict[bytes, tuple[Tensor, Tensor]] = {}

    def logits(self, images: Tensor) -> tuple[Tensor, Tensor]:
        key = images.numpy().tobytes()
        if key not in self.seen:
            self.seen[key] = self.model.logits(images)
        return self.seen[key]


def train(stream: str, samples: list[Sample], folder: Path) -> None:
    torch.manual_seed(0)
    model, recipe = anet.ANet(stream, size=SIZE), replace(anet.RECIPES["finetune"], classifier_views=1)
    segmentation, classification = recipe.with_epochs([SEGMENTATION_EPOCHS[stream], 3]).stages
    objects = [sample for sample in samples if sample.mask]
    first = partial(anet.train, model, objects, recipe=replace(recipe, stages=(segmentation,)))
    model = corpus.trained(folder / "stream", first)
    few = samples[:: len(samples) // CLASSIFIER_PHOTOS]
    anet.train(model, few, folder, replace(recipe, stages=(classification,)))


def main() -> None:
    parser = corpus.parser(__doc__)
    parser.add_argument(
        "--streams", nargs="+", choices=SEGMENTATION_EPOCHS, default=list(SEGMENTATION_EPOCHS)
    )
    args = parser.parse_args()
    samples, test = (corpus.camo_coco(args.data, part) for part in ("train", "test"))
    corpus.print_header()
    for stream in args.streams:
        model = Remembering(corpus.trained(args.runs / f"smoke-{stream}", partial(train, stream, samples)))
        corpus.print_row(stream.upper(), score_model(model, test, fused=False))
        corpus.print_row(f"ANet-{stream.upper()}", score_model(model, test))


if __name__ == "__main__":
    main()
