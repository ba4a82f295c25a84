"""`pgmcore annotate`: cut objects out by hand in a local page."""

import argparse
from pathlib import Path

from pgmcore.annotate.project import open_masks, open_photos


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, help="a photo, a folder of photos, or an output of `pgmcore masks`")
    add("--images", type=Path, metavar="DIR", help="the folder of photos, when opening an output")
    add("--prompts", type=Path, metavar="FILE", help="where prompts are saved; default: beside the source")
    add("--port", type=int, default=0, help="default: any free port")
    add("--no-browser", action="store_true", help="only print the address")
    add("--ignore-exif", action="store_true", help="show the stored pixels, not the displayed ones")
    add("--follow-links", action="store_true", help="show photos that are links to files outside the folder")


def run(args: argparse.Namespace) -> int:
    from pgmcore.annotate.server import serve  # needs an extra, which --help does not

    if not 0 <= args.port <= 65535:
        raise ValueError(f"--port must be from 0 to 65535, got {args.port}")
    options = {"orient": not args.ignore_exif, "follow_links": args.follow_links}
    if args.images:
        project = open_masks(args.source, args.images, args.prompts, **options)
    else:
        project = open_photos(args.source, args.prompts, **options)
    serve(project, args.port, open_browser=not args.no_browser)
    return 0
