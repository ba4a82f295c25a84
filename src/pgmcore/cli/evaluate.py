"""`pgmcore eval`: error in the box and IoU over a labelled folder."""

import argparse
import json
import time
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from pgmcore import Config, infer, models
from pgmcore.cli import options
from pgmcore.formats.labelled import LabelledPhoto, labelled_photos
from pgmcore.inputs.prompts import checked_threads
from pgmcore.jobs.threads import thread_map


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="holds images/, masks/ and boxes.csv (name,x0,y0,x1,y1)")
    options.add_model(parser)
    parser.add_argument("--paper", action="store_true", help="use the published method")
    parser.add_argument("--json", action="store_true", help="print the means and every box's figures as JSON")


def _rows(photo: LabelledPhoto, model: models.Model, config: Config | None) -> list[dict[str, Any]]:
    rows = []
    for case in photo.cases():
        start = time.thread_time()
        result = infer(case.image, case.box, model=model, config=config, threads=1)
        mask = result.mask
        ms = 1e3 * (time.thread_time() - start)
        error, iou = case.error_and_iou(mask)
        rows.append({"name": case.name, "error": error, "iou": iou, "score": result.score, "ms": ms})
    return rows


def run(args: argparse.Namespace) -> int:
    config = Config.paper() if args.paper else None
    model = models.load(args.model)
    # A first cut loads all that is needed, so that the first box's time is like the others'.
    infer(np.eye(16, dtype=np.uint8), (2, 2, 14, 14), model=model, config=config, threads=1)
    photos = thread_map(
        lambda photo: _rows(photo, model, config), labelled_photos(args.folder), checked_threads(None)
    )
    rows = list(chain.from_iterable(photos))
    if not rows:
        raise ValueError(f"{args.folder / 'boxes.csv'} lists no boxes")
    error, iou, ms = np.mean([[row["error"], row["iou"], row["ms"]] for row in rows], axis=0).tolist()
    if args.json:
        print(json.dumps({"error": error, "iou": iou, "ms": ms, "boxes": rows}, indent=1))
    else:
        print(f"{len(rows)} boxes: error in the box {error:.2f}%, IoU {iou:.3f}, {ms:.1f} ms a box")
    return 0
