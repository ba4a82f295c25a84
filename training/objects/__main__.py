"""Remake the weights of `infer_objects`: python -m training.objects PACKED_SETS

PACKED_SETS is the folder in which `training.cutout` packs the training sets.
"""

import argparse
import functools
import zlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from pgmcore import models
from pgmcore.files.atomic import atomic_write

from .contest import Contest, train
from .crowds import Packed, heap, queue, real_crowd
from .examples import Example, cut_alone, example_of

CROWDS = {"coco": 600, "car-parts": 80, "nuclei": 50, "heaps": 900, "queues": 300}
STEPS = 2000
MOST_PHOTOS = 2000  # of one set


def photos_of(path: Path, held_out: bool) -> Packed:
    """A fifth of the photos are held out."""
    with np.load(path) as arrays:
        keys = [key for key in arrays if key.endswith("image")]
        keys = [key for key in keys if (zlib.crc32(key.split()[1].encode()) % 5 == 0) == held_out]
        return [(arrays[key], arrays[key.removesuffix("image") + "labels"]) for key in keys[:MOST_PHOTOS]]


def examples(folder: Path, held_out: bool, names: Sequence[str], share: float) -> dict[str, list[Example]]:
    """Return the examples of each kind of crowd. The models of these names take turns to cut them."""
    rng, networks = np.random.default_rng(held_out), Contest().core()
    photos = functools.cache(lambda name: photos_of(folder / f"{name}.npz", held_out))
    things = [*photos("duts"), *photos("bags")]
    standing = [*photos("garments"), *photos("duts")[: len(photos("garments")) // 2]]
    found: dict[str, list[Example]] = {kind: [] for kind in CROWDS}
    for kind, count in CROWDS.items():
        for index in range(round(share * count)):
            if kind == "heaps":
                crowd = heap(things, photos("coco"), rng)
            elif kind == "queues":
                crowd = queue(standing, photos("coco"), rng)
            else:
                crowd = real_crowd(photos(kind), rng)
            if example := example_of(*cut_alone(crowd, names[index % len(names)], rng), networks, rng):
                found[kind].append(example)
    return {kind: some for kind, some in found.items() if some}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, help="the folder of packed sets")
    parser.add_argument(
        "--models", nargs="+", choices=models.NAMES, default=["fast"], help="to cut the boxes"
    )
    parser.add_argument("--runs", type=Path, default=Path("runs/objects"), help="where the checkpoint goes")
    parser.add_argument("-o", "--output", type=Path, default=Path("src/pgmcore/models/objects.npz"))
    parser.add_argument("--share", type=float, default=1.0, help="of the crowds and the steps, for a trial")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    training = [
        each for kind in examples(args.sets, False, args.models, args.share).values() for each in kind
    ]
    validation = examples(args.sets, True, args.models, args.share / 5)
    contest = train(training, validation, max(1, round(args.share * STEPS)), args.runs / "contest.pt")
    with atomic_write(args.output) as file:
        np.savez_compressed(file, allow_pickle=False, **contest.arrays())


if __name__ == "__main__":
    main()
