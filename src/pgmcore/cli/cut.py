"""`pgmcore cut`: one photo to a cut-out, a mask or an overlay."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pgmcore import Config, _core, infer
from pgmcore.cli import options
from pgmcore.files.atomic import check_outputs
from pgmcore.files.images import read_image, read_mask
from pgmcore.files.pictures import picture_format, write_mask, write_overlay, write_picture
from pgmcore.inputs.prompts import checked_stroke


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", type=Path)
    prompt = parser.add_argument_group(
        "prompts", "In displayed pixels. With none, the main object is cut out."
    )
    prompt.add_argument(
        "--box",
        metavar="X0,Y0,X1,Y1",
        help="x1 and y1 are exclusive; write --box=-5,... for a negative corner",
    )
    for name in ("foreground", "background"):
        prompt.add_argument(
            f"--{name}",
            action="append",
            default=[],
            metavar="POINTS|FILE",
            help=f"a click X,Y, a stroke X,Y,X,Y,..., or a mask of strokes on the {name}; repeatable",
        )
    prompt.add_argument("--radius", type=float, default=3, help="of clicks and strokes (default: 3)")
    prompt.add_argument(
        "--prior", type=Path, metavar="FILE", help="a grey picture of probabilities, any size"
    )
    outputs = parser.add_argument_group("outputs", "At least one.")
    outputs.add_argument("-o", "--output", type=Path, metavar="OUT.png", help="the RGBA cut-out")
    outputs.add_argument("--mask", type=Path, metavar="FILE", help="white on the object")
    outputs.add_argument("--overlay", type=Path, metavar="FILE", help="the photo with the object tinted")
    options.add_model(parser)
    parser.add_argument("--paper", action="store_true", help="use the published method")


def _numbers(text: str) -> list[float] | None:
    try:
        return [float(word) for word in text.strip("()[] ").replace(",", " ").split()]
    except ValueError:
        return None


def _strokes(name: str, values: list[str], radius: float, shape: tuple[int, ...]) -> NDArray[np.bool_] | None:
    if not values:
        return None
    marks = np.zeros(shape, np.int8)
    for value in values:
        numbers = _numbers(value)
        if numbers is None:
            marked = read_mask(value)[0]
            if marked.shape != shape:
                raise ValueError(f"--{name} {value} has shape {marked.shape}, the photo {shape}")
            marks |= marked
        elif len(numbers) % 2:
            raise ValueError(f"--{name} must be pairs X,Y, got {value!r}")
        else:
            x0, _, x1, _ = _core.paint_stroke(
                marks, *checked_stroke(np.reshape(numbers, (-1, 2)), True, radius)
            )
            if x1 <= x0:
                raise ValueError(f"--{name} {value} lies outside the {shape[1]} x {shape[0]} photo")
    return marks.view(bool)


def _prior(path: Path) -> NDArray[Any]:
    """Unlike a photo's, a probability map's range is its type's: a dark one means that nothing is there."""
    values = read_image(path).pixels[..., 0]
    if values.dtype.kind == "f":
        return values
    white = np.iinfo(values.dtype).max
    if values.max() == 1:
        raise ValueError(f"--prior {path} holds only 0 and 1 out of {white}; save a mask as 0 and {white}")
    return np.asarray(values / np.float32(white))


def run(args: argparse.Namespace) -> int:
    outputs = [path for path in (args.output, args.mask, args.overlay) if path]
    if not outputs:
        raise ValueError("nothing to write: give -o, --mask or --overlay")
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise ValueError("-o, --mask and --overlay must name different files")
    strokes = [Path(value) for value in args.foreground + args.background if _numbers(value) is None]
    check_outputs(outputs, filter(None, [args.photo, args.prior, *strokes]))

    photo = read_image(args.photo, strided=True)
    for path in outputs:
        picture_format(path, photo.size, transparent=path == args.output, exact=path == args.mask)
    shape = photo.pixels.shape[:2]
    result = infer(
        photo.pixels,
        None if args.box is None else _numbers(args.box) or args.box,
        foreground=_strokes("foreground", args.foreground, args.radius, shape),
        background=_strokes("background", args.background, args.radius, shape),
        prior=args.prior and _prior(args.prior),
        model=args.model,
        config=Config.paper() if args.paper else None,
    )
    if args.output:
        write_picture(args.output, Image.fromarray(result.cutout()), photo.icc_profile)
    if args.mask:
        write_mask(args.mask, result.mask)
    if args.overlay:
        write_overlay(args.overlay, photo.pixels, result.mask, photo.icc_profile)
    print(f"wrote {', '.join(map(str, outputs))} (score {result.score:.2f})")
    if result.flags:
        print(f"pgmcore: poor evidence: {', '.join(sorted(result.flags))}", file=sys.stderr)
    return 0
