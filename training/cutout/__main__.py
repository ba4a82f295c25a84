"""Remake the shipped weights: python -m training.cutout ../shared/data/cutout-train

Each stage resumes from its checkpoint in the runs folder.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch

from pgmcore.files.atomic import atomic_write

from . import graph_networks, image_network, pixel_networks, score_network
from .data import load_split
from .export import export
from .networks import untrained

STEPS = {
    "image": 12_000,
    "polish": 1_000,
    "graph": 5_000,
    "coarse_edge": 12_000,
    "fine_edge": 8_000,
    "first_matte": 8_000,
    "second_matte": 8_000,
    "score": 3_000,
}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with images/ and masks/")
    parser.add_argument("--runs", type=Path, default=Path("runs/cutout"), help="where checkpoints go")
    parser.add_argument("-o", "--output", type=Path, default=Path("src/pgmcore/models/fast.npz"))
    parser.add_argument("--share", type=float, default=1.0, help="of the full number of steps, for a trial")
    args = parser.parse_args(argv)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    training, validation = load_split(args.data)

    def budget(stage: str) -> tuple[int, Path]:
        return max(1, round(args.share * STEPS[stage])), args.runs / f"{stage}.pt"

    image = image_network.train(training, validation, *budget("image"))
    image = image_network.train(training, validation, *budget("polish"), polish=image)
    networks = {**untrained(), "image": image}
    graph_networks.train(networks, training, validation, *budget("graph"))
    for name in ("coarse_edge", "fine_edge", "first_matte", "second_matte"):
        pixel_networks.train(name, networks, training, validation, *budget(name))
    score_network.train(networks, validation, *budget("score"))
    with atomic_write(args.output) as file:
        np.savez_compressed(file, allow_pickle=False, **export(networks))


if __name__ == "__main__":
    main()
