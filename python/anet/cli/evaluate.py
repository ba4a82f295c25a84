"""`anet eval`: scores of a model or of saved maps."""

import argparse
import json
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from anet.cli import options
from anet.scoring.measures import Map, Mask
from anet.scoring.scorer import Scorer, Scores, score_model
from anet.training.samples import Sample, check_same_aspect, find_samples, pictures_by_name
from pgmcore.files.images import read_image, read_mask
from pgmcore.files.pictures import mask_pixels

COLUMNS = {
    "fair_objects": "fair: objects",
    "fair_empty": "fair: empty",
    "fair_all": "fair: all",
    "fair_frames": "without masks",
    "authors_objects": "authors': objects",
    "authors_all": "authors': all",
}
ROWS = {
    "photos": "photos",
    "mae": "MAE",
    "f_adaptive": "F-beta, adaptive",
    "iou_adaptive": "IoU, adaptive",
    "f_fixed": "F-beta at 0.5",
    "iou_fixed": "IoU at 0.5",
    "s_measure": "S-measure",
    "weighted_f": "weighted F",
    "e_measure": "E-measure, mean",
    "accuracy": "accuracy",
    "missed": "objects missed",
    "false_alarms": "false alarms",
    "called_empty": "called empty",
    "marked": "any pixel marked",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--images", type=Path, metavar="DIR", help="photos for the model to predict")
    source.add_argument("--maps", type=Path, metavar="DIR", help="saved maps; --negatives are then maps too")
    options.add_labels(parser)
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    options.add_predictor(parser)


def run(args: argparse.Namespace) -> int:
    samples = find_samples(args.images or args.maps, args.masks, args.negatives)
    if args.images:
        model, progress = options.predictor(args), tqdm(samples, disable=args.quiet)
        scores = score_model(model, progress, refine=args.refine, second_look=args.second_look)
    else:
        if args.model or args.refine:
            raise ValueError("--model and --refine apply to --images; --maps are scored as they are")
        masks = pictures_by_name(args.masks, skip=[args.maps, *args.negatives])
        if missing := set(masks.values()) - {sample.mask for sample in samples}:
            raise ValueError(
                f"{len(missing)} masks have no map, such as {min(missing)}; no score would be fair"
            )
        scorer = Scorer()
        for sample in tqdm(samples, disable=args.quiet):
            scorer.add_bare(*_read_pair(sample))
        scores = scorer.scores()
    print(json.dumps({"version": 1, **scores}, indent=2) if args.json else report(scores))
    return 0


def report(scores: Scores) -> str:
    columns = {title: scores[group] for group, title in COLUMNS.items() if group in scores}
    lines = [" " * 16 + "".join(f"  {title}" for title in columns)]
    for name, label in ROWS.items():
        cells = [
            f"{values[name]:.{0 if name == 'photos' else 4}f}" if name in values else ""
            for values in columns.values()
        ]
        if any(cells):
            padded = (cell.rjust(len(title) + 2) for cell, title in zip(cells, columns, strict=True))
            lines.append(f"{label:16}{''.join(padded)}".rstrip())
    return "\n".join(lines)


def _read_pair(sample: Sample) -> tuple[Map, Mask, Mask]:
    """Read a mask, and its map at that size. The file's type sets the range: a faint map stays faint."""
    values = read_image(sample.image).pixels[..., 0]
    if values.dtype.kind == "f" and not 0 <= values.min() <= values.max() <= 1:
        raise ValueError(f"{sample.image} must hold values in 0..1, got {values.min():g}..{values.max():g}")
    levels = mask_pixels(values / 65535 if values.dtype == np.uint16 else values)
    truth, known = sample.truth(levels.shape) if sample.mask is None else read_mask(sample.mask)
    if levels.shape != truth.shape:
        check_same_aspect(sample.image, levels.shape, truth.shape, partner="mask")
        levels = np.asarray(Image.fromarray(levels).resize(truth.shape[::-1], Image.Resampling.BILINEAR))
    return levels, truth, known
