import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from pgmcore import pairwise_matrix
from reference import pairwise as reference
from reference.graphs import mesh_edges, random_gaussians

# w = exp(-x) moves by at most |dx / x| / e. The divergence and the bandwidth of these well-conditioned
# Gaussians are each good to about 1e-5 (see test_gaussian_kl.py), and a value is w / 2.
TOLERANCE = 4e-6


def assert_same_matrix(actual, expected):
    assert isinstance(actual, sparse.csr_array)
    assert (actual.shape, actual.dtype) == (expected.shape, np.float32)
    actual.check_format()
    assert actual.has_canonical_format
    assert abs(actual - expected).max() <= TOLERANCE
    assert (actual != actual.T).nnz == 0


@pytest.mark.parametrize("repulsion", [True, False])
@pytest.mark.parametrize("neighbors", [1, 4, None])
@pytest.mark.parametrize(
    ("nodes", "dimension", "dtype"),
    [(2, 3, np.float32), (9, 3, np.float64), (76, 3, np.float32), (21, 5, np.float32), (20, 1, np.float64)],
)
def test_matches_the_reference(backend, rng, nodes, dimension, dtype, neighbors, repulsion):
    inputs = *random_gaussians(rng, nodes, dimension, dtype), mesh_edges(rng, nodes)
    options = {"neighbors": neighbors, "repulsion": repulsion}
    assert_same_matrix(
        backend(pairwise_matrix, *inputs, **options), reference.pairwise_matrix(*inputs, **options)
    )


@pytest.mark.parametrize("neighbors", [3, 70])
def test_long_shuffled_rows_with_repeats_and_loops(backend, rng, neighbors):
    inputs = *random_gaussians(rng, 150), rng.integers(0, 150, (15_000, 2), np.int32)
    options = {"neighbors": neighbors, "bandwidth": 20.0}
    assert_same_matrix(
        backend(pairwise_matrix, *inputs, **options), reference.pairwise_matrix(*inputs, **options)
    )


def test_a_large_graph_equals_its_disjoint_parts(backend, rng):
    (means, covs), edges, copies = random_gaussians(rng, 61), mesh_edges(rng, 61), 150
    all_edges = (edges + 61 * np.arange(copies)[:, None, None]).reshape(-1, 2)
    inputs = np.tile(means, (copies, 1)), np.tile(covs, (copies, 1, 1)), rng.permutation(all_edges)
    part = reference.pairwise_matrix(means, covs, edges, bandwidth=9.0)
    actual = backend(pairwise_matrix, *inputs, bandwidth=9.0, threads=3)
    assert_same_matrix(actual, sparse.block_diag([part] * copies, "csr"))


def test_the_sampled_bandwidth_is_near_the_median_of_all_pairs(backend, rng):
    means, covs = random_gaussians(rng, 500)
    means += np.linspace(0, 40, 500, dtype=np.float32)[:, None]  # nearby indices are alike, as in an image
    weight = 2 * backend(pairwise_matrix, means, covs, np.array([[0, 499]]))[0, 998]
    bandwidth = reference.divergence(means, covs, 0, 499) / -np.log(weight)
    share_below = (reference.divergence(means, covs, *np.triu_indices(500, 1)) < bandwidth).mean()
    assert abs(share_below - 0.5) < 3 * 0.5 / 3001**0.5  # three standard errors


def test_ties_go_to_the_lower_index_and_a_flat_image_is_fully_tied(backend):
    edges = np.transpose(np.triu_indices(4, 1))
    matrix = backend(pairwise_matrix, np.ones((4, 3)), np.tile(np.eye(3), (4, 1, 1)), edges, neighbors=1)
    star = np.array([[0, 1, 1, 1], [1, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0]])
    np.testing.assert_array_equal(matrix.toarray(), np.kron(star, np.eye(2)) / 2)


@given(st.integers(0, 2**32), st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11))), st.integers(1, 5))
def test_each_node_keeps_enough_edges_and_each_block_sums_to_one(seed, edges, neighbors):
    matrix = pairwise_matrix(*random_gaussians(np.random.default_rng(seed), 12), edges, neighbors=neighbors)
    sums = matrix.toarray().reshape(12, 2, 12, 2).sum((1, 3))
    adjacent = np.zeros((12, 12), bool)
    for i, j in edges:
        adjacent[i, j] = adjacent[j, i] = i != j
    np.testing.assert_allclose(sums, (sums > 0) & adjacent, atol=1e-6)
    assert ((sums > 0).sum(1) >= np.minimum(adjacent.sum(1), neighbors)).all()


@pytest.mark.parametrize("nodes", [0, 1, 5])
def test_no_edges_give_an_empty_matrix(backend, rng, nodes):
    matrix = backend(pairwise_matrix, *random_gaussians(rng, nodes), [])
    assert (matrix.shape, matrix.nnz) == ((2 * nodes, 2 * nodes), 0)


@pytest.mark.parametrize("index", [-1, 4, 2**32, -(2**63)])
def test_names_an_edge_out_of_range(backend, rng, index):
    with pytest.raises(ValueError, match=rf"edges\[1\] = \(2, {index}\) is out of range for 4 nodes"):
        backend(pairwise_matrix, *random_gaussians(rng, 4), [[0, 1], [2, index], [9, 9]])


def test_bad_arguments_are_named(backend, rng):
    means, covs = random_gaussians(rng, 4)
    with pytest.raises(ValueError, match=r"covs\[0\] is not positive definite"):
        backend(pairwise_matrix, means, -covs, [[0, 1]])
    with pytest.raises(TypeError, match="edges must be integers"):
        backend(pairwise_matrix, means, covs, [[0.5, 1]])
    with pytest.raises(ValueError, match=r"edges must have shape \(any, 2\), got \(2, 3\)"):
        backend(pairwise_matrix, means, covs, [[0, 1, 2], [1, 2, 3]])
    for options in ({"bandwidth": 0}, {"bandwidth": np.nan}, {"neighbors": 0}, {"threads": 0}):
        with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
            backend(pairwise_matrix, means, covs, [[0, 1]], **options)
