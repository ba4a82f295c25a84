import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pgmcore import gaussian_kl
from reference import gaussian_kl as reference
from reference.graphs import random_gaussians


def error_bound(means_a, covs_a, means_b, covs_b):
    """The bound of docs/kernels.md on KL(a || b).

    The kernel sums t = d (d + 1) / 2 products of a precision entry and an entry of
    M = S_a - S_b + gap gap'. Each factor carries at most 4 roundings and the sum adds t + 2 more, each of at
    most half an epsilon of the terms' magnitudes. The inverse comes from float64, here and in the reference,
    with a relative error of d * condition * epsilon in norm. A product adds 2^-30 of the result.
    """
    eps, d = np.finfo(means_a.dtype).eps, means_a.shape[1]
    means_a, covs_a, means_b, covs_b = (x.astype(np.float64) for x in (means_a, covs_a, means_b, covs_b))
    gap = np.abs(means_a[:, None] - means_b)
    moments = np.abs(covs_a[:, None] - covs_b) + gap[..., None] * gap[..., None, :]
    precision = np.abs(np.linalg.inv(covs_b))
    log_dets = np.abs(np.linalg.slogdet(covs_a)[1])[:, None] + np.abs(np.linalg.slogdet(covs_b)[1])
    magnitude = ((precision * moments).sum((2, 3)) + log_dets) / 2
    norms = np.linalg.norm(precision, axis=(1, 2)) * np.linalg.norm(moments, axis=(2, 3)) + d
    inversion = d * 2.0**-52 * (np.linalg.cond(covs_b) * norms + np.linalg.cond(covs_a)[:, None])
    as_product = d >= 5 and min(len(means_a), len(means_b)) >= 100
    product = as_product * 2.0**-30 * reference.gaussian_kl(means_a, covs_a, means_b, covs_b)
    return (d * (d + 1) / 2 + 7) * eps / 2 * magnitude + inversion + product


def assert_matches_reference(backend, a, b):
    forward, backward = reference.gaussian_kl(*a, *b), reference.gaussian_kl(*b, *a).T
    forward_bound, backward_bound = error_bound(*a, *b), error_bound(*b, *a).T
    plain, least = backend(gaussian_kl, *a, *b), backend(gaussian_kl, *a, *b, symmetric="min")
    assert plain.dtype == least.dtype == a[0].dtype
    assert plain.shape == least.shape == forward.shape
    assert (np.abs(plain - forward) <= forward_bound).all()
    assert (least >= np.minimum(forward - forward_bound, backward - backward_bound)).all()
    assert (least <= np.minimum(forward + forward_bound, backward + backward_bound)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("rows", "columns", "dimension"),
    [
        (1, 1, 3),
        (2, 7, 3),
        (3, 8, 3),
        (17, 9, 3),
        (67, 300, 3),
        (5, 4, 1),
        (6, 17, 2),
        (8, 11, 4),
        (7, 19, 24),
        (2900, 3, 3),
        (131, 117, 6),
    ],
)
def test_matches_the_reference(backend, rng, rows, columns, dimension, dtype):
    assert_matches_reference(backend, *(random_gaussians(rng, n, dimension, dtype) for n in (rows, columns)))


@pytest.mark.parametrize(("dtype", "condition"), [(np.float32, 1e4), (np.float32, 1e6), (np.float64, 1e12)])
@pytest.mark.parametrize("dimension", [3, 8])
def test_near_singular_covariances_stay_within_the_bound(backend, rng, dtype, condition, dimension):
    assert_matches_reference(backend, *(random_gaussians(rng, 40, dimension, dtype, condition) for _ in "ab"))


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_a_determinant_beyond_float64_does_not_matter(backend, rng, scale):
    means, covs = random_gaussians(rng, 4, 6, np.float64)
    scaled = means * scale**0.5, covs * scale
    expected = reference.gaussian_kl(means, covs, means, covs)
    np.testing.assert_allclose(backend(gaussian_kl, *scaled, *scaled), expected, atol=1e-10)


def test_similar_gaussians_far_from_the_origin_keep_their_accuracy(backend, rng):
    means, covs = random_gaussians(rng, 20, condition=1e6, spread=1e4)
    moved = means + np.float32(2**-8)
    assert (backend(gaussian_kl, means, covs, means, covs).diagonal() == 0).all()
    assert_matches_reference(backend, (means, covs), (moved, covs))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("condition", [10, 1e5])
def test_large_sets_keep_their_accuracy_where_a_product_would_cancel(backend, rng, dtype, condition):
    means, covs = random_gaussians(rng, 110, 5, dtype, condition)
    means[:50] += 1e4
    assert (backend(gaussian_kl, means, covs, means, covs).diagonal() == 0).all()
    assert_matches_reference(backend, (means, covs), (means + dtype(2**-8), covs))


def test_agrees_with_torch_distributions(rng):
    a, b = ([torch.tensor(x) for x in random_gaussians(rng, 5, 4, np.float64)] for _ in "ab")
    normal = torch.distributions.MultivariateNormal
    expected = torch.distributions.kl_divergence(normal(a[0][:, None], a[1][:, None]), normal(*b))
    torch.testing.assert_close(gaussian_kl(*a, *b), expected)


@given(st.integers(0, 2**32), st.integers(1, 6), st.integers(1, 20))
def test_is_unchanged_by_an_affine_map_and_symmetric_when_asked(seed, dimension, count):
    rng = np.random.default_rng(seed)
    means, covs = random_gaussians(rng, count, dimension, np.float64)
    (shift,), (linear,) = random_gaussians(rng, 1, dimension, np.float64)
    mapped = means @ linear + shift, linear @ covs @ linear
    least = gaussian_kl(means, covs, means, covs, symmetric="min")
    assert (least >= 0).all()
    np.testing.assert_allclose(least, least.T, atol=1e-10)
    np.testing.assert_allclose(gaussian_kl(*mapped, *mapped, symmetric="min"), least, atol=1e-7)


@pytest.mark.parametrize("dimension", [3, 6])
def test_threads_and_memory_layout_change_nothing(rng, dimension):
    means, covs = random_gaussians(rng, 600, dimension)
    expected = gaussian_kl(means, covs, means, covs, threads=1)
    strided, swapped = np.repeat(means, 2, 0)[::2], np.asfortranarray(covs).astype(">f4")
    strided.flags.writeable = False
    np.testing.assert_array_equal(gaussian_kl(strided, swapped, means, covs, threads=3), expected)


@pytest.mark.parametrize(("rows", "columns"), [(0, 3), (3, 0), (0, 0)])
def test_empty_inputs_give_an_empty_matrix(backend, rng, rows, columns):
    result = backend(gaussian_kl, *random_gaussians(rng, rows), *random_gaussians(rng, columns))
    assert result.shape == (rows, columns)


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize(
    ("corner", "message"),
    [
        ([[1, 0], [0, -1]], "not positive definite"),
        ([[1, 1], [1, 1]], "not positive definite"),
        ([[0, 0], [0, 0]], "not positive definite"),
        ([[np.nan, 0], [0, 1]], "not positive definite"),
        ([[1, np.nan], [0, 1]], "not positive definite"),
        ([[np.inf, 0], [0, 1]], "not positive definite"),
        ([[1, 0.5], [0, 1]], "not symmetric"),
    ],
)
def test_names_the_first_bad_covariance(backend, rng, dimension, corner, message):
    means, covs = random_gaussians(rng, 12, dimension)
    bad = covs.copy()
    bad[[5, 9]] = np.eye(dimension)
    bad[[5, 9], :2, :2] = corner
    with pytest.raises(ValueError, match=rf"covs_b\[5\] is {message}"):
        backend(gaussian_kl, means, covs, means, bad)


def test_bad_arguments_are_named(backend, rng):
    means, covs = random_gaussians(rng, 4)
    with pytest.raises(ValueError, match=r"means_a\[0\] is not finite"):
        backend(gaussian_kl, means + np.inf, covs, means, covs)
    with pytest.raises(ValueError, match=r"covs_a must have shape \(4, 3, 3\), got \(3, 3, 3\)"):
        backend(gaussian_kl, means, covs[:3], means, covs)
    with pytest.raises(ValueError, match=r"means_b must have shape \(any, 3\), got \(4, 2\)"):
        backend(gaussian_kl, means, covs, means[:, :2], covs[:, :2, :2])
    with pytest.raises(TypeError, match="means_b must hold real numbers, got complex"):
        backend(gaussian_kl, means, covs, means * 1j, covs)
    with pytest.raises(ValueError, match="symmetric must be None or 'min'"):
        backend(gaussian_kl, means, covs, means, covs, symmetric="mean")


def test_a_matrix_larger_than_memory_is_a_memory_error():
    means, covs = np.zeros((2_000_000, 1), np.float32), np.ones((2_000_000, 1, 1), np.float32)
    with pytest.raises(MemoryError, match="2000000 x 2000000"):
        gaussian_kl(means, covs, means, covs)
