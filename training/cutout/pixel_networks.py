"""Stage 3: the per-pixel networks of the edge and the matte."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from pgmcore import _core

from .composites import composite
from .fitting import adamw, fit, resume_finished
from .photos import Corpus, Photo
from .prompts import rough_prior
from .sets import Array
from .users import Core
from .variations import LEAST_PIXELS, box_around, random_case

PIXELS_PER_PHOTO = 1200
OPAQUE = 4  # the matte networks work on logits, from minus this to this
Rows = tuple[Array, Array, Array]  # features, the logit before, the truth


def enlarged(photo: Photo, scale: float) -> Photo:
    image = cv2.resize(photo.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    mask = cv2.resize(cv2.GaussianBlur(photo.mask, (0, 0), 0.7), image.shape[1::-1])
    return Photo.of_one(image, (mask > 127) * np.uint8(255))


def some_rows(
    name: str, colours: Array, logits: Array, detail: Array | None, truth: Array, rng: Generator
) -> Rows:
    positions, features = _core.band_features(list(colours), logits, detail, name)
    chosen = rng.permutation(len(positions))[:PIXELS_PER_PHOTO]
    before, wanted = logits.ravel()[positions[chosen]], truth.ravel()[positions[chosen]]
    return features[chosen], before / np.float32(_core.LOGIT_SCALE), wanted / np.float32(255)


def truth_at_level(mask: Array, level: int) -> Array:
    padded = np.pad(mask, [(0, -side % 2**level) for side in mask.shape], mode="edge")
    return cv2.resize(padded, None, fx=0.5**level, fy=0.5**level, interpolation=cv2.INTER_AREA)


def edge_rows(name: str, core: Core, corpus: Corpus, rng: Generator) -> Rows:
    """Pixels along the pipeline's own edge, at the smallest pyramid level or at a finer one."""
    fine = name == "fine_edge"
    while True:
        # Polygons are too rough to teach single pixels. They teach the coarse level where to keep still.
        photo = (
            composite(corpus, rng.uniform(0, 2), rng)
            if rng.random() < 0.08
            else random_case(corpus, "tight", rng, traced=fine or rng.random() < 0.6)[0]
        )
        if fine:
            photo = enlarged(photo, rng.choice([1.5, 2, 3]))
        if np.count_nonzero(photo.mask > 127) < LEAST_PIXELS:
            continue
        box = box_around(photo.mask, str(rng.choice(["tight", "padded", "loose"])), rng)
        prior = rough_prior(photo.mask, rng) if rng.random() < 0.15 else None
        taps = core.run([_core.Request(photo.image, 255, box, prior=prior)])[0].taps
        if len(taps["levels"]) > fine:
            break
    smallest = len(taps["levels"]) - 1
    climbed = int(rng.integers(1, smallest + 1)) if fine else 0
    level = smallest - climbed
    x0, y0, x1, y1 = taps["window"]
    truth = truth_at_level(photo.mask[y0:y1, x0:x1], level)
    detail = None if fine else taps["detail"]
    return some_rows(name, taps["levels"][level], taps["level_logits"][climbed], detail, truth, rng)


def matte_rows(name: str, core: Core, corpus: Corpus, rng: Generator) -> Rows:
    """Pixels along a composite's edge, given a mask that misses it by up to a pixel or two."""
    softness = rng.choice([0, 1, 1, 1]) * rng.uniform(0.3, 4.5)
    photo = composite(corpus, softness, rng)
    wobble = cv2.resize(rng.standard_normal((24, 24), np.float32), photo.mask.shape[::-1])
    seen = cv2.GaussianBlur(photo.mask, (0, 0), 1.0) > 127 + (rng.uniform(0, 45) * wobble).clip(-110, 110)
    colours, cover = (
        photo.image.transpose(2, 0, 1),
        ((2 * seen - 1) * OPAQUE * _core.LOGIT_SCALE).astype(np.int8),
    )
    if name == "second_matte":
        cover = _core.first_matte_pass(list(colours), cover, core.model.core)
    return some_rows(name, colours, cover, None, photo.mask, rng)


def edge_loss(output: Tensor, before: Tensor, truth: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(before + output, truth)


def alpha_of(logits: Tensor) -> Tensor:
    return 0.5 + logits / (2 * OPAQUE)


def matte_loss(output: Tensor, before: Tensor, truth: Tensor) -> Tensor:
    # The core clips alpha to 0..1, so overshooting a pure pixel is free.
    alpha = alpha_of(before + output)
    excused = ((truth == 1) & (alpha > 1)) | ((truth == 0) & (alpha < 0))
    return F.smooth_l1_loss(torch.where(excused, truth, alpha), truth, beta=0.03)


def train(
    name: str, core: Core, network: nn.Module, corpora: tuple[Corpus, Corpus], steps: int, checkpoint: Path
) -> None:
    """Fit one of "coarse_edge", "fine_edge", "first_matte" and "second_matte", in that order."""
    if resume_finished(network, steps, checkpoint):
        return
    training, validation = corpora
    rng = np.random.default_rng(0)
    is_matte = name.endswith("matte")
    loss: Callable[[Tensor, Tensor, Tensor], Tensor] = matte_loss if is_matte else edge_loss

    def table(corpus: Corpus, count: int) -> list[Tensor]:
        rows = [(matte_rows if is_matte else edge_rows)(name, core, corpus, rng) for _ in range(count)]
        return [torch.from_numpy(np.concatenate(column)) for column in zip(*rows, strict=True)]

    examples, checks = table(training, max(steps // 8, 2)), table(validation, max(steps // 80, 2))

    def loss_at(progress: float, rng: Generator) -> Tensor:
        chosen = torch.from_numpy(rng.integers(len(examples[0]), size=2048))
        features, before, truth = (column.index_select(0, chosen) for column in examples)
        return loss(network(features)[:, 0], before, truth)

    def validate() -> str:
        features, before, truth = checks
        errors = [
            ((alpha_of(logits).clamp(0, 1) if is_matte else (logits > 0).float()) - truth).abs().mean()
            for logits in (before, before + network(features)[:, 0])
        ]
        return "error in the band {:.4f} -> {:.4f}".format(*errors)

    fit(network, adamw(network, 1e-2, 1e-3), loss_at, validate, steps, checkpoint)
