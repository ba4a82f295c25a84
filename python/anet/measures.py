"""Structure measures of one map against its ground truth.

Each takes an (H, W) uint8 map and a boolean mask that holds an object. They equal PySODMetrics with
`normalize=False`: a faint map is not stretched to full range first.
"""

import numpy as np
from numpy.typing import NDArray

Map = NDArray[np.uint8]
Mask = NDArray[np.bool_]
EPS = float(np.spacing(1))


def level_counts(levels: Map, truth: Mask) -> NDArray[np.int64]:
    """(2, 256): how many background and how many object pixels have each grey level."""
    return np.stack([np.bincount(levels[part], minlength=256) for part in (~truth, truth)])


def s_measure(levels: Map, truth: Mask) -> float:
    """Object-aware and region-aware structural similarity, half each (Fan et al., ICCV 2017)."""
    values, share = levels / 255, truth.mean()
    if share == 1:
        return float(values.mean())
    by_object = share * _evenness(values[truth]) + (1 - share) * _evenness(1 - values[~truth])
    row, column = (int(np.round(axis.mean())) + 1 for axis in np.nonzero(truth))
    quarters = [
        (rows, columns) for rows in (np.s_[:row], np.s_[row:]) for columns in (np.s_[:column], np.s_[column:])
    ]
    by_region = sum(truth[q].size * _similarity(values[q], truth[q]) for q in quarters if truth[q].size)
    return max(0.0, float(by_object + by_region / truth.size) / 2)


def _evenness(values: NDArray[np.float64]) -> float:
    spread = values.std(ddof=1) if values.size > 1 else 0
    return float(2 * values.mean() / (values.mean() ** 2 + 1 + spread + EPS))


def _similarity(values: NDArray[np.float64], truth: Mask) -> float:
    x, y = values.mean(), truth.mean()
    dx, dy, degrees = values - x, truth - y, values.size - 1 + EPS
    agreement = 4 * x * y * (dx * dy).sum() / degrees
    scale = (x * x + y * y) * ((dx * dx).sum() + (dy * dy).sum()) / degrees
    return float(agreement / (scale + EPS)) if agreement else float(scale == 0)


def e_measure(levels: Map, truth: Mask) -> float:
    """Enhanced alignment (Fan et al., IJCAI 2018), averaged over all 256 thresholds."""
    counts = level_counts(levels, truth)
    marked = counts[:, ::-1].cumsum(1)
    if truth.all():
        return float(marked[1].mean() / (truth.size - 1 + EPS))
    total = np.zeros(256)
    for predicted, pixels in enumerate((counts.sum(1, keepdims=True) - marked, marked)):
        bias = predicted - marked.sum(0) / truth.size
        true_bias = np.array([[0], [1]]) - truth.mean()
        alignment = 2 * bias * true_bias / (bias**2 + true_bias**2 + EPS)
        total += (pixels * (alignment + 1) ** 2 / 4).sum(0)
    return float(total.mean() / (truth.size - 1 + EPS))


def weighted_f(levels: Map, truth: Mask) -> float:
    """F1 with errors weighted by their neighbours and distance from the object (Margolin et al., 2014)."""
    from scipy import ndimage

    error = np.abs(levels / 255 - truth)
    distance, nearest = ndimage.distance_transform_edt(~truth, return_indices=True)
    smoothed = ndimage.gaussian_filter(error[tuple(nearest)], sigma=5, radius=3, mode="constant")
    missed = np.minimum(error, smoothed)[truth]
    false = (error[~truth] * (2 - 0.5 ** (distance[~truth] / 5))).sum()
    found, recall = missed.size - missed.sum(), 1 - missed.mean()
    precision = found / (found + false + EPS)
    return float(2 * recall * precision / (recall + precision + EPS))
