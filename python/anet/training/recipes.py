"""Named ways to train."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Stage:
    """Some epochs on one or both streams. A stream without a learning rate stays fixed.

    With both rates the loss is the paper's Eq. 2. The classification stream always sees the empty scenes;
    the segmentation stream alone sees them only with `negatives`. Epochs may be fractional.
    A `batch_size` replaces the recipe's.
    """

    epochs: float
    stream_rate: float = 0.0
    classifier_rate: float = 0.0
    negatives: bool = False
    batch_size: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.epochs < math.inf:
            raise ValueError(f"epochs must be zero or more, got {self.epochs}")
        if self.batch_size is not None and self.batch_size < 1:
            raise ValueError(f"batch_size must be positive, got {self.batch_size}")
        if min(self.stream_rate, self.classifier_rate) < 0 or not self.stream_rate + self.classifier_rate > 0:
            raise ValueError("a stage needs a positive stream_rate or classifier_rate")

    @property
    def name(self) -> str:
        if self.stream_rate and self.classifier_rate:
            return "joint"
        return "segmentation" if self.stream_rate else "classification"


@dataclass(frozen=True)
class Recipe:
    """Stages in order, and what they have in common.

    Attributes
    ----------
    optimiser
        "sgd" has momentum 0.9 and a constant rate. "adamw" warms up, decays to zero and clips gradients.
    views, classifier_views
        How many fixed variants of each photo the segmentation and the classification stream see in turn.
        The first is the whole photo, and every second one is mirrored. Empty scenes take the latter count.
    crop
        Whether the variants are also cropped.
    presence_weight
        How much more an image with an object counts in the classification loss than an empty one.
    """

    stages: tuple[Stage, ...]
    optimiser: Literal["sgd", "adamw"] = "adamw"
    batch_size: int = 4
    weight_decay: float = 0.05
    views: int = 2
    classifier_views: int = 1
    crop: bool = True
    presence_weight: float = 1.0

    def __post_init__(self) -> None:
        if self.optimiser not in ("sgd", "adamw"):
            raise ValueError(f"optimiser must be 'sgd' or 'adamw', got {self.optimiser!r}")
        for name in ("batch_size", "views", "classifier_views", "presence_weight"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be positive, got {getattr(self, name)}")

    def batch_size_of(self, stage: Stage) -> int:
        return stage.batch_size or self.batch_size

    def then(self, stage: Stage) -> "Recipe":
        return replace(self, stages=(*self.stages, stage))

    def with_epochs(self, epochs: Sequence[float]) -> "Recipe":
        if len(epochs) != len(self.stages):
            names = ", ".join(stage.name for stage in self.stages)
            raise ValueError(f"epochs needs one number for each stage ({names}), got {len(epochs)}")
        return replace(
            self, stages=tuple(replace(s, epochs=n) for s, n in zip(self.stages, epochs, strict=True))
        )


_PAPER = Recipe(
    (Stage(10, stream_rate=1e-4), Stage(3, classifier_rate=1e-6)),
    optimiser="sgd",
    batch_size=2,
    weight_decay=5e-4,
    classifier_views=2,
    crop=False,
)
_FROZEN = Recipe(
    (Stage(10, stream_rate=1.5e-3), Stage(15, classifier_rate=1e-3, batch_size=32)), presence_weight=4
)

RECIPES = {
    "frozen": _FROZEN,
    "frozen-joint": _FROZEN.then(Stage(1, stream_rate=2e-4, classifier_rate=3e-5)),
    "finetune": Recipe(
        (Stage(10, stream_rate=1e-4), Stage(3, classifier_rate=1e-4)),
        views=64,
        classifier_views=2,
    ),
    "paper": _PAPER,
    "paper-joint": _PAPER.then(Stage(10, stream_rate=1e-4, classifier_rate=1e-6)),
}


def default_recipe(stream: str) -> Recipe:
    return RECIPES["frozen" if stream == "dinov2" else "finetune"]
