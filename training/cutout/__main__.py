"""Remake a shipped model: python -m training.cutout best ../shared/data COPIES

Each stage resumes from its checkpoint in the runs folder. The predictor trains on a GPU if there is one.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch

from pgmcore.files.atomic import atomic_write
from pgmcore.models import weights

from . import graph_networks, pixel_networks, predictor_training, score_network
from .best import BestTrainee
from .export import export
from .image_network import FastTrainee
from .networks import untrained
from .photos import Corpus
from .sets import SETS, Array, Folders, pack
from .users import Core

TRAINEES: dict[str, type[predictor_training.Trainee]] = {"fast": FastTrainee, "best": BestTrainee}
STEPS = {
    "graph": 7_000,
    "coarse_edge": 8_000,
    "fine_edge": 5_000,
    "first_matte": 8_000,
    "second_matte": 8_000,
}
SCORED_TURNS = 9_000


def _arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=TRAINEES)
    parser.add_argument("data", type=Path, help="the folder of the small sets and the benchmark sets")
    parser.add_argument("copies", type=Path, help="a folder with a checkout of each larger set")
    parser.add_argument(
        "--runs", type=Path, default=Path("runs"), help="where packed sets and checkpoints go"
    )
    parser.add_argument("-o", "--output", type=Path, help="by default the shipped file")
    parser.add_argument("--steps", type=int, help="of the predictor; 0 trains only the later stages")
    parser.add_argument("--rate", type=float, help="the predictor's peak learning rate")
    parser.add_argument("--start", type=Path, help="a weights file whose predictor is trained further")
    parser.add_argument("--predictor-only", action="store_true", help="keep the later stages of --start")
    parser.add_argument("--share", type=float, default=1.0, help="of the later stages' steps, for a trial")
    parser.add_argument(
        "--without", nargs="+", choices=SETS, default=[], help="sets to leave out of training"
    )
    args = parser.parse_args(argv)
    if args.predictor_only and not args.start:
        parser.error("--predictor-only needs --start")
    return args


def _later_stages(
    predictor: dict[str, Array], corpora: tuple[Corpus, Corpus], share: float, runs: Path
) -> dict[str, Array]:
    networks = untrained()
    for stage, steps in STEPS.items():
        budget = max(1, round(share * steps)), runs / f"{stage}.pt"
        if stage == "graph":
            graph_networks.train(predictor, networks, corpora, *budget)
        else:
            pixel_networks.train(stage, Core(predictor, networks), networks[stage], corpora, *budget)
    turns = round(share * SCORED_TURNS)
    score_network.train(Core(predictor, networks), networks["score"], corpora, turns, runs / "score.pt")
    return export(networks)


def main(argv: list[str] | None = None) -> None:
    args = _arguments(argv)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    packed, runs = args.runs / "sets", args.runs / args.model
    names = [name for name in SETS if name not in args.without]
    checked = {only for only, *_ in predictor_training.CHECKS.values()}
    needed = [name for name in SETS if name in names or name in checked]
    for name in needed:
        if not (packed / f"{name}.npz").exists():
            pack(name, Folders(args.data, args.copies), packed / f"{name}.npz")
    training, validation = Corpus(packed, names, held_out=False), Corpus(packed, needed, held_out=True)
    corpora = training, validation

    trainee = TRAINEES[args.model]()
    start = weights.read(args.start) if args.start else None
    if torch.distributed.is_torchelastic_launched():
        torch.distributed.init_process_group("gloo")
    schedule = trainee.steps if args.steps is None else args.steps, args.rate or trainee.rate
    predictor_training.train(trainee, start, corpora, *schedule, runs / "predictor.pt")
    if torch.distributed.is_initialized():
        rank = torch.distributed.get_rank()
        torch.distributed.destroy_process_group()
        if rank:  # The later stages are quick, and run in one process.
            return
    predictor = trainee.export()
    others = start if start and args.predictor_only else _later_stages(predictor, corpora, args.share, runs)
    with atomic_write(args.output or weights.shipped(args.model)) as file:
        np.savez_compressed(file, allow_pickle=False, **{**others, **predictor})


if __name__ == "__main__":
    main()
