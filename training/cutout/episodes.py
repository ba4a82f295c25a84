"""A simulated user at work on one view: a first prompt, then corrections of the network's own errors."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from pgmcore.inputs.prompts import Box

from .prompts import click, corrections, rough_prior, scribbles
from .sets import Array
from .variations import DRAWN_BOXES, choose


@dataclass
class View:
    """A frame as the predictor gets it. The masks have half the grid's side."""

    box: Box
    window: Box
    colours: Array
    cover: Array  # of the frame's box
    masks: Array
    kind: str  # of that box
    salient: bool
    traced: bool
    part: bool
    encoding: Any = None  # what a frozen backbone made of the colours
    regions: list[Array] = field(default_factory=list)  # parts and scenery, with rough outlines


def first_prompts(view: View) -> dict[str, float]:
    """How often each kind of prompt opens the work on such a view."""
    drawn, whole = view.kind in DRAWN_BOXES, view.kind == "whole"
    # The engine's own frames leave room around the object, as roomy drawn boxes do.
    unboxed = 1 if not drawn else 0.25 * (view.kind in ("padded", "loose", "sloppy"))
    return {
        "box": 1 if drawn else 0.08 * (whole and view.salient),
        "none": unboxed * view.salient * (view.kind != "partial") * (0.6 if whole else 0.35),
        "click": unboxed * (not view.part) * 0.8,
        "scribbles": 0.01 + unboxed * 0.12,
        "prior": 0.015 + unboxed * (0.01 if whole else 0.08),
        "edit": view.masks[..., 1:].any() * (0.12 if drawn else 0.5),
        "reshape": bool(view.regions) * (0.25 if drawn else 0.9),
    }


@dataclass
class Episode:
    """The prompt as it stands, and the mask that the user wants."""

    view: View
    truth: Array
    boxed: bool = False
    prior: Array | None = None
    traced: bool = field(init=False)  # the truth's outline is right to the pixel
    marks: Array = field(init=False)
    pointed_at: Array = field(init=False)  # the error that the last correction lies in

    def __post_init__(self) -> None:
        self.traced = self.view.traced
        self.marks = np.zeros(self.truth.shape, np.int8)
        self.pointed_at = np.zeros(self.truth.shape, bool)

    @classmethod
    def start(cls, view: View, rng: Generator, prompt: str | None = None) -> "Episode":
        prompt = prompt or choose(first_prompts(view), rng)
        target, *others = cv2.split(view.masks)
        others = [other for other in others if np.count_nonzero(other > 127) > 20]
        episode = cls(view, target, prompt == "box")
        if prompt in ("prior", "edit", "reshape") or (prompt == "scribbles" and rng.random() < 0.3):
            episode.boxed = view.kind in DRAWN_BOXES and rng.random() < 0.6
        if prompt == "edit" and others:
            episode._ask_for_edit(others[rng.integers(len(others))], rng)
        elif prompt == "reshape":
            episode.traced = False
            episode._ask_for_edit(view.regions[rng.integers(len(view.regions))], rng)
        elif prompt == "prior":
            rough = rough_prior(target, rng)
            episode.prior = cv2.resize(rough, target.shape)
        elif prompt == "scribbles":
            episode.marks = scribbles(target, rng)
        elif prompt in ("click", "edit"):
            # The click must decide which object is meant, and not the frame.
            others = [other for other in others if cv2.min(other, target).sum() < 0.1 * other.sum()]
            if others and not view.part and rng.random() < (0.5 if view.kind == "whole" else 0.3):
                episode.truth, episode.boxed = others[rng.integers(len(others))], False
            episode.marks = click(episode.truth, np.zeros(target.shape, bool), rng)
        return episode

    def _ask_for_edit(self, other: Array, rng: Generator) -> None:
        """The mask on show has a neighbour or a part too many, or too few."""
        if self.boxed:
            other = other * (self.view.cover[::2, ::2] > 0)
        elif rng.random() < 0.35:
            self.truth, other = other, cv2.subtract(self.truth, other)
        less, more = cv2.subtract(self.truth, other), cv2.max(self.truth, other)
        shown, self.truth = (more, less) if rng.random() < 0.6 and less.any() else (less, more)
        if not self.boxed and rng.random() < 0.8:
            self.marks = click(cv2.min(shown, self.truth), np.zeros(shown.shape, bool), rng)
        self.correct(shown > 127, rng)

    def correct(self, shown: Array, rng: Generator) -> None:
        if self.boxed:
            shown = shown & (self.view.cover[::2, ::2] > 0)
        # As in a Session, the mask on show obeys every mark.
        shown = np.where(self.marks, self.marks > 0, shown)
        self.prior = shown.astype(np.float32)
        if rng.random() < 0.2:
            # Earlier clicks of a long edit, which the mask has since come to agree with.
            agreed = shown == (self.truth > 127)
            near_edge = cv2.morphologyEx(self.truth, cv2.MORPH_GRADIENT, np.ones((11, 11), np.uint8)) > 127
            spots = np.flatnonzero(agreed & near_edge)
            spots = rng.choice(spots, min(len(spots), int(rng.integers(1, 10))))
            self.marks.flat[spots] = 2 * shown.flat[spots] - 1
        added = (click if rng.random() < 0.88 else corrections)(self.truth, shown, rng)
        self.marks = np.where(added, added, self.marks)
        # Opened, so that slivers along the outline do not join all errors into one.
        errors = cv2.morphologyEx(
            (shown != (self.truth > 127)).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))
        )
        regions = cv2.connectedComponents(errors, connectivity=4)[1]
        self.pointed_at = np.isin(regions, regions[added != 0]) & (errors > 0)
        # Or the network would learn to copy the previous mask, and to heed the clicks only nearby.
        if rng.random() < 0.25:
            self.prior = None

    def planes(self) -> Array:
        """The prompt planes of the core: box cover, foreground marks, background marks and prior."""
        planes = np.zeros((*self.view.cover.shape, 4), np.float32)
        if self.boxed:
            planes[..., 0] = self.view.cover
        planes[::2, ::2, 1], planes[::2, ::2, 2] = self.marks > 0, self.marks < 0
        if self.prior is not None:
            planes[..., 3] = cv2.resize(2 * self.prior - 1, planes.shape[:2])
        return planes
