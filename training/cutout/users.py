"""Simulated users at work on the whole pipeline, from whom the later stages learn."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from torch import nn

from pgmcore import Result, _core
from pgmcore.editing import Editor, Step
from pgmcore.engine import Cut, Engine
from pgmcore.inputs.prompts import load_pixels
from pgmcore.models import from_weights

from .export import export
from .photos import Corpus, Photo
from .prompts import click, correcting_stroke, rough_prior, scribbles
from .sets import Array
from .variations import DRAWN_BOXES, choose, random_case

# How the work on a photo starts. An overview is the first look of a prompt without a box, on its own.
PROMPTS = {"box": 0.5, "click": 0.14, "none": 0.08, "scribbles": 0.09, "prior": 0.06, "overview": 0.13}


class Core(Engine):
    """The engine with a predictor and the other networks as they stand. It keeps the taps of its last cut."""

    def __init__(self, predictor: dict[str, Array], networks: dict[str, nn.Module]) -> None:
        super().__init__(None, 1, "cpu", from_weights(predictor | export(networks)))
        self.taps: dict[str, Any] = {}

    def run(
        self, requests: Sequence[_core.Request], threads: int | None = None, *, taps: bool = True
    ) -> list[Cut]:
        cuts = super().run(requests, threads, taps=taps)
        self.taps = cuts[-1].taps
        return cuts


class Turn(NamedTuple):
    """One prompt, and what the pipeline made of it."""

    prompt: str
    photo: Photo
    result: Result
    taps: dict[str, Any]


def _work_on(core: Core, corpus: Corpus, prompt: str, rng: Generator, only: str) -> Iterator[Turn]:
    looks_once = prompt == "overview"
    marked = choose({"click": 2, "none": 1, "scribbles": 1}, rng) if looks_once else prompt
    boxed = prompt == "box" or (prompt == "prior" and rng.random() < 0.3)
    kind = choose({**DRAWN_BOXES, "whole": 0.02}, rng) if boxed else "whole"
    salient = marked == "none" or (boxed and kind == "whole")
    photo, box = random_case(corpus, kind, rng, salient=salient, only=only)
    mask = photo.mask
    marks = None
    if marked in ("click", "scribbles"):
        marks = click(mask, np.zeros(mask.shape, bool), rng) if marked == "click" else scribbles(mask, rng)
    if looks_once:
        result = core.run([_core.Request(photo.image, 255, None, marks, frame_box=box)])[0].result
        yield Turn(prompt, photo, result, core.taps)
        return

    editor = Editor(
        core, load_pixels(photo.image), marks, rough_prior(mask, rng) if prompt == "prior" else None
    )
    step = Step(box if boxed else None, has_object=True)
    for _ in range(5):
        result = editor.result(step)
        if core.taps:
            yield Turn("correction" if step.amends else prompt, photo, result, core.taps)
        wrong_share = np.count_nonzero(result.mask != (mask > 127)) / np.count_nonzero(mask > 127)
        if wrong_share == 0 or rng.random() > (0.6 if wrong_share > 0.1 else 0.15):
            return
        step = editor.after_stroke(step, correcting_stroke(mask, result.mask, rng), on_show=True)


def turns(core: Core, corpus: Corpus, rng: Generator, prompt: str = "", only: str = "") -> Iterator[Turn]:
    """An endless run of turns, on photos of one set if `only` names it."""
    while True:
        yield from _work_on(core, corpus, prompt or choose(PROMPTS, rng), rng, only)
