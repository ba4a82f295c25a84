"""Separate an object from its background."""

from pgmcore.kernels import build_info, gaussian_kl, marginals, pairwise_matrix

__all__ = ["build_info", "gaussian_kl", "marginals", "pairwise_matrix"]
