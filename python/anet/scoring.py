"""Scores over a set of maps, by the rules of the paper's evaluation code and by fair ones."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anet.data import Sample
from anet.measures import Map, Mask, e_measure, level_counts, s_measure, weighted_f
from anet.prediction import Predictor
from anet.preprocess import rgb_pixels
from pgmcore.files.pictures import mask_pixels

BETA_SQUARED = 0.3
HALF = 128
LEVELS = np.arange(256)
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
        has_object = bool(truth.any())
        by_authors = _authors_values(levels, truth | ~known) | {"accuracy": (presence >= 0.5) == has_object}
        groups = {"authors_all": by_authors}
        if has_object:
            groups["authors_objects"] = by_authors
            groups["fair_objects"] = _fair_values(levels, truth, known) | {"missed": not present}
        else:
            shown = levels[known] if known.any() else np.zeros(1)
            groups["fair_empty"] = {
                "mae": float(shown.mean()) / 255,
                "false_alarms": present,
                "marked": bool(shown.max() >= HALF),
            }
        for group, values in groups.items():
            for name, value in values.items():
                self._values[group][name].append(value)

    def scores(self) -> Scores:
        """Return {group: {measure: value}}, without the groups that had no photo."""
        scores = {
            group: {"photos": len(values["mae"])} | {name: fmean(each) for name, each in values.items()}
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
    model: Predictor, samples: Iterable[Sample], *, refine: bool = False, fused: bool = True
) -> Scores:
    """Score a model's maps, rounded to 8 bits as `anet predict` saves them."""
    scorer = Scorer()
    for sample in samples:
        found = model.predict(rgb_pixels(sample.image), refine=refine, fused=fused)
        if fused:
            scorer.add(mask_pixels(found.map), *sample.truth(found.map.shape), found.presence, found.present)
        else:
            add_bare_map(scorer, mask_pixels(found.map), sample)
    return scorer.scores()


def add_bare_map(scorer: Scorer, levels: Map, sample: Sample) -> None:
    """Score a map that comes without a presence; its highest value stands in."""
    scorer.add(levels, *sample.truth(levels.shape), levels.max() / 255, bool(levels.max() >= HALF))


def _f_beta(precision: float, recall: float) -> float:
    return (1 + BETA_SQUARED) * precision * recall / (BETA_SQUARED * precision + recall or 1)


def _overlap(marked: Mask, truth: Mask) -> Overlap:
    both, predicted, true = (int(np.count_nonzero(mask)) for mask in (marked & truth, marked, truth))
    return Overlap(both / max(predicted, 1), both / max(true, 1), both / max(predicted + true - both, 1))


def _mean_error(counts: NDArray[np.int64]) -> float:
    return float((counts[0] @ LEVELS + counts[1] @ LEVELS[::-1]) / (255 * counts.sum()))


def _adaptive_level(counts: NDArray[np.int64]) -> float:
    """Mean plus sample standard deviation; for an all-zero map, a level that marks nothing."""
    histogram = counts.sum(0)
    mean = histogram @ LEVELS / histogram.sum()
    return float(mean + np.sqrt(histogram @ (LEVELS - mean) ** 2 / max(histogram.sum() - 1, 1))) or 1.0


def _authors_values(levels: Map, truth: Mask) -> dict[str, float]:
    counts = level_counts(levels, truth)
    values = {"mae": _mean_error(counts)}
    for kind, level in (("adaptive", _adaptive_level(counts)), ("fixed", HALF)):
        marked, target = levels >= level, truth
        if not truth.any():
            marked, target = ~marked, ~truth
            marked[0, 0] = target[0, 0] = False
        # Their code thresholds the binary mask again at its mean, with >=: empty becomes full.
        overlap = _overlap(marked if marked.any() else ~marked, target)
        values |= {f"{name}_{kind}": value for name, value in overlap._asdict().items()}
    return values


def _fair_values(levels: Map, truth: Mask, known: Mask) -> dict[str, float]:
    counts = level_counts(levels[known], truth[known])
    values, levels = {"mae": _mean_error(counts)}, levels * known
    # Uncapped, the adaptive threshold of a large object's perfect map lies above every pixel.
    adaptive = min(_adaptive_level(counts), max(int(levels.max()), 1))
    for kind, level in (("adaptive", adaptive), ("fixed", HALF)):
        precision, recall, iou = _overlap(levels >= level, truth)
        values |= {f"f_{kind}": _f_beta(precision, recall), f"iou_{kind}": iou}
    return values | {
        measure.__name__: measure(levels, truth) for measure in (s_measure, weighted_f, e_measure)
    }
