"""One image, edited prompt by prompt."""

import os

from numpy.typing import ArrayLike

from pgmcore.config import Config
from pgmcore.editing import Editor, Step
from pgmcore.engine import Engine
from pgmcore.inputs.origin import origin_of
from pgmcore.inputs.prompts import (
    BoxLike,
    ImageLike,
    ValueRange,
    checked_box,
    checked_mask,
    checked_stroke,
    load_pixels,
)
from pgmcore.models import Model
from pgmcore.result import Result


class Session:
    """Keeps a copy of an image, and a mask that each stroke amends.

    The same prompts in the same order give the same mask. With no prompt it is the photo's main object.
    `image`, `value_range`, `model`, `config`, `threads` and `device` are as for `infer`.
    """

    def __init__(
        self,
        image: ImageLike,
        *,
        value_range: ValueRange = None,
        model: str | Model = "fast",
        config: Config | None = None,
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        engine = Engine(config, threads, device, model)
        pixels, levels = load_pixels(image, value_range)
        pixels = pixels.copy()
        self._editor = Editor(engine, (pixels, levels))
        is_path = isinstance(image, str | os.PathLike)
        self._origin = origin_of(image if is_path else pixels, pixels, value_range)
        self._steps = [Step()]
        self._undone: list[Step] = []
        self._result: Result | None = None

    def set_box(self, box: BoxLike | None) -> None:
        """Cut afresh within this box, or with None without one. Strokes wholly outside it are dropped."""
        checked = None if box is None else checked_box(box, self._editor.shape)
        self._do(self._editor.after_box(self._steps[-1], checked))

    def set_mask(self, mask: ArrayLike) -> None:
        """Start from this (H, W) boolean mask. It stays exact outside what later strokes amend.

        The box and earlier strokes stay if they agree with the mask, and are dropped otherwise.
        """
        self._do(self._editor.after_mask(self._steps[-1], checked_mask("mask", mask, self._editor.shape)))

    def add_stroke(self, points: ArrayLike, foreground: bool = True, radius: float = 3) -> None:
        """Mark the pixels within `radius` of a line through `points`, (x, y) each; one point is a click.

        The stroke amends the mask: a foreground stroke only adds, a background stroke only removes, and only
        the region that it touches changes. Without a box or a mask, the first foreground stroke picks the
        object instead, unless `result` was read just before it: a mask that has been seen is amended.

        Radius 0 draws a line one pixel wide. Where strokes overlap, the later wins.
        """
        stroke = checked_stroke(points, foreground, radius)
        self._do(self._editor.after_stroke(self._steps[-1], stroke, on_show=self._result is not None))

    def undo(self) -> bool:
        """Take back the last box, mask or stroke. Return whether there was one."""
        if len(self._steps) == 1:
            return False
        self._undone.append(self._steps.pop())
        self._result = None
        return True

    def redo(self) -> bool:
        """Put back what `undo` last took. Return whether there was any."""
        if not self._undone:
            return False
        self._steps.append(self._undone.pop())
        self._result = None
        return True

    @property
    def result(self) -> Result:
        """For the prompts so far; worked out when first read."""
        if self._result is None:
            self._result = self._editor.result(self._steps[-1])._coming_from(self._origin)
        return self._result

    def _do(self, step: Step) -> None:
        self._steps.append(step)
        self._undone.clear()
        self._result = None
