"""`pgmcore masks`: turn the boxes of an annotation file into masks."""

import argparse
import sys
import time
from pathlib import Path

from pgmcore.cli import options
from pgmcore.files.folder import ImageFolder
from pgmcore.files.pictures import picture_format
from pgmcore.formats.class_lists import plain_name
from pgmcore.formats.dataset import FILTERED_OUT, Dataset
from pgmcore.formats.masks import Rle
from pgmcore.formats.polygons import DEFAULT_TOLERANCE, checked_tolerance
from pgmcore.formats.reading import read_annotations
from pgmcore.formats.report import REPORT
from pgmcore.formats.writing import WRITERS, choose_writer, format_name
from pgmcore.jobs.masks.output import REVIEW
from pgmcore.jobs.masks.run import make_masks

SOME_FAILED = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A killed run resumes when the same command is given again. "
        f"The exit status is {SOME_FAILED} if the output was written but some boxes failed."
    )
    add = parser.add_argument
    add(
        "annotations",
        type=Path,
        help="a data.yaml, an export's folder, or COCO, YOLO, VOC, CVAT, LabelMe, MegaDetector or CSV files",
    )
    add("--images", type=Path, metavar="DIR", help="the folder of photos; default: where the export has them")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="a .json file, or a folder")
    add(
        "--format",
        choices=WRITERS,
        help="default: coco for a .json file; for a folder, png with --images and otherwise yolo-dataset",
    )
    add("--recut", action="store_true", help="replace the masks that the input has; default: keep them")
    add(
        "--exclusive", action="store_true", help="a photo's objects compete, so that no pixel is in two masks"
    )
    add(
        "--tolerance",
        type=float,
        metavar="PIXELS",
        help=f"how much polygons are simplified; 0 is exact; default: {DEFAULT_TOLERANCE}",
    )
    add(
        "--layout",
        choices=["dataset", "results"],
        help="of COCO output; default: a list only if the input is",
    )
    add("--names", type=Path, metavar="FILE", help="class names: one a line, a data.yaml, or a COCO file")
    add("--classes", nargs="+", metavar="CLASS", help="cut only these classes, by name or id")
    add("--min-confidence", type=float, metavar="P", help="skip boxes that the detector scored lower")
    add("--ignore-exif", action="store_true", help="boxes refer to the stored pixels, not the displayed ones")
    add("--follow-links", action="store_true", help="read photos that are links to files outside DIR")
    add("--review", nargs="?", const="", metavar="PICTURE", help="write a contact sheet of the lowest scores")
    options.add_model(parser)
    options.add_value_range(parser)
    add("--overwrite", action="store_true", help="replace an earlier run in OUT, and any file in the way")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="cores to use; default: all")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")


def run(args: argparse.Namespace) -> int:
    started = time.monotonic()
    workers = options.checked_workers(args.workers)
    tolerance = None if args.tolerance is None else checked_tolerance(args.tolerance)
    # A bad output is refused before a large input is read.
    writer = choose_writer(args.output, args.format)
    review = None if args.review is None else Path(args.review or writer.sibling(REVIEW))
    if review:
        picture_format(review)
    is_yolo = args.format is None and args.images is None and not writer.is_one_file
    dataset = read_annotations(
        args.annotations,
        ImageFolder(args.images, follow_links=args.follow_links) if args.images else None,
        names=args.names,
        first_class_id=0 if is_yolo else writer.first_class_id,
        keep_masks=not args.recut,
        orient=not args.ignore_exif,
        follow_links=args.follow_links,
        output=args.output,
    )
    writer = choose_writer(args.output, args.format, dataset)
    for notice in dataset.notices:
        print(notice, file=sys.stderr)
    if args.layout:
        dataset.is_result_list = args.layout == "results"
    _filter(dataset, args.classes, args.min_confidence)
    statuses = make_masks(
        dataset,
        writer,
        model=args.model,
        exclusive=args.exclusive,
        tolerance=tolerance,
        value_range=args.value_range,
        overwrite=args.overwrite,
        workers=workers,
        scheduler=args.scheduler,
        review=review,
        progress=True,
    )
    masks = "1 mask" if statuses["ok"] == 1 else f"{statuses['ok']:,} masks"
    print(f"{masks} written to {args.output} in {time.monotonic() - started:.1f} s")
    if statuses["kept"]:
        print(f"{statuses['kept']:,} of them came with the input and were kept; --recut cuts them again")
        if format_name(writer) == "coco-polygons" and tolerance is None and _has_rle(dataset):
            print("stored RLE stays RLE; give --tolerance to trace it", file=sys.stderr)
    if turned := statuses["turned"]:
        count = "1 photo was" if turned == 1 else f"{turned:,} photos were"
        print(f"{count} turned as EXIF says; if the labelling tool did not turn them, give --ignore-exif")
    for status in ("skipped", "failed"):
        if statuses[status]:
            print(f"{statuses[status]:,} {status}: see {writer.sibling(REPORT)}", file=sys.stderr)
    if review:
        print(f"lowest scores: {review}")
    return SOME_FAILED if statuses["failed"] else 0


def _has_rle(dataset: Dataset) -> bool:
    return any(isinstance(box.mask, Rle) and not box.is_crowd for box in dataset.boxes())


def _filter(dataset: Dataset, classes: list[str] | None, min_confidence: float | None) -> None:
    if min_confidence is not None and {box.confidence for box in dataset.boxes()} == {None}:
        raise ValueError("--min-confidence: no box has a confidence")
    wanted = set()
    for word in classes or ():
        matches = {
            class_id
            for class_id, category in dataset.categories.items()
            if plain_name(word).casefold() in (str(class_id), plain_name(category.get("name")).casefold())
        }
        if not matches:
            known = ", ".join(str(category.get("name")) for category in dataset.categories.values())
            raise ValueError(f"--classes: there is no class {word}; the classes are {known:.200}")
        wanted |= matches
    for box in dataset.boxes():
        unsure = min_confidence is not None and box.confidence is not None and box.confidence < min_confidence
        if unsure or (wanted and box.class_id is not None and box.class_id not in wanted):
            box.skipped = FILTERED_OUT
        elif box.skipped == FILTERED_OUT:  # by an earlier run's
            box.skipped = None
