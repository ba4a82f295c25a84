"""A damaged sparse matrix of any layout is an error, never a crash."""

import numpy as np
import pytest
import torch
from scipy import sparse

from pgmcore import marginals

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")

DENSE = np.random.default_rng(0).random((8, 8), np.float32)
UNARY = [0.2, 0.7, 0.4, 0.9]
BAD_INDICES = [-1, 99, 2**30]
TORCH_INDICES = {
    torch.sparse_coo: ["_indices"],
    torch.sparse_csr: ["crow_indices", "col_indices"],
    torch.sparse_csc: ["ccol_indices", "row_indices"],
    torch.sparse_bsr: ["crow_indices", "col_indices"],
    torch.sparse_bsc: ["ccol_indices", "row_indices"],
}


def scipy_matrix(kind):
    return (
        sparse.bsr_array(DENSE, blocksize=(2, 4)) if kind == "bsr" else sparse.coo_array(DENSE).asformat(kind)
    )


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
def test_every_sound_layout_gives_the_dense_result(kind):
    np.testing.assert_allclose(marginals(scipy_matrix(kind), UNARY), marginals(DENSE, UNARY), atol=1e-6)


@pytest.mark.parametrize("index", BAD_INDICES)
@pytest.mark.parametrize(
    ("kind", "part"),
    [
        ("coo", "row"),
        ("coo", "col"),
        *((kind, part) for kind in ("csr", "csc", "bsr") for part in ("indices", "indptr")),
    ],
)
def test_an_index_out_of_range(kind, part, index):
    matrix = scipy_matrix(kind)
    getattr(matrix, part)[1] = index
    with pytest.raises(ValueError, match=f"not valid {kind.upper()}.*range"):
        marginals(matrix, UNARY)


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "bsr", "dia", "lil"])
def test_too_few_values(kind):
    matrix = scipy_matrix(kind)
    matrix.data = matrix.data[:-1]
    with pytest.raises(ValueError, match="pairwise"):
        marginals(matrix, UNARY)


@pytest.mark.parametrize("index", BAD_INDICES)
@pytest.mark.parametrize(
    ("layout", "part"), [(key, part) for key in TORCH_INDICES for part in TORCH_INDICES[key]], ids=str
)
def test_an_index_out_of_range_in_torch(layout, part, index):
    blocks = (2, 4) if layout in (torch.sparse_bsr, torch.sparse_bsc) else None
    matrix = torch.tensor(DENSE).to_sparse(layout=layout, blocksize=blocks)
    np.testing.assert_allclose(marginals(matrix, UNARY), marginals(DENSE, UNARY), atol=1e-6)
    getattr(matrix, part)()[..., 1] = index
    with pytest.raises(ValueError, match=r"not valid.*range"):
        marginals(matrix, UNARY)
