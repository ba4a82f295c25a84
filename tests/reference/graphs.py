"""Random inputs for the graph kernels' tests and benchmarks."""

import numpy as np


def random_gaussians(rng, count, dimension=3, dtype=np.float32, condition=30.0, spread=3.0):
    axes = np.linalg.qr(rng.normal(size=(count, dimension, dimension)))[0]
    variances = np.geomspace(1, 1 / condition, dimension) * rng.uniform(5, 20, (count, 1))
    covs = axes * variances[:, None] @ axes.swapaxes(1, 2)
    means = rng.normal(0, spread, (count, dimension))
    return means.astype(dtype), ((covs + covs.swapaxes(1, 2)) / 2).astype(dtype)


def mesh_edges(rng, nodes):
    """A randomly triangulated grid, sorted: like superpixels, a node has about six neighbours."""
    width = int(np.ceil(np.sqrt(nodes)))
    i = np.arange(nodes)
    left = i[i % width < width - 1]
    flip = rng.integers(0, 2, len(left))
    edges = np.hstack([[left, left + 1], [i, i + width], [left + flip, left + width + 1 - flip]]).T
    edges = edges[edges[:, 1] < nodes]
    return edges[np.lexsort(edges.T[::-1])]
