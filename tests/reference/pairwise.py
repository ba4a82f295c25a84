import numpy as np
from scipy import sparse

from reference.gaussian_kl import kl


def divergence(means, covs, i, j):
    return np.minimum(kl(means[i], covs[i], means[j], covs[j]), kl(means[j], covs[j], means[i], covs[i]))


def kept_edges(means, covs, edges, neighbors):
    """The pairs (i, j), in both orders, that either end counts among its most similar."""
    adjacent = {i: set() for i in range(len(means))}
    for i, j in np.asarray(edges).tolist():
        if i != j:
            adjacent[i].add(j), adjacent[j].add(i)
    kept = set()
    for i, others in adjacent.items():
        others = np.array(sorted(others), int)
        for j in others[np.argsort(divergence(means, covs, i, others), kind="stable")[:neighbors]].tolist():
            kept |= {(i, j), (j, i)}
    return np.array(sorted(kept), int).reshape(-1, 2).T


def pairwise_matrix(means, covs, edges, bandwidth=None, neighbors=4, repulsion=True):
    """`bandwidth` may also be a function of the two ends."""
    n = len(means)
    if bandwidth is None:
        bandwidth = np.median(divergence(means, covs, *np.triu_indices(n, 1)))
    i, j = kept_edges(means, covs, edges, neighbors)
    w = np.exp(-divergence(means, covs, i, j) / (bandwidth(i, j) if callable(bandwidth) else bandwidth))
    same, differ = (sparse.csr_array((x / 2, (i, j)), (n, n)) for x in (w, (1 - w) * repulsion))
    return sparse.csr_array(sparse.kron(same, np.eye(2)) + sparse.kron(differ, 1 - np.eye(2)))
