"""Masks for the subjects of one photo, from one `Session`."""

from typing import Any

from pgmcore import Result, Session
from pgmcore.annotate.prompts import Stroke, Subject
from pgmcore.files.images import Photo
from pgmcore.formats.dataset import Corners
from pgmcore.formats.polygons import trace_outlines


class Cutter:
    def __init__(self, photo: Photo) -> None:
        self.photo = photo
        self._session = Session(photo.pixels)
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

    def shape(self, subject: Subject, step: int = 1) -> dict[str, Any]:
        """Return the mask as outlines in the photo's pixels, from every `step`-th row and column."""
        if not subject.prompts:
            return {"outlines": []}
        try:
            result = self.result(subject)
        except ValueError as error:
            return {"outlines": [], "note": str(error)}
        outlines = trace_outlines(result.window_mask[step // 2 :: step, step // 2 :: step])
        return {
            "outlines": [(outline * step + result.window[:2]).ravel().tolist() for outline in outlines],
            "score": float(result.score),
            "flags": sorted(result.flags),
        }

    def shapes(self, subjects: list[Subject]) -> list[dict[str, Any]]:
        """Return every subject's shape, computing only those that changed since the last call."""
        known = self._shapes
        self._shapes = {
            subject.prompts: known.get(subject.prompts) or self.shape(subject) for subject in subjects
        }
        return [self._shapes[subject.prompts] for subject in subjects]
