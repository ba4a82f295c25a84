"""Prompts in order: what each does to the mask before it, and how that is worked out."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from pgmcore import _core
from pgmcore.engine import Engine
from pgmcore.inputs.levels import Levels
from pgmcore.inputs.prompts import Box, Stroke, bounding_box
from pgmcore.result import Result

# Results of earlier steps are kept for undo up to about this many pixels in all. Older ones are replayed.
_KEPT_PIXELS = 50_000_000
# The matte reads this far beyond the edge.
_MASK_MARGIN = 20


class _PackedMask(NamedTuple):
    bits: NDArray[np.uint8]
    window: Box

    def logits(self) -> NDArray[np.int8]:
        """Confident but not certain, so that the edge still gets a matte."""
        inside = np.unpackbits(self.bits, axis=1, count=self.window[2] - self.window[0]).view(np.int8)
        return np.multiply(2 * inside - 1, _core.CERTAIN - 1, dtype=np.int8)


@dataclass(frozen=True, eq=False)
class Step:
    """The prompts in force after one edit. Its mask is `mask`, or amends another's, or is cut afresh."""

    box: Box | None = None
    strokes: tuple[Stroke, ...] = ()
    has_object: bool = False  # whether the prompts say which object is meant
    mask: _PackedMask | None = None
    amends: "Step | None" = None  # with the last stroke


class _Shown(NamedTuple):
    result: Result
    frame_box: Box | None


def _joined(first: Box | None, second: Box) -> Box:
    x0, y0, x1, y1 = zip(first or second, second, strict=True)
    return min(x0), min(y0), max(x1), max(y1)


def _within(array: NDArray[Any], box: Box) -> NDArray[Any]:
    return array[box[1] : box[3], box[0] : box[2]]


def stroke_pixels(stroke: Stroke, within: Box) -> tuple[NDArray[np.int8], Box] | None:
    """Return the stroke's marks and their place, or None if it marks no pixel there."""
    low = np.maximum(stroke.points.min(0) - stroke.radius - 1, within[:2]).astype(int)
    high = np.minimum(stroke.points.max(0) + stroke.radius + 2, within[2:]).astype(int)
    if (high <= low).any():
        return None
    marks = np.zeros((high - low)[::-1], np.int8)
    _core.paint_stroke(marks, stroke.points - low, stroke.radius, stroke.foreground)
    if (tight := bounding_box(marks)) is None:
        return None
    left, top = low.tolist()
    return _within(marks, tight), (left + tight[0], top + tight[1], left + tight[2], top + tight[3])


class Editor:
    """Makes the steps of one image, and works out their results. `marks` and `prior` hold for every step."""

    def __init__(
        self,
        engine: Engine,
        image: tuple[NDArray[Any], Levels],
        marks: NDArray[np.int8] | None = None,
        prior: NDArray[np.float32] | None = None,
    ) -> None:
        self._engine = engine
        self._pixels = image[0]
        self._levels_around = lru_cache(1)(partial(image[1].around, image[0]))
        self._levels: Levels | None = None
        self._given_marks = marks
        self._prior = prior
        self.shape = image[0].shape[:2]
        self._bounds = (0, 0, self.shape[1], self.shape[0])
        self._cache: _core.Cache | None = None
        self._kept: WeakKeyDictionary[Step, _Shown] = WeakKeyDictionary()
        self._clear_marks()

    def after_box(self, step: Step, box: Box | None) -> Step:
        strokes = tuple(stroke for stroke in step.strokes if stroke_pixels(stroke, box or self._bounds))
        return Step(box, strokes, box is not None or any(stroke.foreground for stroke in strokes))

    def after_stroke(self, step: Step, stroke: Stroke, on_show: bool) -> Step:
        """`on_show` says that the user has seen the step's mask, even if no prompt chose its object."""
        if not stroke_pixels(stroke, self._bounds):
            return step
        if step.has_object or on_show:
            return Step(step.box, (*step.strokes, stroke), True, amends=step)
        return Step(None, (*step.strokes, stroke), stroke.foreground)

    def after_mask(self, step: Step, mask: NDArray[np.bool_]) -> Step:
        """The box and the strokes stay where they agree with the mask."""

        def agrees(stroke: Stroke) -> bool:
            pixels = stroke_pixels(stroke, self._bounds)
            return pixels is None or bool(
                (_within(mask, pixels[1])[pixels[0] != 0] == stroke.foreground).all()
            )

        bounds = bounding_box(mask)
        box = step.box if bounds is None or _joined(step.box, bounds) == step.box else None
        grown = np.add(bounds or (0, 0, 1, 1), _MASK_MARGIN * np.array([-1, -1, 1, 1]))
        x0, y0, x1, y1 = grown.clip(0, self._bounds[2:] * 2).tolist()
        packed = _PackedMask(np.packbits(mask[y0:y1, x0:x1], axis=1), (x0, y0, x1, y1))
        return Step(box, tuple(filter(agrees, step.strokes)), True, packed)

    def result(self, step: Step) -> Result:
        """Return a result whose arrays are the caller's own."""
        pending = [step]
        while pending[-1] not in self._kept and pending[-1].amends:
            pending.append(pending[-1].amends)
        shown = None
        for each in reversed(pending):
            shown = self._kept.pop(each, None) or self._cut(each, shown)
            self._keep(each, shown)
        return replace(self._kept[step].result, _made={})

    def _keep(self, step: Step, shown: _Shown) -> None:
        self._kept[step] = shown
        pixels = sum(kept.result._logits.size for kept in self._kept.values())
        while pixels > _KEPT_PIXELS and len(self._kept) > 2:
            pixels -= self._kept.pop(next(iter(self._kept))).result._logits.size

    def _cut(self, step: Step, before: _Shown | None) -> _Shown:
        amendment = None
        if step.mask:
            amendment = _core.Amendment(step.mask.logits(), step.mask.window)
        elif before:
            stroke = step.strokes[-1]
            marks, place = stroke_pixels(stroke, self._bounds) or (None, None)
            shown = before.result
            amendment = _core.Amendment(
                shown._logits, shown.window, before.frame_box, marks, place, stroke.foreground
            )
        self._paint(step.strokes)
        if (levels := self._levels_around(step.box)) != self._levels:
            self._levels = levels
            self._cache = None
        request = _core.Request(
            self._pixels,
            levels,
            step.box,
            self._marks if self._marked_area else None,
            self._marked_area,
            None if amendment else self._prior,
            cache=self._cache,
            amendment=amendment,
        )
        cut = self._engine.run([request])[0]
        self._cache = cut.cache
        return _Shown(cut.result, cut.frame_box)

    def _clear_marks(self) -> None:
        given = self._given_marks
        self._marks = np.zeros(self.shape, np.int8) if given is None else given.copy()
        self._marked_area: Box | None = None if given is None else self._bounds
        self._painted: list[Stroke] = []

    def _paint(self, strokes: tuple[Stroke, ...]) -> None:
        """Bring the marks up to these strokes; mostly that takes the last one only."""
        if list(map(id, strokes[: len(self._painted)])) != list(map(id, self._painted)):
            self._clear_marks()
        for stroke in strokes[len(self._painted) :]:
            area = _core.paint_stroke(self._marks, *stroke)
            self._painted.append(stroke)
            if area[2] > area[0]:
                self._marked_area = _joined(self._marked_area, area)
