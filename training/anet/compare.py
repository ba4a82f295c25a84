"""The paper's four-way comparison, on the default stream with two outcomes."""

from dataclasses import replace
from pathlib import Path

import torch

import anet
from anet.scoring.scorer import score_model

from . import corpus

RECIPE = anet.RECIPES["frozen"]
SEGMENTATION, CLASSIFICATION = RECIPE.stages
# Like joint training, one more epoch from the trained stream.
WITH_NEGATIVES = anet.Stage(1, stream_rate=5e-4, negatives=True)


def run_stage(
    data: Path, runs: Path, name: str, stage: anet.Stage, start: anet.ANet | None = None
) -> anet.ANet:
    """Return the model in RUNS/name, which is `start`, or a new model, after one stage."""

    def train(folder: Path) -> None:
        torch.manual_seed(0)
        samples, _ = corpus.training_split(data)
        if not (stage.negatives or stage.classifier_rate):
            samples = [sample for sample in samples if sample.mask]
        anet.train(
            start or anet.ANet(), samples, folder, replace(RECIPE, stages=(stage,)), cache=runs / "cache"
        )

    return corpus.trained(runs / name, train)


def stream_alone(data: Path, runs: Path) -> anet.ANet:
    return run_stage(data, runs, "stream", SEGMENTATION)


def two_steps(data: Path, runs: Path) -> anet.ANet:
    return run_stage(data, runs, "anet", CLASSIFICATION, stream_alone(data, runs))


def main() -> None:
    args = corpus.parser(__doc__).parse_args()
    data, runs = args.data, args.runs
    joint = anet.RECIPES["frozen-joint"].stages[-1]
    rows = [
        ("Stream alone, trained on CAMO", stream_alone(data, runs), False),
        (
            "Stream alone, trained with negatives",
            run_stage(data, runs, "negatives", WITH_NEGATIVES, stream_alone(data, runs)),
            False,
        ),
        ("ANet", two_steps(data, runs), True),
        ("ANet, then trained jointly", run_stage(data, runs, "joint", joint, two_steps(data, runs)), True),
    ]
    corpus.print_header()
    for label, model, fused in rows:
        with model.cached_features(runs / "cache"):
            corpus.print_row(label, score_model(model, corpus.camo_coco(data, "test"), fused=fused))


if __name__ == "__main__":
    main()
