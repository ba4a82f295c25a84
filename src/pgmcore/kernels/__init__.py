"""The graph kernels that ``infer`` runs on, for NumPy arrays, torch tensors and CuPy arrays.

Results belong to the library and device of the arguments. On a GPU the work goes on the current stream.
"""

from __future__ import annotations

import math
import operator
from typing import Any, Literal

from pgmcore import _core
from pgmcore._core import kernels as _kernels
from pgmcore.kernels.arrays import Array, NumpyArrays, common_library

_MAX_INT = 2**31 - 1
_MEMORY_BYTES = _core.physical_memory()


def gaussian_kl(
    means_a: Array,
    covs_a: Array,
    means_b: Array,
    covs_b: Array,
    *,
    symmetric: Literal["min"] | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the KL divergence from each Gaussian of one set to each of another.

    Parameters
    ----------
    means_a, covs_a : (n, d) and (n, d, d) arrays
    means_b, covs_b : (m, d) and (m, d, d) arrays
        Covariances must be symmetric and positive definite. ``d`` is at most 4,096.
    symmetric : None or "min"
        "min" takes the smaller of the two directions (Heimowitz and Keller, Eq. 10).
    threads : int, optional
        CPU threads; all cores by default. The result does not depend on it.

    Returns
    -------
    (n, m) array
        ``KL(a[i] || b[j])`` in nats, never negative. float32 if all inputs are float32 or narrower floats,
        otherwise float64.

    Examples
    --------
    >>> gaussian_kl([[0.0]], [[[1.0]]], [[0.0], [2.0]], [[[1.0]], [[1.0]]])
    array([[0., 2.]])
    """
    if not (symmetric is None or symmetric == "min"):
        raise ValueError(f"symmetric must be None or 'min', got {symmetric!r}")
    given = {"means_a": means_a, "covs_a": covs_a, "means_b": means_b, "covs_b": covs_b}
    library = common_library(**given)
    dtype, arrays = _floats(library, given)
    rows, columns = _count(arrays[0], "means_a"), _count(arrays[2], "means_b")
    stream = library.stream()
    # The system would promise more than it has, and end the process once the kernel wrote to it.
    if stream is None and rows * columns * (4 if dtype == "float32" else 8) > _MEMORY_BYTES:
        raise MemoryError(f"a {rows} x {columns} {dtype} matrix is larger than this machine's memory")
    out = library.empty((rows, columns), dtype)
    ma, ca, mb, cb = map(library.export, arrays)
    _kernels.gaussian_kl(ma, ca, mb, cb, bool(symmetric), library.export(out), stream, _threads(threads))
    return out


def pairwise_matrix(
    means: Array,
    covs: Array,
    edges: Array,
    *,
    bandwidth: float | None = None,
    neighbors: int | None = 4,
    repulsion: bool = True,
    threads: int | None = None,
) -> Array:
    """Build the matrix P of pairwise assignment probabilities (Heimowitz and Keller, Eq. 9-15).

    With ``w = exp(-KL / bandwidth)`` and the "min" divergence, an edge gives ``w / 2`` to each way for its
    ends to agree, and ``(1 - w) / 2`` to each way to differ.

    Parameters
    ----------
    means, covs : (n, d) and (n, d, d) arrays
        One Gaussian for each node.
    edges : (e, 2) integer array
        Adjacent nodes. Order, repeats and loops make no difference.
    bandwidth : float, optional
        By default the median divergence over all pairs of nodes (Eq. 13), from a fixed sample of 3,001 pairs
        if there are more.
    neighbors : int or None
        An edge is kept if either end has it among its ``neighbors`` most similar; ties go to the lower
        index. None keeps every edge.
    repulsion : bool
        False leaves out the probabilities of differing.
    threads : int, optional
        CPU threads; all cores by default. The result does not depend on it.

    Returns
    -------
    (2n, 2n) float32 CSR matrix
        Row and column ``2 i`` stand for "node i is foreground", and ``2 i + 1`` for background. A
        ``scipy.sparse.csr_array``, or the CSR type of torch or CuPy.

    Examples
    --------
    >>> pairwise_matrix([[0.0], [0.0]], [[[1.0]], [[1.0]]], [[0, 1]]).toarray()[0]
    array([0. , 0. , 0.5, 0. ], dtype=float32)
    """
    if bandwidth is not None and not 0 < _real(bandwidth, "bandwidth") < math.inf:
        raise ValueError(f"bandwidth must be positive and finite, got {bandwidth}")
    wanted = _MAX_INT if neighbors is None else _whole(neighbors, "neighbors", least=1)
    library = common_library(means=means, covs=covs, edges=edges)
    _, (means, covs) = _floats(library, {"means": means, "covs": covs})
    edges = library.adopt(edges, "edges")
    if tuple(edges.shape) in ((0,), (0, 2)):
        edges = edges.reshape(0, 2)
    elif "int" not in library.dtype(edges):
        raise TypeError(f"edges must be integers, got {library.dtype(edges)}")
    room = _count(edges, "edges") * (8 if repulsion else 4)
    values, columns = library.empty((room,), "float32"), library.empty((room,), "int32")
    row_start = library.empty((2 * _count(means, "means") + 1,), "int32")
    used = _kernels.pairwise_matrix(
        library.export(means),
        library.export(covs),
        library.export(library.cast(edges, "int64")),
        -1 if bandwidth is None else bandwidth,
        wanted,
        bool(repulsion),
        library.export(values),
        library.export(columns),
        library.export(row_start),
        library.stream(),
        _threads(threads),
    )
    return library.csr_matrix(values[:used], columns[:used], row_start)


def marginals(
    pairwise: Array,
    unary: Array,
    *,
    solver: str = "pgm",
    unary_weight: float = 1.0,
    max_steps: int = 100,
    tol: float = 1e-4,
    threads: int | None = None,
) -> Array:
    """Infer each node's label probabilities from pairwise and unary ones (Heimowitz and Keller, III-C).

    Parameters
    ----------
    pairwise : (2n, 2n) sparse or dense matrix
        Not negative, and laid out as :func:`pairwise_matrix` returns it.
    unary : (n, 2) or (n,) array
        Foreground and background probabilities, each row scaled to sum to one; or the foreground ones alone.
        They are also where the iteration starts.
    solver : str
        "pgm", "power" and "sgm" iterate on ``pairwise + unary_weight**2 * diag(unary**2)`` (Eq. 16). "pgm"
        re-weights and drifts to hard labels, "power" only normalises each node, and "sgm" is the leading
        eigenvector. "lbp" is loopy belief propagation. "maxflow" gives the hard labels of a minimum cut, and
        "maxflow_printed" does so with Eq. 22 as printed. The last three run on the CPU only.
    unary_weight : float
        The paper's lambda.
    max_steps, tol : int, float
        Stop after that many steps, or once a step moves every probability by less than ``tol``.
    threads : int, optional
        CPU threads; all cores by default. The result does not depend on it.

    Returns
    -------
    (n, 2) float32 array
        Foreground first; rows sum to one. A node without edges takes the side of its unary term.

    Examples
    --------
    >>> tie = pairwise_matrix([[0.0], [0.0]], [[[1.0]], [[1.0]]], [[0, 1]])
    >>> marginals(tie, [0.9, 0.45]).round(2)
    array([[1., 0.],
           [1., 0.]], dtype=float32)
    """
    if not isinstance(solver, str):
        raise TypeError(f"solver must be a name, got {solver!r}")
    library = common_library(pairwise=pairwise, unary=unary)
    unary = library.cast(_numbers(library, unary, "unary"), "float32")
    nodes = _count(unary, "unary")
    if not hasattr(pairwise, "tocsr"):
        pairwise = library.adopt(pairwise, "pairwise")
    wanted, shape = (2 * nodes, 2 * nodes), tuple(pairwise.shape)
    if shape != wanted:
        raise ValueError(f"pairwise must have shape {wanted} for the {nodes} nodes of unary, got {shape}")
    values, *indices = library.csr_parts(pairwise) or (pairwise,)
    index_type = "int32" if all(library.dtype(part) == "int32" for part in indices) else "int64"
    columns, row_start = [library.export(library.cast(part, index_type)) for part in indices] or (None, None)
    out = library.empty((nodes, 2), "float32")
    _kernels.marginals(
        library.export(library.cast(_numbers(library, values, "pairwise"), "float32")),
        columns,
        row_start,
        library.export(unary),
        library.export(out),
        solver,
        _real(unary_weight, "unary_weight"),
        _whole(max_steps, "max_steps", least=0),
        _real(tol, "tol"),
        library.stream(),
        _threads(threads),
    )
    return out


def build_info() -> dict[str, Any]:
    """Tell what this build runs on.

    Returns
    -------
    dict
        ``simd``, the level in use, and ``simd_levels``, those this CPU has; ``threads``, the default number;
        ``cuda_version``, the toolkit built with, or None; ``cuda_devices``, the number of usable GPUs; and
        ``cuda_problem``, why there is none, or None.
    """
    version, devices, problem = _kernels.cuda_state()
    return {
        "simd": _core.simd_level(),
        "simd_levels": _core.simd_levels(),
        "threads": _core.available_threads(),
        "cuda_version": version or None,
        "cuda_devices": devices,
        "cuda_problem": problem or None,
    }


def _numbers(library: NumpyArrays, array: Array, name: str) -> Array:
    array = library.adopt(array, name)
    if not library.dtype(array).startswith(("float", "bfloat", "int", "uint", "bool")):
        raise TypeError(f"{name} must hold real numbers, got {library.dtype(array)}")
    return array


def _floats(library: NumpyArrays, given: dict[str, Array]) -> tuple[str, list[Array]]:
    arrays = [_numbers(library, array, name) for name, array in given.items()]
    narrow = all(library.dtype(array) in ("float32", "float16", "bfloat16") for array in arrays)
    dtype = "float32" if narrow else "float64"
    return dtype, [library.cast(array, dtype) for array in arrays]


def _count(array: Array, name: str) -> int:
    if array.ndim == 0:
        raise ValueError(f"{name} must be an array, got a single number")
    return len(array)


def _real(value: Any, name: str) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, got {value!r}")
    return float(value)


def _whole(value: Any, name: str, least: int) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, got {value}")
    return min(operator.index(value), _MAX_INT)


def _threads(threads: int | None) -> int:
    return _core.available_threads() if threads is None else _whole(threads, "threads", least=1)
