"""The data sets behind the tables in docs/anet.md."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import anet
from anet.scoring.scorer import Scores
from anet.training.samples import Sample, pictures_by_name, split

VALIDATION_SHARE = 0.1
# Every second negative is used, to save a quarter of the backbone's passes.
NEGATIVE_STEP = 2
COLUMNS = {
    "S": ("fair_objects", "s_measure"),
    "CAMO MAE": ("fair_objects", "mae"),
    "CAMO IoU": ("fair_objects", "iou_fixed"),
    "All MAE": ("authors_all", "mae"),
    "All F": ("authors_all", "f_fixed"),
    "All IoU": ("authors_all", "iou_fixed"),
    "Accuracy": ("authors_all", "accuracy"),
}


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="holds camo/, coco-negatives/ and cutout-train/")
    arguments.add_argument("--runs", type=Path, default=Path("runs"), help="for models and the feature cache")
    return arguments


def camo_coco(data: Path, part: str) -> list[Sample]:
    camo = data / "camo" / part
    return anet.find_samples(camo / "images", camo / "masks", [data / "coco-negatives" / part / "images"])


def training_split(data: Path) -> tuple[list[Sample], list[Sample]]:
    """CAMO and COCO, plus close-ups of conspicuous objects, without which any close-up looks camouflaged."""
    photos = pictures_by_name(data / "cutout-train" / "images")
    close_ups = [
        Sample(name, photos[name]) for name in (data / "cutout-train/conspicuous.txt").read_text().split()
    ]
    samples = camo_coco(data, "train") + close_ups
    objects, negatives = [s for s in samples if s.mask], [s for s in samples if not s.mask]
    return split(objects + negatives[::NEGATIVE_STEP], VALIDATION_SHARE)


def trained(folder: Path, train: Callable[[Path], None]) -> anet.ANet:
    """Load the model in `folder`, after training it if that has not finished."""
    if not (folder / "anet.safetensors").exists():
        started = time.process_time()
        train(folder)
        print(f"{folder.name}: {(time.process_time() - started) / 60:.1f} CPU minutes", flush=True)
    return anet.load(folder)


def print_header() -> None:
    print("| Model | " + " | ".join(COLUMNS) + " |\n" + "|---" * (len(COLUMNS) + 1) + "|")


def print_row(label: str, scores: Scores) -> None:
    values = (f"{scores[group][name]:.3f}" for group, name in COLUMNS.values())
    print(f"| {label} | " + " | ".join(values) + " |", flush=True)
