"""`pgmcore cut`: photos to cut-outs, masks or overlays."""

import argparse
import sys
import time
from pathlib import Path

from pgmcore.cli import options
from pgmcore.files.atomic import check_outputs
from pgmcore.files.cutouts import Framing
from pgmcore.files.images import read_image
from pgmcore.files.pictures import picture_format, write_content, write_mask, write_overlay
from pgmcore.inputs.prompts import checked_threads
from pgmcore.jobs.cut.cutter import Cutter

SUFFIXES = ("png", "webp", "tif", "tiff", "jpg", "jpeg")
# What --mask and --overlay hold when they are given without a file.
_IN_OUTPUT = Path()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Into a folder, the same command does only the new, changed and failed photos. "
        f"The exit status is {options.SOME_FAILED} if some of them failed."
    )
    parser.add_argument("photos", type=Path, nargs="+", metavar="PHOTO", help="photos, or folders of them")
    add = parser.add_argument_group(
        "prompts", "In displayed pixels, and the same for every photo. With none, the main object is cut out."
    ).add_argument
    add(
        "--box",
        metavar="X0,Y0,X1,Y1",
        help="x1 and y1 are exclusive; write --box=-5,... for a negative corner",
    )
    for name in ("foreground", "background"):
        add(
            f"--{name}",
            action="append",
            default=[],
            metavar="POINTS|FILE",
            help=f"a click X,Y, a stroke X,Y,X,Y,..., or a mask of strokes on the {name}; repeatable",
        )
    add("--radius", type=float, default=3, help="of clicks and strokes (default: 3)")
    add("--prior", metavar="FILE", help="a grey picture of probabilities, any size")

    add = parser.add_argument_group("outputs", "At least one. Several photos need a folder.").add_argument
    add("-o", "--output", type=Path, metavar="OUT", help="the cut-out, or a folder for the cut-outs")
    for name, content in (("mask", "white on the object"), ("overlay", "the photo with the object tinted")):
        help_text = f"{content}; without FILE, in OUT/{name}s"
        add(f"--{name}", type=Path, nargs="?", const=_IN_OUTPUT, metavar="FILE", help=help_text)
    add("--fill", metavar="COLOUR", help="a background such as white or f5f5f5, in place of transparency")
    add("--crop", action="store_true", help="trim the cut-out to the object")
    add("--pad", metavar="N|N%", help="crop with this margin, in pixels or of the object's longer side")
    add("--format", type=str.lower, choices=SUFFIXES, help="in a folder; default: jpg with --fill, else png")
    add("--overwrite", action="store_true", help="replace an earlier run in the folder, and files in the way")

    options.add_model(parser)
    options.add_value_range(parser)
    parser.add_argument("--paper", action="store_true", help="use the published method")
    parser.add_argument("--workers", type=int, metavar="N", help="cores to use; default: all")


def run(args: argparse.Namespace) -> int:
    cutter = Cutter(
        args.box,
        args.foreground,
        args.background,
        args.radius,
        args.prior,
        args.model,
        args.paper,
        args.value_range,
    )
    framing = Framing.of(args.fill, args.crop, args.pad)
    cores = checked_threads(options.checked_workers(args.workers))
    into_folder = args.output is not None and (args.output.is_dir() or not args.output.suffix)
    if len(args.photos) > 1 or args.photos[0].is_dir() or into_folder:
        return _cut_many(args, cutter, framing, cores)
    return _cut_one(args, cutter, framing, cores)


def _cut_one(args: argparse.Namespace, cutter: Cutter, framing: Framing, cores: int) -> int:
    outputs = [path for path in (args.output, args.mask, args.overlay) if path]
    if not outputs:
        raise ValueError("nothing to write: give -o, --mask or --overlay")
    if _IN_OUTPUT in outputs:
        raise ValueError("--mask and --overlay need a file name, unless -o is a folder")
    if args.format or (framing != Framing() and not args.output):
        raise ValueError("--fill, --crop and --pad need -o, and --format needs it to be a folder")
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise ValueError("-o, --mask and --overlay must name different files")
    check_outputs(outputs, [*args.photos, *cutter.files()])

    photo = read_image(args.photos[0], strided=True)
    if args.output:
        framing.picture_format(args.output, (1, 1) if framing.crop else photo.size)
    for path in filter(None, (args.mask, args.overlay)):
        picture_format(path, photo.size, exact=path == args.mask)
    result = cutter.cut(photo, cores)
    if args.output:
        write_content(
            args.output, framing.encode(result.cutout(), args.output, photo.icc_profile, result._deep)
        )
    if args.mask:
        write_mask(args.mask, result.mask)
    if args.overlay:
        write_overlay(args.overlay, photo.pixels, result.mask, photo.icc_profile)
    print(f"wrote {', '.join(map(str, outputs))} (score {result.score:.2f})")
    if result.flags:
        print(f"pgmcore: poor evidence: {', '.join(sorted(result.flags))}", file=sys.stderr)
    return 0


def _cut_many(args: argparse.Namespace, cutter: Cutter, framing: Framing, cores: int) -> int:
    # Imported here, to keep them out of the time that one photo takes.
    from pgmcore.jobs.cut.job import CutJob
    from pgmcore.jobs.photos.run import run_photos

    started = time.monotonic()
    if args.output is None or (args.output.suffix[1:].lower() in SUFFIXES and not args.output.is_dir()):
        raise ValueError("several photos need -o with the name of a folder")
    if {args.mask, args.overlay} - {None, _IN_OUTPUT}:
        raise ValueError("with a folder as -o, give --mask and --overlay without a file name")
    suffix = args.format or ("jpg" if framing.fill else "png")
    framing.picture_format(f"--format .{suffix}")
    job = CutJob(args.output, cutter, framing, suffix, masks=bool(args.mask), overlays=bool(args.overlay))
    records = run_photos(job, args.photos, cores=cores, overwrite=args.overwrite, progress=True)
    problems = [f"{record['image']}: {record['problem']}" for record in records if record["problem"]]
    print(
        f"{len(records) - len(problems):,} cut-outs in {args.output} after {time.monotonic() - started:.1f} s"
    )
    print(f"lowest scores first: {args.output / job.tables[0]}")
    if problems:
        print(f"{len(problems):,} failed; the first: {problems[0]}", file=sys.stderr)
    return options.SOME_FAILED if problems else 0
