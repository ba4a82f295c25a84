"""Arguments that several commands share."""

import argparse
from typing import Any

from pgmcore import models
from pgmcore.inputs.levels import checked_range

# The exit status when the output was written, but some items failed.
SOME_FAILED = 3


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", choices=models.NAMES, default="fast", help="default: fast")


def add_value_range(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--value-range",
        nargs=2,
        type=float,
        action=_ValueRange,
        metavar=("LOW", "HIGH"),
        help="the pixel values of black and white; default: found around each box, unless the photo is 8-bit",
    )


class _ValueRange(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: Any, values: Any, *_: object, **__: object
    ) -> None:
        try:
            setattr(namespace, self.dest, list(checked_range(values)))
        except ValueError as error:
            raise argparse.ArgumentError(self, str(error)) from None


def checked_workers(workers: int | None) -> int | None:
    if workers is not None and workers < 1:
        raise ValueError(f"--workers must be at least 1, got {workers}")
    return workers
