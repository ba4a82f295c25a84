"""`anet predict`: maps and a ranked table for a photo or a tree."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from anet.cli import options
from anet.cli.resuming import resumable
from anet.model.storage import checkpoint_file, file_digest
from anet.serving.engines import choose_engine
from anet.serving.survey import Survey
from anet.serving.tables import STATUSES, TABLE, status_of
from pgmcore.jobs.photos.run import run_photos
from pgmcore.jobs.photos.sources import common_root


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, help="a photo, or a folder that is searched to any depth")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="folder for the results")
    add("--overlays", action="store_true", help="also write each photo with its objects tinted")
    add("--threshold", type=float, metavar="P", help="the least presence that counts; default: the model's")
    add("--restart", action="store_true", help="remove the results that OUT already holds")
    add("--overwrite", action="store_true", help="as --restart, and also replace other files in the way")
    options.add_predictor(parser)


def run(args: argparse.Namespace) -> int:
    if args.threshold is not None and not 0 <= args.threshold <= 1:
        raise ValueError(f"--threshold must lie in 0..1, got {args.threshold}")
    common_root([args.path])  # A mistyped path is named before the model has been loaded.
    model = options.predictor(args)
    identity = {
        "model": file_digest(checkpoint_file(args.model)),
        "engine": choose_engine(args.model, args.engine, args.device),
    }
    threshold = model.config.threshold if args.threshold is None else args.threshold
    survey = Survey(
        args.output,
        model,
        identity,
        threshold=threshold,
        refine=args.refine,
        second_look=args.second_look,
        overlays=args.overlays,
    )
    with resumable(args.output):
        records = run_photos(
            survey, [args.path], restart=args.restart, overwrite=args.overwrite, progress=not args.quiet
        )
    for record in records:
        if record["problem"]:
            print(f"anet: failed: {record['problem']}", file=sys.stderr)
    counts = Counter(status_of(record["values"], threshold) for record in records)
    known = (status for status in STATUSES if status != "visible" or model.config.outcomes == 3)
    summary = ", ".join(f"{counts[status]} {status}" for status in known)
    print(f"{summary}: {args.output / TABLE}")
    return 1 if counts["failed"] else 0
