"""Each kernel beside its peers, on equal threads. See docs/kernels.md for the command.

A group holds one operation at one size, so pytest-benchmark's ratios within it are the comparison.
"""

import numpy as np
import pytest
import torch
from scipy import sparse

from anet.model.fusion import fuse
from pgmcore import build_info, gaussian_kl, marginals, pairwise_matrix
from reference import fuse as eager
from reference.graphs import mesh_edges, random_gaussians

THREADS = torch.get_num_threads()  # OMP_NUM_THREADS sets it, and NumPy's too
STEPS = 50


def natural_terms(means, covs, xp=np):
    """Two (n, k) arrays whose product is the KL matrix: moments, and natural parameters."""
    rows, columns = np.tril_indices(means.shape[1])
    precision, log_det = xp.linalg.inv(covs), xp.linalg.slogdet(covs)[1][:, None]
    shifted, ones = (precision @ means[..., None])[..., 0], xp.ones_like(log_det)
    second = (covs + means[:, :, None] * means[:, None])[:, rows, columns]
    halved = (precision - precision * xp.eye(means.shape[1], dtype=covs.dtype, device=covs.device) / 2)[
        :, rows, columns
    ]
    constant = (log_det + (shifted * means).sum(1)[:, None] - means.shape[1]) / 2
    return xp.hstack([second, means, -log_det / 2, ones]), xp.hstack([halved, -shifted, ones, constant])


def product_kl(means_a, covs_a, means_b, covs_b, symmetric, xp=np):
    moments_a, natural_a = natural_terms(means_a, covs_a, xp)
    moments_b, natural_b = natural_terms(means_b, covs_b, xp)
    out = moments_a @ natural_b.T
    if symmetric:
        block = 64 if xp is np else len(out)  # on the CPU, the reverse direction stays in the cache
        for start in range(0, len(out), block):
            rows = out[start : start + block]
            xp.minimum(rows, natural_a[start : start + block] @ moments_b.T, out=rows)
    return out


def distributions_kl(means_a, covs_a, means_b, covs_b):
    normal = torch.distributions.MultivariateNormal
    a = normal(means_a[:, None], covs_a[:, None], validate_args=False)
    return torch.distributions.kl_divergence(a, normal(means_b, covs_b, validate_args=False))


def kept_weights(means, covs, edges, xp=np):
    """Given distinct edges, so it does less than the kernel, which also removes repeats."""
    moments, natural = natural_terms(means, covs, xp)

    def divergence(i, j):
        return xp.minimum(*(xp.einsum("ij,ij->i", moments[a], natural[b]) for a, b in ((i, j), (j, i))))

    sample = xp.asarray(np.random.default_rng(0).integers(0, len(means), (2, 3001)), device=means.device)
    kl, ends = divergence(*edges.T), xp.hstack([edges[:, 0], edges[:, 1]])
    order = xp.argsort(ends + xp.asarray(xp.tile(kl / (kl.max() + 1), (2,)), dtype=xp.float64))
    counts = xp.bincount(ends)
    rank = xp.empty_like(order)
    rank[order] = xp.arange(len(ends), device=means.device) - (xp.cumsum(counts, 0) - counts)[ends[order]]
    kept = (rank < 4).reshape(2, -1).any(0)
    return edges[kept].T, xp.exp(-kl[kept] / xp.median(divergence(*sample))) / 2


def scipy_pairwise(means, covs, edges):
    (i, j), same = kept_weights(means, covs, edges)
    upper = sparse.csr_array((same, (i.astype(np.int32), j.astype(np.int32))), (len(means),) * 2)
    upper.data += 1  # so that the sum drops no weight of zero
    graph = upper + upper.T
    same = graph.data - 1
    blocks = np.stack([same, 0.5 - same, 0.5 - same, same], 1).reshape(-1, 2, 2)
    return sparse.bsr_array((blocks, graph.indices, graph.indptr), (2 * len(means),) * 2).tocsr()


def torch_pairwise(means, covs, edges):
    (i, j), same = kept_weights(means, covs, edges, torch)
    rows = torch.cat([2 * i, 2 * i, 2 * i + 1, 2 * i + 1])
    columns = torch.cat([2 * j, 2 * j + 1, 2 * j, 2 * j + 1])
    places = torch.stack([torch.cat([rows, columns]), torch.cat([columns, rows])])
    values = torch.cat([same, 0.5 - same, 0.5 - same, same] * 2)
    return torch.sparse_coo_tensor(places, values, (2 * len(means),) * 2).to_sparse_csr()


def sparse_marginals(matrix, unary, solver):
    """The same steps with no stopping test, on SciPy or torch."""
    p = unary.reshape(-1)
    own = p * p
    for _ in range(STEPS):
        q = matrix @ p
        q += own * p
        if solver == "pgm":
            q *= p
        if solver == "sgm":
            q /= q.max()
        else:
            q[::2] /= q[::2] + q[1::2]
            q[1::2] = 1 - q[::2]
        p = q
    return p.reshape(-1, 2) / (p[::2] + p[1::2])[:, None]


def numpy_lbp(matrix, unary):
    """Updates all messages at once, as odds, for the blocks that `pairwise_matrix` writes."""
    same = matrix[::2, ::2].tocoo()
    reverse, weight = np.argsort(same.col, kind="stable"), same.data.astype(float)
    own, incoming = np.log(unary[:, 0] / unary[:, 1], dtype=float), np.ones(same.nnz)
    for _ in range(STEPS):
        odds = np.exp(own + np.bincount(same.row, np.log(incoming), len(own)))
        rest = odds[same.row] / incoming
        incoming = ((weight * rest + (0.5 - weight)) / ((0.5 - weight) * rest + weight))[reverse]
    return np.stack([odds, np.ones_like(odds)], 1) / (1 + odds[:, None])


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda" and not (build_info()["cuda_devices"] and torch.cuda.is_available()):
        pytest.skip("needs a GPU")
    return request.param


def place(device, *arrays):
    return [torch.tensor(array, device=device) for array in arrays] if device == "cuda" else arrays


def measure(benchmark, device, group, call, record=True):
    """On a GPU, times 20 calls: replayed from a CUDA graph if they can be recorded."""
    benchmark.group = f"{device}: {group}"
    if device == "cpu":
        call()
        return benchmark(call)

    def repeat():
        for _ in range(20):
            call()

    result = call()
    if record:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            repeat()
    benchmark.group += ", 20 calls"
    benchmark(lambda: (graph.replay() if record else repeat(), torch.cuda.synchronize()))
    return result


def on_host(array):
    return array.detach().cpu().numpy() if torch.is_tensor(array) else array


KL_CASES = [
    (*case, form)
    for case in [
        (1, 3, "float32", None),
        (100, 3, "float32", None),
        (2000, 3, "float32", None),
        (2000, 3, "float32", "min"),
        (2000, 3, "float64", None),
        (6000, 3, "float32", None),
        (2000, 1, "float32", None),
        (1000, 16, "float32", None),
        (1000, 16, "float64", None),
        (1000, 16, "float64", "min"),
        (200, 64, "float32", None),
    ]
    for form in ["pgmcore", "matrix product"] + ["torch.distributions"] * (case[0] <= 100)
]


@pytest.mark.parametrize(("count", "dimension", "dtype", "symmetric", "form"), KL_CASES)
def test_gaussian_kl(benchmark, device, count, dimension, dtype, symmetric, form):
    rng = np.random.default_rng(0)
    host = [*random_gaussians(rng, count, dimension, dtype), *random_gaussians(rng, count, dimension, dtype)]
    inputs = place(device, *host)
    tensors = [torch.as_tensor(x) for x in inputs]
    call = {
        "pgmcore": lambda: gaussian_kl(*inputs, symmetric=symmetric, threads=THREADS),
        "matrix product": lambda: product_kl(*inputs, symmetric, np if device == "cpu" else torch),
        "torch.distributions": lambda: distributions_kl(*tensors),
    }[form]
    # torch's inverse and Cholesky factorisation wait for the device, so they cannot be recorded.
    result = measure(
        benchmark,
        device,
        f"`gaussian_kl`; {count:,} x {count:,}, d = {dimension}, {dtype}" + ', "min"' * bool(symmetric),
        call,
        form == "pgmcore",
    )
    np.testing.assert_allclose(on_host(result), gaussian_kl(*host, symmetric=symmetric), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("form", ["pgmcore", "sparse"])
@pytest.mark.parametrize("nodes", [1000, 10_000, 100_000])
def test_pairwise_matrix(benchmark, device, nodes, form):
    rng = np.random.default_rng(0)
    host = *random_gaussians(rng, nodes), mesh_edges(rng, nodes)
    inputs = place(device, *host)
    peer = scipy_pairwise if device == "cpu" else torch_pairwise
    call = (lambda: pairwise_matrix(*inputs, threads=THREADS)) if form == "pgmcore" else lambda: peer(*inputs)
    result = measure(benchmark, device, f"`pairwise_matrix`; {nodes:,} nodes", call, record=False)
    values, expected = (
        result.data if device == "cpu" else on_host(result.values()),
        pairwise_matrix(*host).data,
    )
    assert abs(len(values) / len(expected) - 1) < 1e-3  # rounding may swap two neighbours
    assert abs(values.std() - expected.std()) < 0.01  # the two sample different pairs for the median


@pytest.fixture(scope="module", params=[1000, 10_000, 100_000])
def graph_problem(request):
    rng, nodes = np.random.default_rng(0), request.param
    foreground = rng.uniform(0.05, 0.95, nodes).astype(np.float32)
    matrix = pairwise_matrix(*random_gaussians(rng, nodes), mesh_edges(rng, nodes))
    return matrix, np.stack([foreground, 1 - foreground], 1)


@pytest.mark.parametrize("form", ["pgmcore", "sparse"])
@pytest.mark.parametrize("solver", ["pgm", "power", "sgm"])
def test_marginals(benchmark, device, graph_problem, solver, form):
    matrix, unary = graph_problem
    if device == "cuda":
        *parts, unary = place(device, matrix.indptr, matrix.indices, matrix.data, unary)
        matrix = torch.sparse_csr_tensor(*parts, matrix.shape)
    call = {
        "pgmcore": lambda: marginals(matrix, unary, solver=solver, max_steps=STEPS, tol=0, threads=THREADS),
        "sparse": lambda: sparse_marginals(matrix, unary, solver),
    }[form]
    result = measure(benchmark, device, f"`marginals`, `{solver}`; {len(unary):,} nodes", call)
    expected = marginals(*graph_problem, solver=solver, max_steps=STEPS, tol=0)
    assert np.abs(on_host(result) - expected).mean() < 1e-3


@pytest.mark.parametrize("form", ["pgmcore", "BLAS"])
@pytest.mark.parametrize("solver", ["power", "sgm"])
def test_dense_marginals(benchmark, solver, form):
    rng = np.random.default_rng(0)
    matrix, unary = rng.random((1000, 1000), np.float32) / 500, rng.dirichlet([2, 2], 500).astype(np.float32)
    call = {
        "pgmcore": lambda: marginals(matrix, unary, solver=solver, max_steps=STEPS, tol=0, threads=THREADS),
        "BLAS": lambda: sparse_marginals(matrix, unary, solver),
    }
    result = measure(benchmark, "cpu", f"`marginals`, `{solver}`; 500 nodes, dense", call[form])
    np.testing.assert_allclose(result, call["BLAS"](), atol=1e-4)


@pytest.mark.parametrize("form", ["pgmcore", "NumPy"])
def test_lbp(benchmark, graph_problem, form):
    matrix, unary = graph_problem
    weak = matrix.copy()
    weak.data = (weak.data + 0.75) / 4  # ties so weak that both orders of updating reach the same beliefs
    call = {
        "pgmcore": lambda: marginals(weak, unary, solver="lbp", max_steps=STEPS, tol=0),
        "NumPy": lambda: numpy_lbp(weak, unary),
    }
    result = measure(benchmark, "cpu", f"`marginals`, `lbp`; {len(unary):,} nodes", call[form])
    np.testing.assert_allclose(result, call["pgmcore"](), atol=1e-3)


@pytest.mark.parametrize("form", ["pgmcore", "PyMaxflow"])
def test_maxflow(benchmark, graph_problem, form):
    matrix, unary = graph_problem
    edges = sparse.triu(matrix[::2, ::2]).tocoo()  # the peer is spared this, and the checks

    def peer():
        graph = pytest.importorskip("maxflow").Graph[float](len(unary), edges.nnz)
        nodes = graph.add_nodes(len(unary))
        graph.add_edges(edges.row, edges.col, 2 * edges.data, 2 * edges.data)
        graph.add_grid_tedges(nodes, *unary.T)
        graph.maxflow()
        return ~graph.get_grid_segments(nodes)

    call = {"pgmcore": lambda: marginals(matrix, unary, solver="maxflow")[:, 0], "PyMaxflow": peer}
    result = measure(benchmark, "cpu", f"`marginals`, `maxflow`; {len(unary):,} nodes", call[form])
    assert (result != call["pgmcore"]()).mean() < 1e-4


@pytest.mark.parametrize("form", ["pgmcore", "eager", "compiled"])
@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize(
    ("batch", "side", "size"), [(1, 64, None), (8, 352, None), (8, 88, (352, 352)), (4, 1000, (100, 100))]
)
def test_fuse(benchmark, device, batch, side, size, backward, form):
    torch.manual_seed(0)
    torch.compiler.reset()
    inputs = [
        torch.randn(shape, device=device, requires_grad=backward)
        for shape in [(batch, 1, side, side), (batch, 2)]
    ]
    function = {"pgmcore": fuse, "eager": eager.fuse, "compiled": torch.compile(eager.fuse, dynamic=False)}[
        form
    ]
    upstream = torch.randn_like(eager.fuse(*inputs, size))

    def call(function=function):
        out = function(*inputs, size)
        return torch.autograd.grad(out, inputs, upstream)[0] if backward else out

    resized = f", to {size[0]} x {size[1]}" if size else ""
    group = f"`fuse`{' and its gradient' * backward}; {batch} x {side:,} x {side:,}{resized}"
    torch.testing.assert_close(measure(benchmark, device, group, call), call(eager.fuse))


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_copy_bandwidth(benchmark, device):
    source = torch.randn(2**27, device=device)
    target = torch.empty_like(source)
    assert measure(benchmark, device, "copy, 1 GiB moved", lambda: target.copy_(source)).equal(source)
