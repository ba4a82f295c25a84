"""`pgmcore annotate`: label photos, or mend a data set's masks, in a local page."""

import argparse
import sys
from pathlib import Path

from tqdm import tqdm

from pgmcore.annotate.export import Export
from pgmcore.annotate.project import Project
from pgmcore.annotate.sources import open_project
from pgmcore.cli import options
from pgmcore.formats.polygons import checked_tolerance
from pgmcore.formats.writing import WRITERS
from pgmcore.jobs.runner import load_model

SOME_FAILED = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        type=Path,
        help="a photo, a folder of photos, or anything that `pgmcore masks` reads or writes",
    )
    add("--images", type=Path, metavar="DIR", help="the folder of a data set's photos")
    add("--prompts", type=Path, metavar="FILE", help="where the work is saved; default: beside the source")
    options.add_model(parser)
    add("--port", type=int, default=0, help="default: any free port")
    add("--no-browser", action="store_true", help="only print the address")
    add("--ignore-exif", action="store_true", help="show the stored pixels, not the displayed ones")
    add("--follow-links", action="store_true", help="show photos that are links to files outside the folder")
    add = parser.add_argument_group("export the saved work, and open no page").add_argument
    add("-o", "--output", type=Path, metavar="OUT", help="a .json file, or a folder")
    add("--format", choices=WRITERS, help="default: the source's own, if it suits OUT")
    add("--tolerance", type=float, metavar="PIXELS", help="how much new polygons are simplified; 0 is exact")
    add("--overwrite", action="store_true", help="replace files that an earlier export did not write")


def run(args: argparse.Namespace) -> int:
    if not 0 <= args.port <= 65535:
        raise ValueError(f"--port must be from 0 to 65535, got {args.port}")
    if not args.output and (args.format or args.overwrite or args.tolerance is not None):
        raise ValueError("--format, --tolerance and --overwrite are for an export; give its place with -o")
    load_model(args.model)
    with open_project(
        args.source,
        args.images,
        args.prompts,
        model=args.model,
        orient=not args.ignore_exif,
        follow_links=args.follow_links,
        read_only=bool(args.output),
    ) as project:
        for notice in project.notices + project.hidden_work:
            print(notice, file=sys.stderr)
        if args.output:
            return _export(project, args)
        from pgmcore.annotate.server import serve  # needs an extra, which an export does not

        serve(project, args.port, open_browser=not args.no_browser)
    return 0


def _export(project: Project, args: argparse.Namespace) -> int:
    tolerance = None if args.tolerance is None else checked_tolerance(args.tolerance)
    own = project.dataset.output_format
    suits = WRITERS[own].is_one_file == (args.output.suffix.lower() == ".json")
    format_name = args.format or (own if suits else None)
    with tqdm(total=1, bar_format="{l_bar}{bar}| {remaining}", disable=None, leave=False) as bar:
        summary = Export(project).write(
            args.output,
            format_name,
            lambda share: bar.update(share - bar.n),
            overwrite=args.overwrite,
            tolerance=tolerance,
        )
    print(summary.text)
    for warning in summary.warnings:
        print(warning, file=sys.stderr)
    return SOME_FAILED if summary.warnings else 0
