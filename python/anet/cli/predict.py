"""`anet predict`: maps and a ranked table for a photo or a tree."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from anet.cli import options
from anet.cli.resuming import resumable
from anet.model.storage import checkpoint_file, file_digest
from anet.serving.records import TABLE
from anet.serving.survey import Survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a photo, or a folder that is searched to any depth")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="folder for the results"
    )
    parser.add_argument(
        "--overlays", action="store_true", help="also write each photo with its objects tinted"
    )
    parser.add_argument("--restart", action="store_true", help="redo the photos that OUT already holds")
    options.add_predictor(parser)


def run(args: argparse.Namespace) -> int:
    settings = {
        "model": file_digest(checkpoint_file(args.model)),
        "engine": args.engine,
        "refine": args.refine,
    }
    survey = Survey(args.path, args.output, settings, args.restart)
    model = options.predictor(args)
    with resumable(args.output):
        records = survey.run(model, refine=args.refine, overlays=args.overlays, progress=not args.quiet)
    for record in records:
        if record.error:
            print(f"anet: failed: {record.error}", file=sys.stderr)
    counts = Counter(record.status for record in records)
    print(", ".join(f"{counts[s]} {s}" for s in ("present", "empty", "failed")) + f": {args.output / TABLE}")
    return 1 if counts["failed"] else 0
