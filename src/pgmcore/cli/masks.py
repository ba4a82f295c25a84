"""`pgmcore masks`: turn the boxes of an annotation file into masks."""

import argparse
import sys
import time
from pathlib import Path

from pgmcore.cli import options
from pgmcore.files.folder import ImageFolder
from pgmcore.files.pictures import picture_format
from pgmcore.formats.dataset import Dataset
from pgmcore.formats.reading import read_annotations
from pgmcore.formats.report import REPORT
from pgmcore.formats.writing import WRITERS, choose_writer
from pgmcore.jobs.masks.output import REVIEW
from pgmcore.jobs.masks.run import make_masks

SOME_FAILED = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A killed run resumes when the same command is given again. "
        f"The exit status is {SOME_FAILED} if the output was written but some boxes failed."
    )
    add = parser.add_argument
    add("annotations", type=Path, help="COCO .json, .csv, or VOC .xml or YOLO .txt files (one, or a folder)")
    add("--images", type=Path, required=True, metavar="DIR", help="the folder of photos")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="a .json file, or a folder")
    add("--format", choices=WRITERS, help="default: coco (RLE) for a .json file, png for a folder")
    add(
        "--layout",
        choices=["dataset", "results"],
        help="of COCO output; default: a list only if the input is",
    )
    add("--names", type=Path, metavar="FILE", help="class names: one a line from class 0, or a COCO file")
    add("--classes", nargs="+", metavar="CLASS", help="cut only these classes, by name or id")
    add("--min-confidence", type=float, metavar="P", help="skip boxes that the detector scored lower")
    add("--ignore-exif", action="store_true", help="boxes refer to the stored pixels, not the displayed ones")
    add("--follow-links", action="store_true", help="read photos that are links to files outside DIR")
    add("--review", nargs="?", const="", metavar="PICTURE", help="write a contact sheet of the lowest scores")
    options.add_model(parser)
    add("--overwrite", action="store_true", help="replace an earlier run in OUT, and any file in the way")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="cores to use; default: all")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")


def run(args: argparse.Namespace) -> int:
    started = time.monotonic()
    workers = options.checked_workers(args.workers)
    writer = choose_writer(args.output, args.format)
    review = None if args.review is None else Path(args.review or writer.sibling(REVIEW))
    if review:
        picture_format(review)
    folder = ImageFolder(args.images, follow_links=args.follow_links)
    if args.output.resolve() == folder.root and args.format != "yolo":
        raise ValueError(f"the output {args.output} is the image folder; masks would pass for photos there")
    dataset = read_annotations(
        args.annotations, folder, names=args.names, first_class_id=writer.first_class_id
    )
    if args.layout:
        dataset.is_result_list = args.layout == "results"
    _filter(dataset, args.classes, args.min_confidence)
    statuses = make_masks(
        dataset,
        folder,
        writer,
        model=args.model,
        orient=not args.ignore_exif,
        overwrite=args.overwrite,
        workers=workers,
        scheduler=args.scheduler,
        review=review,
        progress=True,
    )
    print(f"{statuses['ok']:,} masks written to {args.output} in {time.monotonic() - started:.1f} s")
    for status in ("skipped", "failed"):
        if statuses[status]:
            print(f"{statuses[status]:,} {status}: see {writer.sibling(REPORT)}", file=sys.stderr)
    if review:
        print(f"lowest scores: {review}")
    return SOME_FAILED if statuses["failed"] else 0


def _filter(dataset: Dataset, classes: list[str] | None, min_confidence: float | None) -> None:
    if min_confidence is not None and {box.confidence for box in dataset.boxes()} == {None}:
        raise ValueError("--min-confidence: no box has a confidence")
    wanted = set()
    for word in classes or ():
        matches = {
            class_id
            for class_id, category in dataset.categories.items()
            if word.casefold() in (str(class_id), str(category.get("name")).casefold())
        }
        if not matches:
            known = ", ".join(str(category.get("name")) for category in dataset.categories.values())
            raise ValueError(f"--classes: there is no class {word}; the classes are {known:.200}")
        wanted |= matches
    for box in dataset.boxes():
        unsure = min_confidence is not None and box.confidence is not None and box.confidence < min_confidence
        box.skipped = unsure or (bool(wanted) and box.class_id is not None and box.class_id not in wanted)
