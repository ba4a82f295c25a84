"""Pairs the images of a batch with their prompts."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any


def batch_columns(images: Any, prompts: Mapping[str, Iterable[Any] | None]) -> list[list[Any]]:
    """Return the images and then each kind of prompt, as lists of one length. A lone image is repeated."""
    given = {name: list(entries) for name, entries in prompts.items() if entries is not None}
    count = next(map(len, given.values()), None)
    sources = [images] if _is_one_image(images, count) else list(images)
    if len(sources) == 1 and count is not None:
        sources *= count
    for name, entries in given.items():
        if len(entries) != len(sources):
            raise ValueError(
                f"{name} must have one entry for each of the {len(sources)} images, got {len(entries)}"
            )
    return [sources, *(given.get(name, [None] * len(sources)) for name in prompts)]


def _is_one_image(images: Any, prompts: int | None) -> bool:
    is_file = isinstance(images, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(
        images, "read"
    )
    pillow = sys.modules.get("PIL.Image")
    if is_file or (pillow and isinstance(images, pillow.Image)):
        return True
    shape: tuple[int, ...] = getattr(images, "shape", ())
    if len(shape) != 3:
        return len(shape) == 2
    if shape[2] <= 4:
        return True
    # What is left is a stack of grey images, or one image with its channels first.
    if shape[0] > 4 or prompts is None:
        return False
    torch = sys.modules.get("torch")
    return prompts != shape[0] or bool(torch and isinstance(images, torch.Tensor))
