"""One image, edited prompt by prompt."""

import numpy as np
from numpy.typing import ArrayLike

from pgmcore import _core
from pgmcore.config import Config
from pgmcore.engine import Engine
from pgmcore.inputs.prompts import Box, BoxLike, ImageLike, Stroke, checked_box, checked_stroke, load_pixels
from pgmcore.models import Model
from pgmcore.result import Result


class Session:
    """Keeps a copy of an image, and the superpixel graph for as long as the box stands.

    The result depends only on the prompts in force, so replaying them gives the same mask. With no prompt
    it is the photo's main object. `image`, `model`, `config`, `threads` and `device` are as for `infer`.
    """

    def __init__(
        self,
        image: ImageLike,
        *,
        model: str | Model = "fast",
        config: Config | None = None,
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        self._engine = Engine(config, threads, device, model)
        pixels, self._white = load_pixels(image)
        self._pixels = pixels.copy()
        self._done: list[Box | Stroke | None] = []
        self._undone: list[Box | Stroke | None] = []
        self._cache: _core.Cache | None = None
        self._result: Result | None = None
        self._repaint()

    def set_box(self, box: BoxLike | None) -> None:
        """Replace the box; None removes it. Strokes stay."""
        self._do(None if box is None else checked_box(box, self._pixels.shape))
        self._undone.clear()

    def add_stroke(self, points: ArrayLike, foreground: bool = True, radius: float = 3) -> None:
        """Mark the pixels within `radius` of a line through `points`, (x, y) each; one point is a click.

        Radius 0 draws a line one pixel wide. Where strokes overlap, the later wins.
        """
        self._do(checked_stroke(points, foreground, radius))
        self._undone.clear()

    def undo(self) -> bool:
        """Take back the last box or stroke. Return whether there was one."""
        if not self._done:
            return False
        self._undone.append(self._done.pop())
        self._result = None
        if isinstance(self._undone[-1], Stroke):
            self._repaint()
        return True

    def redo(self) -> bool:
        """Put back what `undo` last took. Return whether there was any."""
        if not self._undone:
            return False
        self._do(self._undone.pop())
        return True

    @property
    def result(self) -> Result:
        """For the prompts in force; worked out when first read."""
        if self._result is None:
            box = next((edit for edit in reversed(self._done) if not isinstance(edit, Stroke)), None)
            marks = None if self._marked_area is None else self._marks
            request = _core.Request(
                self._pixels, self._white, box, marks, self._marked_area, cache=self._cache
            )
            cut = self._engine.run([request])[0]
            self._result, self._cache = cut.result, cut.cache
        return self._result

    def _do(self, edit: Box | Stroke | None) -> None:
        self._done.append(edit)
        self._result = None
        if isinstance(edit, Stroke):
            self._paint(edit)

    def _paint(self, stroke: Stroke) -> None:
        x0, y0, x1, y1 = area = _core.paint_stroke(self._marks, *stroke)
        if x1 > x0:
            left, top, right, bottom = self._marked_area or area
            self._marked_area: Box | None = (min(x0, left), min(y0, top), max(x1, right), max(y1, bottom))

    def _repaint(self) -> None:
        self._marks = np.zeros(self._pixels.shape[:2], np.int8)
        self._marked_area = None
        for edit in self._done:
            if isinstance(edit, Stroke):
                self._paint(edit)
