"""The kernels as the pipeline calls them: batches in host memory, with labels, clamps and starts."""

import numpy as np
import pytest
from scipy import sparse

from pgmcore import build_info
from pgmcore._core.kernels import graph_round
from reference import marginals, pairwise
from reference.gaussian_kl import gaussian_kl
from reference.graphs import mesh_edges, random_gaussians

BANDWIDTHS = (4.0, 9.0, 20.0)


def make_graph(rng, nodes, plain=False):
    means, covs = random_gaussians(rng, nodes)
    edges = mesh_edges(rng, nodes) if nodes else np.zeros((0, 2), int)
    entries = rng.permutation(np.vstack([edges, edges[:, ::-1]]))
    rows, columns = entries[np.argsort(entries[:, 0], kind="stable")].T
    graph = {
        "gaussians": np.hstack([means, covs.reshape(-1, 9)]),
        "row_start": np.searchsorted(rows, np.arange(nodes + 1)).astype(np.int32),
        "neighbour": columns.astype(np.int32),
        "unary": rng.uniform(0.05, 0.95, nodes).astype(np.float32),
        "probability": rng.uniform(0.05, 0.95, nodes).astype(np.float32),
        "kept": np.full(len(rows), 9, np.uint8),
    }
    for name in ["divergence", "same"] + ([] if plain else ["differ"]):
        graph[name] = np.full(len(rows), np.nan, np.float32)
    if not plain:
        graph["labels"] = rng.integers(0, 2, nodes, np.uint8)
        graph["clamp"] = rng.choice(np.int8([-1, 0, 0, 0, 1]), nodes)
    return graph | {"start": graph["probability"].copy(), "inputs": (means, covs, edges)}


def matrix_of(graph):
    shape = (len(graph["unary"]),) * 2
    same, differ = (
        sparse.csr_array((graph.get(name, 0 * graph["same"]), graph["neighbour"], graph["row_start"]), shape)
        for name in ("same", "differ")
    )
    return sparse.kron(same, np.eye(2)) + sparse.kron(differ, 1 - np.eye(2))


def solve(graphs, solver, on_gpu, steps=6):
    graph_round(graphs, 4, BANDWIDTHS, solver, 1.5, steps, 0, on_gpu, 3)


def test_weights_follow_the_labels_of_an_edges_ends(backend, rng):
    labelled, plain = make_graph(rng, 45), make_graph(rng, 30, plain=True)
    labelled["kl"] = np.full((45, 45), np.nan, np.float32)
    solve([labelled, make_graph(rng, 0), plain], "power", backend.on_gpu)
    labels, gaussians = labelled["labels"], labelled["inputs"][:2]
    by_label = pairwise.pairwise_matrix(
        *labelled["inputs"], lambda i, j: np.take(BANDWIDTHS, labels[i] + labels[j])
    )
    assert abs(matrix_of(labelled) - by_label).max() < 4e-6
    assert (
        abs(
            matrix_of(plain) - pairwise.pairwise_matrix(*plain["inputs"], BANDWIDTHS[0], repulsion=False)
        ).max()
        < 4e-6
    )
    np.testing.assert_allclose(labelled["kl"], gaussian_kl(*gaussians, *gaussians), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("solver", ["pgm", "power", "sgm"])
def test_each_graph_of_a_batch_is_solved_from_its_start_under_its_clamps(backend, rng, solver):
    graphs = [make_graph(rng, nodes, plain=nodes == 33) for nodes in (1, 8300, 33, 200, 16)]
    solve(graphs, solver, backend.on_gpu)
    for graph in graphs:
        expected = marginals.iterate(
            matrix_of(graph), graph["unary"], solver, 1.5, 6, 0, graph["start"], graph.get("clamp")
        )
        np.testing.assert_allclose(graph["probability"], expected[:, 0], atol=2e-5)  # see test_marginals.py


def test_maxflow_finds_the_best_labelling_that_obeys_the_clamps(backend, rng):
    graphs = [make_graph(rng, 10) for _ in range(5)]
    solve(graphs, "maxflow", backend.on_gpu)
    for graph in graphs:
        x = marginals.labellings(10)
        x = x[((1 - 2 * x) * graph["clamp"] >= 0).all(1)]
        best = x[marginals.cut_energy(matrix_of(graph), graph["unary"], 1.5, x).argmin()]
        np.testing.assert_array_equal(graph["probability"], 1 - best)


def test_lbp_treats_a_clamp_as_a_certain_unary_term(rng):
    graph = make_graph(rng, 3)  # a path
    graph["clamp"][:] = 0, -1, 0
    solve([graph], "lbp", False)
    exact = marginals.exact_marginals(matrix_of(graph), graph["unary"] * [1, 0, 1], 1.5)
    np.testing.assert_allclose(graph["probability"], exact[:, 0], atol=1e-5)


@pytest.mark.skipif(build_info()["cuda_devices"] > 0, reason="there is a GPU")
def test_asking_for_a_missing_gpu_says_why(rng):
    with pytest.raises(RuntimeError) as caught:
        solve([make_graph(rng, 3)], "pgm", on_gpu=True)
    assert str(caught.value) == f"device 'cuda' is not available: {build_info()['cuda_problem']}"
