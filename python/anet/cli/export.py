"""`anet export`: a model as one ONNX file."""

import argparse
from pathlib import Path

import anet
from anet.cli import options
from anet.extras import require_torch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.onnx")
    parser.add_argument("--int8", action="store_true", help="quantise the default stream's backbone")
    options.add_model(parser)


def run(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() != ".onnx":
        raise ValueError(f"the output's name must end in .onnx, got {args.output}")
    require_torch()
    from anet.serving.export import export  # Only now, so that --help does without PyTorch.

    stream = options.custom_stream(args.stream)
    model = anet.load(args.model, backbone_folder=args.backbone_folder, stream=stream)
    difference = export(model, args.output, int8=args.int8)
    print(f"Wrote {args.output}; in ONNX Runtime it differs from PyTorch by {difference:.2g} on average.")
    return 0
