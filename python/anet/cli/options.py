"""Arguments that several commands share."""

from __future__ import annotations

import argparse
import pkgutil
from pathlib import Path

import anet
from anet.model.prediction import Predictor
from anet.serving.engines import ENGINES, load_predictor


def add_backbone_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backbone-folder",
        type=Path,
        metavar="DIR",
        help="holds the backbone's model.safetensors (default: the hub)",
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, help="a folder from `anet train` (default: the shipped model)")
    parser.add_argument("--stream", metavar="MODULE:FUNCTION", help="builds the model's stream, if your own")
    add_backbone_folder(parser)


def add_running(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def add_predictor(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "--engine",
        choices=ENGINES,
        default="auto",
        help="auto: int8 for the default stream on a CPU, else torch",
    )
    parser.add_argument(
        "--refine", action="store_true", help="snap the map to the photo's edges with pgmcore"
    )
    parser.add_argument(
        "--second-look",
        action=argparse.BooleanOptionalAction,
        help="run the network again on each small object (default: in large frames, with the shipped model)",
    )
    add_running(parser)


def add_labels(parser: argparse.ArgumentParser, masks_required: bool = True) -> None:
    parser.add_argument(
        "--masks", type=Path, required=masks_required, metavar="DIR", help="named as the photos are"
    )
    add_folders(parser, "--negatives", "empty scenes")


def add_folders(parser: argparse.ArgumentParser, option: str, meaning: str) -> None:
    parser.add_argument(
        option, type=Path, nargs="+", action="extend", default=[], metavar="DIR", help=meaning
    )


def custom_stream(reference: str | None) -> anet.Stream | None:
    """Call the function that the user names on the command line. No file is ever trusted to name one."""
    if reference is None:
        return None
    try:
        build = pkgutil.resolve_name(reference)
    except AttributeError as error:
        raise ValueError(f"--stream {reference}: {error}") from error
    stream = build() if callable(build) else build
    if not isinstance(stream, anet.Stream):
        raise ValueError(f"--stream {reference} must return an anet.Stream, got {type(stream).__name__}")
    return stream


def predictor(args: argparse.Namespace) -> Predictor:
    return load_predictor(
        args.model,
        engine=args.engine,
        device=args.device,
        backbone_folder=args.backbone_folder,
        stream=custom_stream(args.stream),
    )
