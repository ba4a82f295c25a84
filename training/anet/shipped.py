"""Train the shipped model, by the paper's two steps, into RUNS/anet."""

from dataclasses import replace
from pathlib import Path

import corpus
import torch

import anet

RECIPE = anet.RECIPES["frozen"]
SEGMENTATION, CLASSIFICATION = RECIPE.stages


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


if __name__ == "__main__":
    args = corpus.parser(__doc__).parse_args()
    two_steps(args.data, args.runs)
