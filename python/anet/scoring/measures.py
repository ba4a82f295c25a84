"""Structure measures of one 8-bit map against a ground truth that holds an object.

They equal PySODMetrics with `normalize=False`: a faint map is not stretched to full range first.
"""

import numpy as np
from numpy.typing import NDArray

Map = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]
"""(2, 256): how many background and how many object pixels have each grey level."""

EPS = float(np.spacing(1))
LEVELS = np.arange(256)
BLUR_RADIUS = 3
# Further than this from the object, a false pixel's weight is 2 to within 1e-12.
FAR = 200


def quarter_counts(levels: Map, truth: Mask, known: Mask) -> NDArray[np.int64]:
    """(4, 3, 256): the counts of background, object and unknown pixels, around the object's centroid."""
    row, column = (
        int(np.round(sums @ np.arange(len(sums)) / max(sums.sum(), 1))) + 1
        for sums in (truth.sum(1, np.int32), truth.sum(0, np.int32))
    )
    bins = (truth + ~known * np.uint8(2)) * np.uint16(256) + levels
    quarters = (bins[:row, :column], bins[:row, column:], bins[row:, :column], bins[row:, column:])
    return np.reshape([np.bincount(quarter.ravel(), minlength=3 * 256) for quarter in quarters], (4, 3, 256))


def mean_and_variance(histogram: NDArray[np.int64]) -> tuple[float, float]:
    """Of the grey levels with these 256 counts; the variance is the sample's."""
    mean = histogram @ LEVELS / histogram.sum()
    return float(mean), float(histogram @ (LEVELS - mean) ** 2 / max(histogram.sum() - 1, 1))


def s_measure(quarters: NDArray[np.int64]) -> float:
    """Object-aware and region-aware structural similarity (Fan et al., ICCV 2017), from four `Counts`."""
    background, found = quarters.sum(0)
    if not background.any():
        return mean_and_variance(found)[0] / 255
    by_object = found.sum() * _evenness(found) + background.sum() * _evenness(background[::-1])
    by_region = sum(counts.sum() * _similarity(counts) for counts in quarters if counts.any())
    return max(0.0, float((by_object + by_region) / quarters.sum()) / 2)


def _evenness(histogram: NDArray[np.int64]) -> float:
    mean, variance = mean_and_variance(histogram)
    return float(2 * mean / 255 / ((mean / 255) ** 2 + 1 + np.sqrt(variance) / 255 + EPS))


def _similarity(counts: Counts) -> float:
    pixels, degrees = counts.sum(), max(counts.sum() - 1, 1)
    mean, variance = mean_and_variance(counts.sum(0))
    x, y = mean / 255, counts[1].sum() / pixels
    covariance = ((1 - y) * counts[1] - y * counts[0]) @ (LEVELS - mean) / 255 / degrees
    agreement = 4 * x * y * covariance
    scale = (x * x + y * y) * (variance / 255**2 + y * (1 - y) * pixels / degrees)
    return float(agreement / (scale + EPS)) if agreement else float(scale == 0)


def e_measure(counts: Counts) -> float:
    """Enhanced alignment (Fan et al., IJCAI 2018), averaged over all 256 thresholds."""
    marked, size = counts[:, ::-1].cumsum(1), counts.sum()
    if not counts[0].any():
        return float(marked[1].mean() / (size - 1 + EPS))
    total = np.zeros(256)
    for predicted, pixels in enumerate((counts.sum(1, keepdims=True) - marked, marked)):
        bias = predicted - marked.sum(0) / size
        true_bias = np.array([[0], [1]]) - counts[1].sum() / size
        alignment = 2 * bias * true_bias / (bias**2 + true_bias**2 + EPS)
        total += (pixels * (alignment + 1) ** 2 / 4).sum(0)
    return float(total.mean() / (size - 1 + EPS))


def weighted_f(levels: Map, truth: Mask) -> float:
    """F1 with errors weighted by their neighbours and distance from the object (Margolin et al., 2014)."""
    from scipy import ndimage

    false = levels * ~truth
    all_false = int(false.sum(dtype=np.int64))
    # The distance transform is most of the time, so it covers only the pixels whose distance matters.
    near = _box(truth, FAR)
    window = _box(truth[near] | (false[near] > 0), BLUR_RADIUS)
    levels, truth, false = levels[near][window], truth[near][window], false[near][window]
    nearest = ndimage.distance_transform_edt(~truth, return_distances=False, return_indices=True)

    box = _box(truth, BLUR_RADIUS)
    error = (255 - levels[nearest[0][box], nearest[1][box]]) / 255  # that of the nearest object pixel
    smoothed = ndimage.gaussian_filter(error, sigma=5, radius=BLUR_RADIUS, mode="constant")
    missed = np.minimum(error, smoothed)[truth[box]]

    wrong = false > 0
    rows, columns = np.ogrid[: truth.shape[0], : truth.shape[1]]
    down, across = (nearest[0] - rows)[wrong], (nearest[1] - columns)[wrong]
    excused = (false[wrong] * np.exp2(np.sqrt(down * down + across * across) / -5)).sum()
    found, recall = missed.size - missed.sum(), 1 - missed.mean()
    precision = found / (found + (2 * all_false - excused) / 255 + EPS)
    return float(2 * recall * precision / (recall + precision + EPS))


def _box(mask: Mask, margin: int) -> tuple[slice, ...]:
    spans = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
    return tuple(slice(max(span[0] - margin, 0), span[-1] + margin + 1) for span in spans)
