"""The kernels in worker processes, and over many calls."""

import ctypes
import gc
import sys
from contextlib import suppress

import numpy as np
import pytest
import torch

from anet.model.fusion import fuse
from pgmcore import build_info, gaussian_kl, marginals, pairwise_matrix
from reference.graphs import mesh_edges, random_gaussians


def every_kernel(seed):
    """Large enough for each to use the thread pool."""
    rng, nodes, threads = np.random.default_rng(seed), 17_000, torch.get_num_threads()
    means, covs = (np.concatenate([part] * 100) for part in random_gaussians(rng, nodes // 100))
    matrix = pairwise_matrix(means, covs, mesh_edges(rng, nodes), threads=2)
    logits = [torch.from_numpy(rng.normal(size=shape)).requires_grad_() for shape in [(2, 1, 9, 9), (2, 2)]]
    torch.set_num_threads(2)
    fused = fuse(*logits, 300)
    torch.set_num_threads(threads)
    return [
        torch.as_tensor(result)
        for result in (
            gaussian_kl(means[:200], covs[:200], means[:300], covs[:300], threads=2),
            marginals(matrix, rng.uniform(size=nodes), max_steps=3, threads=2),
            fused.detach(),
            *torch.autograd.grad(fused, logits, fused.detach()),
        )
    ]


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_forked_dataloader_workers_give_the_same_results():
    expected = [every_kernel(seed) for seed in range(2)]  # so the pool is running at the fork
    loader = torch.utils.data.DataLoader(
        range(2), None, num_workers=2, collate_fn=every_kernel, multiprocessing_context="fork", timeout=600
    )
    torch.testing.assert_close(list(loader), expected, rtol=0, atol=0)


def heap_bytes():
    """What malloc has handed out. Unlike the resident size, it shows a leak of a few bytes a call."""

    class Usage(ctypes.Structure):
        _fields_ = [("counts", ctypes.c_size_t * 10)]

    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Usage
    gc.collect()
    counts = mallinfo2().counts
    return counts[4] + counts[7]  # hblkhd and uordblks


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33")
@pytest.mark.skipif(build_info()["cuda_version"] == "emulated", reason="the sanitizer replaces malloc")
def test_ten_thousand_calls_keep_memory_flat(rng):
    arrays = *random_gaussians(rng, 9), mesh_edges(rng, 9), rng.uniform(size=9)
    logits = [torch.randn(shape, requires_grad=True) for shape in [(1, 1, 4, 4), (1, 2)]]

    def twenty_calls():
        for convert in np.array, torch.tensor:
            means, covs, edges, unary = map(convert, arrays)
            gaussian_kl(means, covs, means, covs)
            matrix = pairwise_matrix(means, covs, edges)
            for solver in "pgm", "sgm", "lbp", "maxflow":
                marginals(matrix, unary, solver=solver)
            with suppress(ValueError):
                gaussian_kl(means, -covs, means, covs)
            with suppress(ValueError):
                marginals(matrix, -unary)
            torch.autograd.grad(fuse(*logits, 9).sum(), logits)

    usage = []
    for rounds in 50, 500:
        for _ in range(rounds):
            twenty_calls()
        sys._clear_type_cache()  # it keeps up to 4,096 attribute names alive
        usage.append((heap_bytes(), sys.getallocatedblocks()))
    # One of the twenty losing the smallest block would add 16,000 bytes, or 500 of Python's blocks.
    assert (np.diff(usage, axis=0) < [16_000, 500]).all()
