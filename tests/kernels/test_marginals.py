import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from pgmcore import marginals, pairwise_matrix
from reference import marginals as reference
from reference.graphs import mesh_edges, random_gaussians

ITERATIONS = ["pgm", "power", "sgm"]
SOLVERS = [*ITERATIONS, "lbp", "maxflow", "maxflow_printed"]

# A step rounds each probability by a few 1e-7. "power" and "sgm" average earlier errors, so those at most add
# up; "pgm" can double them at each step while a node is undecided, hence its few steps here.
STEPS = {"pgm": 6, "power": 25, "sgm": 25}
TOLERANCE = 2e-5


def mesh_problem(rng, nodes, edges=None, **options):
    edges = mesh_edges(rng, nodes) if edges is None else edges
    matrix = pairwise_matrix(*random_gaussians(rng, nodes), edges, **options)
    return matrix, rng.uniform(0.02, 0.98, nodes).astype(np.float32)


def with_label_priors(rng, matrix):
    """Eq. 20: the two labels no longer have the same weights."""
    prior = sparse.diags_array(reference.both(rng.uniform(0.2, 0.8, matrix.shape[0] // 2)).ravel())
    return sparse.csr_array(prior @ matrix @ prior).sorted_indices()


def assert_iterates_like_reference(backend, matrix, unary, solver, **options):
    actual = backend(
        marginals, matrix, unary, solver=solver, unary_weight=1.5, max_steps=STEPS[solver], tol=0, **options
    )
    assert actual.dtype == np.float32
    np.testing.assert_allclose(
        actual, reference.iterate(matrix, unary, solver, 1.5, STEPS[solver]), atol=TOLERANCE
    )


@pytest.mark.parametrize("solver", ITERATIONS)
@pytest.mark.parametrize("repulsion", [True, False])
@pytest.mark.parametrize("nodes", [1, 7, 8, 9, 300])
def test_iterations_match_the_reference(backend, rng, nodes, repulsion, solver):
    assert_iterates_like_reference(backend, *mesh_problem(rng, nodes, repulsion=repulsion), solver)


@pytest.mark.parametrize("solver", ITERATIONS)
def test_a_large_graph_matches_the_reference_on_any_number_of_threads(backend, rng, solver):
    matrix, unary = mesh_problem(rng, 17_001)
    assert_iterates_like_reference(backend, matrix, unary, solver, threads=3)
    one, three = (backend(marginals, matrix, unary, solver=solver, max_steps=5, threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("solver", ITERATIONS)
@pytest.mark.parametrize("same_for_both_labels", [True, False])
@pytest.mark.parametrize("nodes", [1, 15, 16, 17, 130])
def test_a_filled_matrix_matches_the_reference(backend, rng, nodes, same_for_both_labels, solver):
    same, differ = rng.random((2, nodes, nodes)) / nodes
    matrix = np.kron(same, np.eye(2)) + np.kron(differ, 1 - np.eye(2))
    if not same_for_both_labels:
        matrix[-1, -1] += 1
    assert_iterates_like_reference(backend, matrix, rng.uniform(0.02, 0.98, nodes), solver)


def test_a_filled_matrix_gives_the_same_on_any_number_of_threads(rng):
    matrix, unary = rng.random((1800, 1800), np.float32) / 900, rng.random(900)
    np.testing.assert_array_equal(*(marginals(matrix, unary, max_steps=5, threads=n) for n in (1, 3)))


@pytest.mark.parametrize("solver", ITERATIONS)
@pytest.mark.parametrize("form", ["dense", "csc", "int64", "unsorted with repeats"])
def test_any_matrix_in_any_form(backend, rng, form, solver):
    matrix = sparse.random_array((42, 42), density=0.3, format="csr", rng=rng)
    if form == "int64":
        matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    elif form == "unsorted with repeats":
        matrix = sparse.csr_array((matrix.data, rng.integers(0, 42, matrix.nnz), matrix.indptr), (42, 42))
    else:
        matrix = matrix.toarray() if form == "dense" else matrix.tocsc()
    assert_iterates_like_reference(backend, matrix, rng.uniform(0.1, 0.9, 21), solver)


def test_sgm_reaches_the_leading_eigenvector(backend, rng):
    matrix, unary = mesh_problem(rng, 12)
    full = matrix.toarray() + np.diag((2 * reference.both(unary).ravel()) ** 2)
    vector = np.linalg.eigh(full)[1][:, -1].reshape(-1, 2)
    actual = backend(marginals, matrix, unary, solver="sgm", unary_weight=2, max_steps=1000, tol=1e-7)
    np.testing.assert_allclose(actual, vector / vector.sum(1, keepdims=True), atol=1e-4)


def test_pgm_equals_reweighting_the_matrix_itself(rng):
    matrix, unary = mesh_problem(rng, 10)
    p = reference.both(unary).ravel()
    full = p[:, None] * (matrix.toarray() + np.diag(p**2))
    for _ in range(5):
        product = (full @ p).reshape(-1, 2)
        previous, p = p, (product / product.sum(1, keepdims=True)).ravel()
        full *= (p / previous)[:, None]
    np.testing.assert_allclose(marginals(matrix, unary, max_steps=5).ravel(), p, atol=TOLERANCE)


@pytest.mark.parametrize("solver", ITERATIONS)
def test_stops_at_the_first_step_that_moves_less_than_tol(backend, rng, solver):
    matrix, unary = mesh_problem(rng, 11)
    early = reference.iterate(matrix, unary, solver, 1, 100, tol=0.02)
    assert np.abs(early - reference.iterate(matrix, unary, solver, 1, 100)).max() > 1e-3
    np.testing.assert_allclose(backend(marginals, matrix, unary, solver=solver, tol=0.02), early, atol=1e-4)


@pytest.mark.parametrize("solver", ITERATIONS)
def test_isolated_nodes_follow_their_unary_term(backend, solver):
    unary, matrix = np.array([0, 0.3, 0.5, 0.6, 1]), sparse.csr_array((10, 10))
    result = backend(marginals, matrix, unary, solver=solver)
    np.testing.assert_allclose(result[:, 0], [0, 0, 0.5, 1, 1], atol=1e-3)
    np.testing.assert_allclose(
        backend(marginals, matrix, unary, solver=solver, unary_weight=0)[:, 0], unary, atol=1e-7
    )


@pytest.mark.parametrize(("solver", "expected"), [("lbp", [0, 0.3, 0.6, 1]), ("maxflow", [0, 0, 1, 1])])
def test_isolated_nodes_under_the_other_solvers(solver, expected):
    result = marginals(np.zeros((8, 8)), [0, 0.3, 0.6, 1], solver=solver)
    np.testing.assert_allclose(result[:, 0], expected, atol=1e-7)


@given(st.integers(0, 2**32), st.integers(2, 10), st.booleans(), st.booleans(), st.floats(0, 3))
def test_lbp_is_exact_on_trees(seed, nodes, repulsion, priors, unary_weight):
    rng = np.random.default_rng(seed)
    edges = rng.permutation(nodes)[[[i, rng.integers(i)] for i in range(1, nodes)]]
    matrix, unary = mesh_problem(rng, nodes, edges, repulsion=repulsion, neighbors=None)
    matrix = with_label_priors(rng, matrix) if priors else matrix
    actual = marginals(matrix, unary, solver="lbp", unary_weight=unary_weight, tol=1e-9)
    np.testing.assert_allclose(actual, reference.exact_marginals(matrix, unary, unary_weight), atol=1e-5)


def test_lbp_is_close_on_a_loopy_graph_with_weak_ties(rng):
    matrix, unary = mesh_problem(rng, 12, repulsion=False)
    exact = reference.exact_marginals(matrix / 3, unary, 1)
    assert np.abs(exact[:, 0] - unary).max() > 0.1
    np.testing.assert_allclose(marginals(matrix / 3, unary, solver="lbp"), exact, atol=0.02)


def test_lbp_survives_a_hub_whose_odds_overflow_on_the_way():
    leaves = 4001
    edges = [[0, leaf] for leaf in range(1, leaves + 1)]
    matrix = pairwise_matrix(np.zeros((leaves + 1, 1)), np.ones((leaves + 1, 1, 1)), edges)
    unary = [0.5] + [0.75] * 2001 + [0.25] * 2000
    np.testing.assert_allclose(marginals(matrix, unary, solver="lbp")[:, 0], 0.75, atol=1e-5)


@pytest.mark.parametrize("value", [0, 0.2])
def test_lbp_refuses_an_asymmetric_matrix(value):
    matrix = np.zeros((4, 4))
    matrix[0, 2], matrix[2, 0] = 0.4, value
    with pytest.raises(ValueError, match="'lbp' needs a symmetric pairwise matrix"):
        marginals(matrix, [0.5, 0.5], solver="lbp")


@given(st.integers(0, 2**32), st.integers(1, 10), st.booleans(), st.booleans(), st.floats(0, 6))
def test_maxflow_finds_the_least_energy(seed, nodes, printed, priors, unary_weight):
    rng = np.random.default_rng(seed)
    matrix, unary = mesh_problem(rng, nodes, rng.integers(0, nodes, (2 * nodes, 2)))
    matrix = with_label_priors(rng, matrix) if priors else matrix
    result = marginals(
        matrix, unary, solver="maxflow_printed" if printed else "maxflow", unary_weight=unary_weight
    )
    assert np.isin(result, [0, 1]).all()
    found = reference.cut_energy(matrix, unary, unary_weight, result[None, :, 1].astype(int), printed)
    least = reference.cut_energy(matrix, unary, unary_weight, reference.labellings(nodes), printed).min()
    assert found[0] <= least + 1e-5  # lambda is rounded to float32


@given(
    st.integers(0, 2**32), st.integers(2, 900), st.sampled_from([0.25, 1, 16]), st.booleans(), st.booleans()
)
def test_maxflow_gives_scipys_cut_and_ties_to_the_background(seed, nodes, unary_weight, mesh, symmetric):
    rng = np.random.default_rng(seed)
    i, j = (mesh_edges(rng, nodes) if mesh else rng.integers(0, nodes, (3 * nodes, 2))).T
    # Small whole costs are exact on both sides, and tie often.
    weights = sparse.csr_array((rng.integers(0, 4, len(i)), (i, j)), (nodes, nodes))
    weights = weights + weights.T if symmetric else weights
    lean = rng.integers(-4, 5, nodes)
    matrix, unary = sparse.kron(weights / 16, np.eye(2)), 0.5 + lean / 8
    result = marginals(matrix, unary, solver="maxflow", unary_weight=unary_weight)
    expected = reference.source_side(weights + weights.T, 4 * unary_weight * lean)
    np.testing.assert_array_equal(result[:, 0], expected)


@given(st.integers(0, 2**32), st.sampled_from(["pgm", "power", "sgm", "lbp"]))
def test_swapping_the_labels_or_renumbering_the_nodes_does_the_same_to_the_result(seed, solver):
    rng = np.random.default_rng(seed)
    matrix, unary = mesh_problem(rng, 20, repulsion=False)
    order = rng.permutation(20)
    rows = (2 * order[:, None] + [1, 0]).ravel()
    options = {"solver": solver, "max_steps": 300 if solver == "lbp" else 5, "tol": 0}
    matrix = matrix.toarray() / 4  # weak enough that belief propagation has one fixed point
    moved = marginals(matrix[np.ix_(rows, rows)], reference.both(unary)[order, ::-1] / 2, **options)
    np.testing.assert_allclose(moved, marginals(matrix, unary, **options)[order, ::-1], atol=TOLERANCE)


@pytest.mark.parametrize("solver", SOLVERS)
def test_empty_inputs_give_an_empty_result(solver):
    assert marginals(sparse.csr_array((0, 0)), np.zeros((0, 2)), solver=solver).shape == (0, 2)


@pytest.mark.parametrize("value", [-0.1, np.nan, np.inf])
def test_names_a_bad_probability(backend, rng, value):
    matrix, unary = mesh_problem(rng, 9)
    bad = np.where(np.arange(9) == 6, value, unary)
    for form in bad, np.stack([unary, bad], 1):
        with pytest.raises(ValueError, match=rf"unary\[6\] must be .* between 0 and 1.*{value}"):
            backend(marginals, matrix, form)
    matrix.data[-1] = value
    for form in matrix, matrix.toarray():
        with pytest.raises(ValueError, match=f"pairwise must hold .* got {value}"):
            backend(marginals, form, unary)


@pytest.mark.parametrize("part", ["indices", "indptr"])
@pytest.mark.parametrize("value", [-1, 10_000])
def test_refuses_a_corrupt_sparse_matrix(backend, rng, part, value):
    matrix, unary = mesh_problem(rng, 9)
    getattr(matrix, part)[3] = value
    with pytest.raises(ValueError, match="pairwise is not valid CSR"):
        backend(marginals, matrix, unary)


def test_bad_arguments_are_named(backend, rng):
    matrix, unary = mesh_problem(rng, 9)
    with pytest.raises(ValueError, match=r"pairwise must have shape \(16, 16\)"):
        backend(marginals, matrix, unary[:8])
    with pytest.raises(ValueError, match=r"unary must have shape \(any, 2\), got \(9, 3\)"):
        backend(marginals, matrix, np.ones((9, 3)))
    with pytest.raises(ValueError, match="not both zero"):
        backend(marginals, matrix, np.zeros((9, 2)))
    for name, value in [("solver", "icm"), ("unary_weight", -1), ("max_steps", -1), ("tol", np.nan)]:
        with pytest.raises(ValueError, match=f"{name} must be"):
            backend(marginals, matrix, unary, **{name: value})
    with pytest.raises(TypeError, match="max_steps must be an integer"):
        backend(marginals, matrix, unary, max_steps=2.5)


@pytest.mark.gpu
@pytest.mark.parametrize("solver", ["lbp", "maxflow"])
def test_cpu_solvers_refuse_gpu_arrays(gpu, rng, solver):
    with pytest.raises(ValueError, match="runs on the CPU only"):
        gpu(marginals, *mesh_problem(rng, 4), solver=solver)
