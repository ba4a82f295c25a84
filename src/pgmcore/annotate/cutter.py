"""Masks for the objects of one photo, from one `Session`."""

import math
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from PIL import Image

from pgmcore import Result, Session
from pgmcore.annotate.enlarging import enlarged_mask
from pgmcore.annotate.subjects import Cut, SavedStroke
from pgmcore.files.images import Photo
from pgmcore.formats.dataset import Corners
from pgmcore.formats.masks import MaskWindow
from pgmcore.formats.outlines import trace_outlines
from pgmcore.inputs.pixels import to_rgb8

# What a `Session` is told, in order: a box, a stroke, or a mask to go on from.
Prompt = Corners | SavedStroke | Cut
Prompts = tuple[Prompt, ...]

# Unless the view is zoomed in, larger objects are cut from a copy of the photo of about this many pixels.
_QUICK_PIXELS = 1_300_000


def eight_bit_image(photo: Photo) -> Image.Image:
    image = Image.fromarray(to_rgb8(photo.pixels))
    if photo.pixels.shape[2] in (2, 4):
        image.putalpha(Image.fromarray(to_rgb8(photo.pixels[..., -1])[..., 0]))
    return image


def outlines_of(window: MaskWindow, step: int = 1, scale: int = 1) -> list[list[int]]:
    """Return a mask's outlines, taken from every `step`-th row and column and enlarged by `scale`."""
    outlines = trace_outlines(window.pixels[step // 2 :: step, step // 2 :: step])
    return [((each * step + (window.left, window.top)) * scale).ravel().tolist() for each in outlines]


class Cutter:
    """`step` is how many of the photo's pixels one pixel of the screen spans."""

    def __init__(self, photo: Photo, model: str) -> None:
        self.photo = photo
        self._model = model
        self._reduction = max(1, round(math.sqrt(math.prod(photo.size) / _QUICK_PIXELS)))
        self._applied: list[Prompt] = []

    def preview(self, prompts: Prompts, step: int) -> dict[str, Any]:
        """Return the outlines of the mask that `cut` gives for the same arguments, as the screen shows it."""
        if self._is_quick(prompts, step):
            result, step, scale = self._quick_result(prompts), 1, self._reduction
        else:
            result, scale = self.result(prompts), 1
        return {"outlines": outlines_of(_window(result), step, scale)}

    def cut(self, prompts: Prompts, step: int = 1) -> Cut:
        if not self._is_quick(prompts, step):
            result = self.result(prompts)
            return Cut.of(_window(result), self.photo.size, result.score, result.flags)
        # A cut at full size could take other regions than the preview showed, so it settles only the edge.
        result = self._quick_result(prompts)
        start = next((prompt for prompt in prompts if isinstance(prompt, Cut)), None)
        before = None
        if start:
            before = start.window().full(start.size), _reduced_mask(start, self._reduction).pixels
        strokes = [prompt for prompt in prompts if isinstance(prompt, SavedStroke)]
        mask = enlarged_mask(self.photo.pixels, result.mask, self._reduction, strokes, before)
        return Cut.of(MaskWindow(mask, 0, 0), self.photo.size, result.score, result.flags)

    def result(self, prompts: Prompts) -> Result:
        """Undo only the prompts that differ, so that the session keeps what it has prepared."""
        session = self._session
        while tuple(self._applied) != prompts[: len(self._applied)]:
            session.undo()
            self._applied.pop()
        for prompt in prompts[len(self._applied) :]:
            if isinstance(prompt, SavedStroke):
                session.add_stroke(prompt.points, foreground=prompt.foreground, radius=prompt.radius)
            elif isinstance(prompt, Cut):
                session.set_mask(prompt.window().full(self.photo.size))
            else:
                session.set_box(prompt)
            self._applied.append(prompt)
        return session.result

    @cached_property
    def _session(self) -> Session:
        return Session(self.photo.pixels, model=self._model)

    def _is_quick(self, prompts: Prompts, step: int) -> bool:
        places = (prompt.bounds if isinstance(prompt, Cut) else prompt for prompt in prompts)
        areas = [(box[2] - box[0]) * (box[3] - box[1]) for box in places if isinstance(box, tuple)]
        return 1 < self._reduction <= 2 * step and max(areas, default=math.inf) >= _QUICK_PIXELS

    def _quick_result(self, prompts: Prompts) -> Result:
        return self._reduced.result(tuple(_reduced_prompt(prompt, self._reduction) for prompt in prompts))

    @cached_property
    def _reduced(self) -> "Cutter":
        return Cutter(Photo(np.asarray(eight_bit_image(self.photo).reduce(self._reduction))), self._model)


def _window(result: Result) -> MaskWindow:
    return MaskWindow(result.window_mask, *result.window[:2])


# A drag asks for the same earlier prompts with every move.
@lru_cache(maxsize=256)
def _reduced_prompt(prompt: Prompt, factor: int) -> Prompt:
    if isinstance(prompt, SavedStroke):
        points = tuple((x // factor, y // factor) for x, y in prompt.points)
        return replace(prompt, points=points, radius=prompt.radius / factor)
    if isinstance(prompt, Cut):
        window = _reduced_mask(prompt, factor)
        return Cut.of(window, (window.pixels.shape[1], window.pixels.shape[0]), None, ())
    x0, y0, x1, y1 = (value / factor for value in prompt)
    return x0, y0, x1, y1


def _reduced_mask(cut: Cut, factor: int) -> MaskWindow:
    columns, rows = ((np.arange(0, side, factor) + factor // 2).clip(max=side - 1) for side in cut.size)
    return MaskWindow(cut.window().full(cut.size)[rows][:, columns], 0, 0)
