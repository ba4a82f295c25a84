import doctest
import subprocess
import sys

import numpy as np
import pytest
import torch

from pgmcore import _core, build_info, gaussian_kl, kernels, marginals, pairwise_matrix
from reference.graphs import mesh_edges, random_gaussians


@pytest.fixture
def problem(rng):
    return *random_gaussians(rng, 30), mesh_edges(rng, 30), rng.uniform(size=30)


def chain(means, covs, edges, unary):
    matrix = pairwise_matrix(means, covs, edges)
    return gaussian_kl(means, covs, means, covs), marginals(
        matrix, unary, solver="power", max_steps=10, tol=0
    )


def test_the_documented_examples_hold():
    failed, attempted = doctest.testmod(kernels)
    assert (failed, attempted > 0) == (0, True)


def test_cpu_tensors_give_tensors_with_the_same_values(problem):
    for tensor, array in zip(chain(*map(torch.tensor, problem)), chain(*problem), strict=True):
        np.testing.assert_array_equal(tensor.numpy(), array)


def test_tensors_mix_with_numpy_and_scipy_on_the_cpu(problem):
    means, covs, edges, unary = problem
    matrix = pairwise_matrix(means, covs, edges)
    expected = torch.tensor(marginals(matrix, unary))
    torch.testing.assert_close(marginals(matrix, torch.tensor(unary)), expected)
    torch.testing.assert_close(
        marginals(pairwise_matrix(torch.tensor(means), covs, edges).to_sparse_coo(), unary), expected
    )


def test_mixed_or_unknown_devices_are_named(problem):
    means, covs = (torch.tensor(x, device="meta") for x in problem[:2])
    with pytest.raises(ValueError, match="mixed devices: means on meta, covs on meta, edges on cpu"):
        pairwise_matrix(means, covs, problem[2])
    with pytest.raises(ValueError, match="must be on the CPU or a CUDA device, got meta"):
        gaussian_kl(means, covs, means, covs)


def test_a_gradient_is_never_dropped_silently(problem):
    means, covs = torch.tensor(problem[0], requires_grad=True), problem[1]
    with pytest.raises(ValueError, match="means_a requires grad"):
        gaussian_kl(means, covs, means, covs)
    with torch.no_grad():
        assert gaussian_kl(means, covs, means, covs).shape == (30, 30)


def test_the_extension_checks_what_the_wrappers_prepare(problem):
    means, covs = problem[:2]
    out = np.empty((30, 30), np.float32)
    frozen = np.frombuffer(out.tobytes(), np.float32).reshape(30, 30)
    for bad, message in [
        (out[:29], "shape"),
        (out.T, "contiguous"),
        (frozen, "writable"),
        (out.view("i4"), "float32"),
    ]:
        with pytest.raises((ValueError, TypeError), match=f"out must .*{message}"):
            _core.kernels.gaussian_kl(means, covs, means, covs, False, bad, None, 1)


def test_build_info_follows_the_simd_level_and_explains_a_missing_gpu(simd_level):
    info = build_info()
    assert info["simd"] == simd_level and simd_level in info["simd_levels"]
    assert info["threads"] >= 1
    assert bool(info["cuda_problem"]) != bool(info["cuda_devices"])


def test_the_kernels_import_no_heavy_library():
    code = "import sys, pgmcore; pgmcore.marginals([[0, 0], [0, 0]], [0.7]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "scipy", "cupy"} & set(modules)


@pytest.fixture
def real_gpu(gpu):
    if gpu.torch_device != "cuda":
        pytest.skip("needs a real GPU")


@pytest.mark.gpu
@pytest.mark.usefixtures("real_gpu")
def test_kernels_wait_for_earlier_work_on_the_current_stream(problem):
    with torch.cuda.stream(torch.cuda.Stream()):
        tensors = [torch.tensor(x, device="cuda") for x in problem]
        late = torch.full_like(tensors[0], torch.nan)
        torch.cuda._sleep(100_000_000)
        results = [result.cpu() for result in chain(late.copy_(tensors[0]), *tensors[1:])]
    for result, expected in zip(results, chain(*problem), strict=True):
        np.testing.assert_allclose(result.numpy(), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.gpu
@pytest.mark.usefixtures("real_gpu")
def test_a_cuda_graph_replays_the_solver_on_new_values(problem):
    means, covs, edges, unary = (torch.tensor(x, device="cuda") for x in problem)
    matrix, graph = pairwise_matrix(means, covs, edges), torch.cuda.CUDAGraph()
    expected = marginals(matrix, 1 - unary)
    with torch.cuda.graph(graph):
        result = marginals(matrix, unary)
    unary.copy_(1 - unary)
    graph.replay()
    torch.testing.assert_close(result, expected)


@pytest.mark.gpu
@pytest.mark.usefixtures("real_gpu")
def test_cupy_arrays_give_cupy_arrays(problem):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        results = [result.get() for result in chain(*map(cupy.asarray, problem))]
    for result, expected in zip(results, chain(*problem), strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5)


def test_dlpack_capsules_of_both_generations_are_read_and_a_read_only_one_is_not_written(problem):
    means, covs = problem[:2]
    expected = gaussian_kl(means, covs, means, covs)
    for version in (None, (1, 0)):
        out = np.zeros_like(expected)
        inputs = [array.__dlpack__(max_version=version) for array in (means, covs, means, covs)]
        _core.kernels.gaussian_kl(*inputs, False, out.__dlpack__(max_version=version), None, 1)
        np.testing.assert_array_equal(out, expected)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="out must be writable"):
        _core.kernels.gaussian_kl(*inputs, False, out.__dlpack__(max_version=(1, 0)), None, 1)
