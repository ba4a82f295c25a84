"""Checks a sparse matrix before its library converts it to CSR, which trusts every index.

The core checks CSR itself.
"""

from typing import Any


def check_scipy_matrix(matrix: Any) -> None:
    """For SciPy's matrices and CuPy's. A DOK matrix is checked by its own conversion."""
    kind = getattr(matrix, "format", "csr").upper()
    if kind == "COO":
        _check_coordinates(kind, (matrix.row, matrix.col), matrix.data, matrix.shape)
    elif kind == "CSC":
        _check_compressed(kind, matrix.indptr, matrix.indices, matrix.data, matrix.shape[::-1], blocks=False)
    elif kind == "BSR":
        _check_compressed(kind, matrix.indptr, matrix.indices, matrix.data, matrix.shape, blocks=True)
    elif kind == "DIA":
        one_each = matrix.data.ndim == 2 and matrix.offsets.shape == matrix.data.shape[:1]
        _require(kind, one_each, "it must have one offset for each diagonal")
        _check_range(kind, abs(matrix.offsets.astype("int64")), 2**30)
    elif kind == "LIL":
        indices, values = (list(map(len, lists)) for lists in (matrix.rows, matrix.data))
        _require(kind, indices == values and len(values) == matrix.shape[0], "its rows and data do not match")


def check_torch_matrix(matrix: Any) -> None:
    kind = str(matrix.layout).removeprefix("torch.sparse_").upper()
    shape = tuple(matrix.shape)
    _require(kind, matrix.dense_dim() == 0, "both its dimensions must be sparse")
    if kind == "COO":
        # torch documents these two for a tensor with repeats. Merging those first would trust the indices.
        _check_coordinates(kind, tuple(matrix._indices()), matrix._values(), shape)
    elif kind == "BSR":
        _check_compressed(
            kind, matrix.crow_indices(), matrix.col_indices(), matrix.values(), shape, blocks=True
        )
    elif kind in ("CSC", "BSC"):
        values = matrix.values().mT if kind == "BSC" else matrix.values()
        _check_compressed(
            kind, matrix.ccol_indices(), matrix.row_indices(), values, shape[::-1], blocks=kind == "BSC"
        )


def _require(kind: str, holds: Any, problem: str) -> None:
    if not holds:
        raise ValueError(f"pairwise is not valid {kind}: {problem}")


def _check_range(kind: str, indices: Any, size: int) -> None:
    if len(indices):
        low, high = int(indices.min()), int(indices.max())
        _require(kind, low >= 0 and high < size, f"the index {low if low < 0 else high} is out of range")


def _check_coordinates(kind: str, coordinates: tuple[Any, ...], values: Any, shape: tuple[int, ...]) -> None:
    for indices, size in zip(coordinates, shape, strict=True):
        _require(
            kind, indices.ndim == 1 and indices.shape == values.shape, "it must have an index for each value"
        )
        _check_range(kind, indices, size)


def _check_compressed(
    kind: str, starts: Any, indices: Any, values: Any, shape: tuple[int, ...], *, blocks: bool
) -> None:
    """`shape` and the values' blocks have the compressed axis first."""
    _require(kind, values.ndim == (3 if blocks else 1), f"its values have shape {tuple(values.shape)}")
    block = tuple(values.shape[1:]) if blocks else (1, 1)
    tiles = all(side > 0 and size % side == 0 for size, side in zip(shape, block, strict=True))
    _require(kind, tiles, f"blocks of {block} do not tile it")
    _require(kind, tuple(indices.shape) == (len(values),), "it must have an index for each value")
    sound = (
        tuple(starts.shape) == (shape[0] // block[0] + 1,)
        and starts[0] == 0
        and starts[-1] <= len(indices)
        and (starts[1:] >= starts[:-1]).all()
    )
    _require(kind, sound, "its index pointers are out of order or range")
    _check_range(kind, indices, shape[1] // block[1])
