import numpy as np
import pytest
import torch
from scipy import sparse

from pgmcore import _core
from pgmcore.kernels import build_info


class Backend:
    """Calls a kernel with its arrays on one device, and brings the result back as NumPy or SciPy."""

    def __init__(self, on_gpu=False, torch_device="cpu"):
        self.on_gpu, self.torch_device = on_gpu, torch_device

    def send(self, array):
        if not self.on_gpu:
            return array
        if not sparse.issparse(array):
            return torch.tensor(np.array(array), device=self.torch_device)
        array = array.tocsr()
        parts = map(self.send, (array.indptr, array.indices, array.data))
        return torch.sparse_csr_tensor(*parts, array.shape, check_invariants=False)

    def __call__(self, function, *arrays, **options):
        result = function(*map(self.send, arrays), **options)
        if not self.on_gpu:
            return result
        assert result.device.type == self.torch_device
        result = result.cpu()
        if result.layout == torch.strided:
            return result.numpy()
        parts = result.values(), result.col_indices(), result.crow_indices()
        return sparse.csr_array(tuple(part.numpy() for part in parts), result.shape)


@pytest.fixture
def gpu(gpu, monkeypatch):
    if build_info()["cuda_version"] != "emulated":
        return Backend(True, "cuda")
    for module in "pgmcore.kernels.arrays", "anet.model.fuse_operator":  # CPU tensors stand for the device's
        monkeypatch.setattr(f"{module}.torch_stream", lambda device: 0)
    return Backend(True)


@pytest.fixture(params=[*_core.simd_levels(), pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    if request.param == "cuda":
        yield request.getfixturevalue("gpu")
        return
    default = _core.simd_level()
    _core.set_simd_level(request.param)
    yield Backend()
    _core.set_simd_level(default)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
