"""Scores over a set of maps, by the rules of the paper's evaluation code and by fair ones."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anet.model.prediction import Predictor
from anet.scoring.measures import (
    LEVELS,
    Counts,
    Map,
    Mask,
    e_measure,
    mean_and_variance,
    quarter_counts,
    s_measure,
    weighted_f,
)
from anet.training.samples import Sample
from pgmcore.files.pictures import mask_pixels

BETA_SQUARED = 0.3
HALF = 128
Scores = dict[str, dict[str, float]]


class Overlap(NamedTuple):
    precision: float
    recall: float
    iou: float


class Scorer:
    """Collects maps one at a time. docs/anet.md states both sets of rules."""

    def __init__(self) -> None:
        self._values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, levels: Map, truth: Mask, known: Mask, presence: float, present: bool) -> None:
        """Score an (H, W) uint8 map; `present` is the verdict at the model's own threshold."""
        quarters = quarter_counts(levels, truth, known)
        background, found, unknown = quarters.sum(0)
        has_object = bool(found.any())
        by_authors = _authors_values(np.stack([background, found + unknown]), corner=levels[0, 0])
        by_authors["accuracy"] = (presence >= 0.5) == has_object
        groups = {"authors_all": by_authors}
        if has_object:
            groups["authors_objects"] = by_authors
            groups["fair_objects"] = _fair_values(quarters) | {
                "weighted_f": weighted_f(levels * known, truth),
                "missed": not present,
            }
        else:
            groups["fair_empty"] = {
                "mae": float(background @ LEVELS / (255 * max(background.sum(), 1))),
                "false_alarms": present,
                "marked": bool(background[HALF:].any()),
            }
        for group, values in groups.items():
            for name, value in values.items():
                self._values[group][name].append(value)

    def add_bare(self, levels: Map, truth: Mask, known: Mask) -> None:
        """Score a map that comes without a presence; its highest value stands in."""
        highest = int(levels.max())
        self.add(levels, truth, known, highest / 255, highest >= HALF)

    def add_verdict(self, group: str, status: str) -> None:
        self._values[group]["called_empty"].append(status == "empty")

    def scores(self) -> Scores:
        """Return {group: {measure: value}}, without the groups that had no photo."""
        scores = {
            group: {"photos": max(map(len, values.values()))}
            | {name: fmean(each) for name, each in values.items()}
            for group, values in sorted(self._values.items())
        }
        for means in (means for group, means in scores.items() if group.startswith("authors")):
            for kind in ("adaptive", "fixed"):
                means[f"f_{kind}"] = _f_beta(means.pop(f"precision_{kind}"), means.pop(f"recall_{kind}"))
        if "fair_objects" in scores and "fair_empty" in scores:
            errors = scores["fair_objects"]["missed"] + scores["fair_empty"]["false_alarms"]
            scores["fair_all"] = {"photos": scores["authors_all"]["photos"], "accuracy": 1 - errors / 2}
        return scores


def score_model(
    model: Predictor,
    samples: Iterable[Sample],
    *,
    refine: bool = False,
    fused: bool = True,
    second_look: bool | None = None,
) -> Scores:
    """Score a model's maps, rounded to 8 bits as `anet predict` saves them."""
    scorer = Scorer()
    for sample in samples:
        found = model.predict(sample.image, refine=refine, fused=fused, second_look=second_look)
        if not sample.has_truth:
            scorer.add_verdict("fair_frames", found.status)
            continue
        levels, labels = mask_pixels(found.map), sample.truth(found.map.shape)
        if fused:
            scorer.add(levels, *labels, found.presence, found.present)
            if found.objectness is not None:
                scorer.add_verdict("fair_objects" if labels[0].any() else "fair_empty", found.status)
        else:
            scorer.add_bare(levels, *labels)
    return scorer.scores()


def _f_beta(precision: float, recall: float) -> float:
    return (1 + BETA_SQUARED) * precision * recall / (BETA_SQUARED * precision + recall or 1)


def _overlap(both: int, predicted: int, true: int) -> Overlap:
    return Overlap(both / max(predicted, 1), both / max(true, 1), both / max(predicted + true - both, 1))


def _mean_error(counts: Counts) -> float:
    return float((counts[0] @ LEVELS + counts[1] @ LEVELS[::-1]) / (255 * counts.sum()))


def _adaptive_level(counts: Counts) -> float:
    """Mean plus sample standard deviation; for an all-zero map, a level that marks nothing."""
    mean, variance = mean_and_variance(counts.sum(0))
    return mean + math.sqrt(variance) or 1.0


def _authors_values(counts: Counts, corner: int) -> dict[str, float]:
    """`corner` is the level of the first pixel, which their code clears after inverting an empty scene."""
    values, pixels = {"mae": _mean_error(counts)}, counts.sum()
    for kind, level in (("adaptive", _adaptive_level(counts)), ("fixed", HALF)):
        marked = counts[:, math.ceil(level) :].sum(1)
        both, predicted, true = marked[1], marked.sum(), counts[1].sum()
        if not true:
            both = predicted = pixels - predicted - int(corner < level)
            true = pixels - 1
        # Their code thresholds the binary mask again at its mean, with >=: empty becomes full.
        overlap = _overlap(both, predicted, true) if predicted else _overlap(true, pixels, true)
        values |= {f"{name}_{kind}": value for name, value in overlap._asdict().items()}
    return values


def _fair_values(quarters: NDArray[np.int64]) -> dict[str, float]:
    counts = quarters.sum(0)[:2]
    values = {"mae": _mean_error(counts)}
    # Uncapped, the adaptive threshold of a large object's perfect map lies above every pixel.
    adaptive = min(_adaptive_level(counts), max(np.flatnonzero(counts.sum(0))[-1], 1))
    for kind, level in (("adaptive", adaptive), ("fixed", HALF)):
        marked = counts[:, math.ceil(level) :].sum(1)
        precision, recall, iou = _overlap(marked[1], marked.sum(), counts[1].sum())
        values |= {f"f_{kind}": _f_beta(precision, recall), f"iou_{kind}": iou}
    # The structure measures need every pixel, so an unknown one counts as background that was left dark.
    filled = quarters[:, :2].copy()
    filled[:, 0, 0] += quarters[:, 2].sum(1)
    return values | {"s_measure": s_measure(filled), "e_measure": e_measure(filled.sum(0))}
