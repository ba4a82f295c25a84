"""Float64 twins of the pipeline's stages."""

from collections import deque

import numpy as np
from scipy import ndimage, sparse


def tent_matrix(source, extent, size):
    """Row i holds the weights with which output i reads the source."""
    step = extent / size
    positions = np.arange(-source - 2, 2 * source + 2)
    weights = (1 - abs(positions - ((np.arange(size)[:, None] + 0.5) * step - 0.5)) / max(step, 1)).clip(0)
    return weights / weights.sum(1, keepdims=True) @ np.eye(source)[positions.clip(0, source - 1)]


def halve(planes):
    padded = np.pad(planes, [(0, 0), (0, planes.shape[1] % 2), (0, planes.shape[2] % 2)], mode="edge")
    return padded.reshape(3, padded.shape[1] // 2, 2, -1, 2).mean((2, 4))


def gradient(lab):
    steps = [ndimage.correlate1d(lab.astype(float), [-1, 0, 1], axis, mode="nearest") for axis in (1, 2)]
    return np.minimum(7 * np.square(steps).sum((0, 1)) ** 0.25, 63)


def flood(relief, seeds):
    """Meyer's watershed with first-in first-out ties. `seeds` lists (y, x) by label."""
    labels, queues = np.full(relief.shape, -1), [deque() for _ in range(64)]
    for label, seed in enumerate(seeds):
        labels[seed] = label
        queues[relief[seed]].append(seed)
    for water, queue in enumerate(queues):
        while queue:
            y, x = queue.popleft()
            for there in ((y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x)):
                if 0 <= there[0] < len(relief) and 0 <= there[1] < relief.shape[1] and labels[there] < 0:
                    labels[there] = labels[y, x]
                    queues[max(water, relief[there])].append(there)
    return labels


def nearest_seeds(lab, seeds):
    """For each cell, the seed that Dijkstra's search reaches it from. `seeds` lists (x, y) by label."""
    cells = np.arange(lab[0].size).reshape(lab[0].shape)
    starts, ends = np.r_[cells[:-1].flat, cells[:, :-1].flat], np.r_[cells[1:].flat, cells[:, 1:].flat]
    colours = lab.reshape(3, -1).astype(float)
    costs = np.floor(2 + 4 * np.sqrt([1, 2, 2] @ np.square(colours[:, starts] - colours[:, ends])))
    graph, sources = sparse.csr_array((costs, (starts, ends)), 2 * [cells.size]), cells[*seeds.T[::-1]]
    reached_from = sparse.csgraph.dijkstra(graph, False, sources, True, min_only=True)[2]
    label_at = np.zeros(cells.size, int)
    label_at[sources] = np.arange(len(sources))
    return label_at[reached_from].reshape(cells.shape)


def gaussians(lab, labels, ridge=0.1):
    colours = [lab[:, labels == label].astype(float) for label in range(labels.max() + 1)]
    return np.array([c.mean(1) for c in colours]), np.array(
        [np.cov(c, bias=True) + ridge * np.eye(3) for c in colours]
    )


def edges(labels):
    pairs = [(labels[:, 1:], labels[:, :-1]), (labels[1:], labels[:-1])]
    return {(min(a, b), max(a, b)) for x, y in pairs for a, b in zip(x.flat, y.flat, strict=True) if a != b}


def mixture_divergence(means, covariances, mixture):
    """Eq. 6 and 11. `mixture` has a row of weight, mean and covariance for each component."""
    terms = []
    for row in mixture.astype(float):
        inverse, offset = np.linalg.inv(row[4:].reshape(3, 3)), means - row[1:4]
        ratio = inverse @ covariances
        twice = (
            np.trace(ratio, axis1=1, axis2=2)
            - np.linalg.slogdet(ratio)[1]
            + (offset @ inverse * offset).sum(1)
        )
        terms.append((twice - 3) / 2 - np.log(row[0]))
    return np.min(terms, axis=0)


def double(values):
    return ndimage.zoom(
        values.astype(float), (2, 2, 1)[: values.ndim], order=1, mode="nearest", grid_mode=True
    )


def network(arrays, name, *inputs, mixing=None):
    """Run a network of the weights file on (H, W, C) inputs."""
    rows = np.split(arrays[f"{name}.weights"].astype(float), np.cumsum(arrays[f"{name}.lengths"])[:-1])
    channels = zip(rows, arrays[f"{name}.scales"], arrays[f"{name}.biases"], strict=True)
    values = []
    for operation, source, other, _, outputs, size, stride, activation in arrays[f"{name}.steps"]:
        if operation == 0:
            values.append(inputs[len(values)].astype(float))
            continue
        x, y = values[source], values[other]
        if operation in (1, 2):
            weights, scales, biases = map(
                np.array, zip(*(next(channels) for _ in range(outputs)), strict=True)
            )
            padded = np.pad(x, [(size // 2,) * 2] * 2 + [(0, 0)])
            windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size), (0, 1))[
                ::stride, ::stride
            ]
            formula = "yxcij,oijc->yxo" if operation == 1 else "yxoij,oijc->yxo"
            x = (
                np.einsum(formula, windows, weights.reshape(outputs, size, size, -1), optimize=True) * scales
                + biases
            )
            gate = (x / 6 + 0.5).clip(0, 1)
            values.append([x, x.clip(0), x * gate, gate][activation])
        elif operation in (3, 4):
            values.append(x + y if operation == 3 else x * y)
        elif operation == 5:
            values.append(x.mean((0, 1), keepdims=True))
        elif operation == 8:
            values.append(x - (x * y).mean((0, 1)) / (y.mean((0, 1)) + 1e-3))
        else:
            values.append(double(x) if operation == 6 else (mixing @ x[:, 0])[:, None])
    return values[-1]


def band(colours, logits, detail, radii, reach, doubt):
    """Return which pixels are in the band, and the (H, W, 16) features of all."""

    def shifted(planes, dy, dx):
        ys, xs = (
            (np.arange(size) + step).clip(0, size - 1)
            for size, step in zip(logits.shape, (dy, dx), strict=True)
        )
        return planes[..., ys[:, None], xs].astype(float)

    offsets = [(r * dy, r * dx) for r in radii for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]
    around = np.array([shifted(logits, *offset) for offset in offsets])
    steps = np.array([shifted(colours, *offset) - colours for offset in offsets])
    near = np.concatenate([logits[None], around[: 8 * reach]])
    labels, distance = (around / 64).clip(-1, 1), np.square(steps).sum(1)
    like = (400 / (400 + distance)) ** 2
    features = []
    for ring in np.arange(24).reshape(3, 8):
        weighted = (like * labels)[ring].sum(0) / (like[ring].sum(0) + 1e-4)
        features += [labels[ring].mean(0), weighted, like[ring].mean(0)]
    sure = np.repeat([0.1, 0.3, 0.9], 8)[:, None, None] * labels
    front, back = ((w[:, None] * steps).sum(0) / (w.sum(0) + 5e-4) for w in (sure.clip(0), (-sure).clip(0)))
    gap, to_front, to_back = (np.square(vector).sum(0) for vector in (front - back, front, back))
    share = ((to_back - to_front) / (gap + 10)).clip(-2, 2)
    clarity = gap / (gap + (abs(sure) * distance).sum(0) / (abs(sure).sum(0) + 1e-3) + 10)
    features += [
        share,
        clarity,
        share * clarity,
        gap / (gap + 1000),
        (to_back - to_front) / (to_back + to_front + 10),
    ]
    features += [logits / 64, detail / 64]
    return (near.max(0) > -doubt) & (near.min(0) <= doubt), np.stack(features, -1)


def stroke(shape, points, radius):
    pixels = np.indices(shape)[::-1].transpose(1, 2, 0)
    distances = []
    for start, end in zip([points[0], *points[:-1]], points, strict=True):
        along = ((pixels - start) @ (end - start) / max(np.square(end - start).sum(), 1e-12)).clip(0, 1)
        distances.append(np.linalg.norm(pixels - start - along[..., None] * (end - start), axis=2))
    return np.min(distances, axis=0) - max(radius, 0.5)


def calm(logits):
    mean, size = (ndimage.uniform_filter(v.astype(float), 5, mode="nearest") for v in (logits, abs(logits)))
    return np.where(size < 12 - 1e-9, mean.round(), logits)


def without_specks(logits, least_evidence):
    mask = logits > 0
    for side, structure in ((logits > 0, np.ones((3, 3))), (logits <= 0, None)):
        parts = ndimage.label(side, structure)[0]
        mask ^= side & (abs(np.bincount(parts.ravel(), logits.ravel())) < 16 * least_evidence)[parts]
    return mask


def cells_of_pixels(pixels, cells):
    """(cells, pixels): 1 where the centre of the finer of the two lies in the coarser."""
    fine, coarse = max(pixels, cells), min(pixels, cells)
    within = np.eye(coarse)[(2 * np.arange(fine) + 1) * coarse // (2 * fine)]
    return within if cells > pixels else within.T
