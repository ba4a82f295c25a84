import numpy as np


def kl(mean_a, cov_a, mean_b, cov_b):
    """The textbook formula in float64, broadcast over leading axes."""
    mean_a, cov_a, mean_b, cov_b = (np.asarray(x, np.float64) for x in (mean_a, cov_a, mean_b, cov_b))
    precision, gap = np.linalg.inv(cov_b), mean_a - mean_b
    trace = np.einsum("...ij,...ji->...", precision, cov_a)
    distance = np.einsum("...i,...ij,...j->...", gap, precision, gap)
    return (trace + distance - gap.shape[-1] + np.linalg.slogdet(cov_b)[1] - np.linalg.slogdet(cov_a)[1]) / 2


def gaussian_kl(means_a, covs_a, means_b, covs_b, symmetric=None):
    a = means_a[:, None], covs_a[:, None]
    forward = kl(*a, means_b, covs_b)
    return np.minimum(forward, kl(means_b, covs_b, *a)) if symmetric else forward
