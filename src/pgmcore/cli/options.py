"""Arguments that several commands share."""

import argparse

from pgmcore import models

# The exit status when the output was written, but some items failed.
SOME_FAILED = 3


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", choices=models.NAMES, default="fast", help="default: fast")


def checked_workers(workers: int | None) -> int | None:
    if workers is not None and workers < 1:
        raise ValueError(f"--workers must be at least 1, got {workers}")
    return workers
