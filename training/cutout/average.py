"""Average a predictor with the one that it was trained from. The later stages are the first file's."""

import argparse
from pathlib import Path

import numpy as np
import torch

from pgmcore.files.atomic import atomic_write
from pgmcore.models import weights

from .best import BestTrainee
from .export import in_eight_bits
from .sets import Array

Weights = dict[str, Array]


def _mean_head(first: Weights, second: Weights) -> Weights:
    trainee, states = BestTrainee(), []
    for arrays in (first, second):
        trainee.start(arrays, [])
        states.append({name: value.clone() for name, value in trainee.network.state_dict().items()})
    trainee.network.load_state_dict(
        {name: torch.lerp(states[0][name], states[1][name], 0.5) for name in states[0]}
    )
    return trainee.export()


def _mean_image_network(first: Weights, second: Weights) -> Weights:
    one, other = (weights.core_networks(arrays)["image"][1] for arrays in (first, second))
    rounded, scales = in_eight_bits((one + other) / 2, first["image.lengths"])
    biases = (first["image.biases"] + second["image.biases"]) / 2
    return {"image.weights": rounded, "image.scales": scales, "image.biases": biases}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs=2)
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args(argv)
    first, second = map(weights.read, args.files)
    mean = _mean_head if "encoder.onnx" in first else _mean_image_network
    with atomic_write(args.output) as file:
        np.savez_compressed(file, allow_pickle=False, **{**first, **mean(first, second)})


if __name__ == "__main__":
    main()
