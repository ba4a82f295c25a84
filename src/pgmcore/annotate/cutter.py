"""Masks for the subjects of one photo, from one `Session`."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from pgmcore import Result, Session
from pgmcore.annotate.prompts import Stroke, Subject
from pgmcore.files.images import Photo
from pgmcore.formats.dataset import Corners
from pgmcore.formats.outlines import trace_outlines
from pgmcore.inputs.pixels import to_rgb8

# During a drag, objects larger than this are cut from a copy of the photo of about this many pixels.
_PREVIEW_PIXELS = 1_300_000


def eight_bit_image(photo: Photo) -> Image.Image:
    image = Image.fromarray(to_rgb8(photo.pixels))
    if photo.pixels.shape[2] in (2, 4):
        image.putalpha(Image.fromarray(to_rgb8(photo.pixels[..., -1])[..., 0]))
    return image


class Cutter:
    def __init__(self, photo: Photo) -> None:
        self.photo = photo
        self._session = Session(photo.pixels)
        self._reduction = max(1, round(math.sqrt(math.prod(photo.size) / _PREVIEW_PIXELS)))
        self._applied: list[Corners | Stroke] = []
        self._shapes: dict[tuple[Corners | Stroke, ...], dict[str, Any]] = {}

    def result(self, subject: Subject) -> Result:
        """Undo only the prompts that differ, so that the session keeps what it prepared for the box."""
        prompts = subject.prompts
        if not prompts:
            raise ValueError(f"{subject.name} has no box or stroke yet")
        while tuple(self._applied) != prompts[: len(self._applied)]:
            self._session.undo()
            self._applied.pop()
        for prompt in prompts[len(self._applied) :]:
            if isinstance(prompt, Stroke):
                self._session.add_stroke(prompt.points, foreground=prompt.foreground, radius=prompt.radius)
            else:
                self._session.set_box(prompt)
            self._applied.append(prompt)
        return self._session.result

    def shape(self, subject: Subject, step: int = 1, scale: int = 1) -> dict[str, Any]:
        """Return the mask as outlines, taken from every `step`-th row and column and enlarged by `scale`."""
        if not subject.prompts:
            return {"outlines": []}
        try:
            result = self.result(subject)
        except ValueError as error:
            return {"outlines": [], "note": str(error)}
        outlines = trace_outlines(result.window_mask[step // 2 :: step, step // 2 :: step])
        return {
            "outlines": [((each * step + result.window[:2]) * scale).ravel().tolist() for each in outlines],
            "score": float(result.score),
            "flags": sorted(result.flags),
        }

    def preview(self, subject: Subject, step: int) -> dict[str, Any]:
        """Return a quick shape, for a screen whose pixels are `step` of the photo's apart."""
        x0, y0, x1, y1 = subject.box or (0, 0, *self.photo.size)
        if (x1 - x0) * (y1 - y0) < _PREVIEW_PIXELS or not 1 < self._reduction <= 2 * step:
            return self.shape(subject, step)
        return self._reduced.shape(_shrunk(subject, self._reduction), scale=self._reduction)

    @cached_property
    def _reduced(self) -> "Cutter":
        return Cutter(Photo(np.asarray(eight_bit_image(self.photo).reduce(self._reduction))))

    def shapes(self, subjects: list[Subject]) -> list[dict[str, Any]]:
        """Return every subject's shape, computing only those that changed since the last call."""
        known = self._shapes
        self._shapes = {
            subject.prompts: known.get(subject.prompts) or self.shape(subject) for subject in subjects
        }
        return [self._shapes[subject.prompts] for subject in subjects]


def _shrunk(subject: Subject, factor: int) -> Subject:
    x0, y0, x1, y1 = (value / factor for value in subject.box or (0, 0, 0, 0))
    strokes = tuple(
        Stroke(
            tuple((x // factor, y // factor) for x, y in each.points), each.foreground, each.radius / factor
        )
        for each in subject.strokes
    )
    return Subject(subject.name, (x0, y0, x1, y1) if subject.box else None, strokes)
