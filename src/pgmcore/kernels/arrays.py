"""What the kernels need from NumPy, torch and CuPy. A library is imported only by those who use it."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

import numpy as np

from pgmcore.kernels.sparse import check_scipy_matrix, check_torch_matrix

Array = Any
"""A NumPy array or anything it converts, a torch tensor, or a CuPy array."""


@cache  # NumPy takes microseconds to spell one
def _dtype_name(dtype: np.dtype[Any]) -> str:
    return dtype.name


class NumpyArrays:
    """Makes and hands over arrays of one library on one device."""

    device: Any = "cpu"

    def adopt(self, array: Array, name: str) -> Array:
        try:
            return np.asarray(array)
        except ValueError as error:
            raise ValueError(f"{name} must be a rectangular array: {error}") from None

    def dtype(self, array: Array) -> str:
        return _dtype_name(array.dtype)

    def cast(self, array: Array, dtype: str) -> Array:
        """Return a contiguous array of that type, copying only if needed."""
        array = np.asarray(array, dtype, order="C")
        return array if array.flags.aligned else array.copy()

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        return np.empty(shape, dtype)

    def export(self, array: Array) -> object:
        """Return what the extension reads: a buffer or a DLPack capsule."""
        return array

    def stream(self) -> int | None:
        """Return the current CUDA stream, or None on the CPU."""
        return None

    def csr_parts(self, matrix: Array) -> tuple[Array, Array, Array] | None:
        """Return the values, column indices and row starts, or None for a matrix to be read as dense."""
        if not hasattr(matrix, "tocsr"):
            return None
        check_scipy_matrix(matrix)
        matrix = matrix.tocsr()
        return matrix.data, matrix.indices, matrix.indptr

    def csr_matrix(self, values: Array, columns: Array, row_start: Array) -> Array:
        from scipy.sparse import csr_array

        return csr_array((values, columns, row_start), shape=(len(row_start) - 1,) * 2)


def tensor_capsule(tensor: Any) -> object:
    """Return a torch tensor's DLPack capsule, which cannot express a lazy negation."""
    # `__dlpack__` takes 2 µs, as long as a small kernel.
    return sys.modules["torch"].utils.dlpack.to_dlpack(tensor.resolve_neg().contiguous())


def torch_stream(device: Any) -> int | None:
    if device.type == "cpu":
        return None
    if device.type != "cuda":
        raise ValueError(f"tensors must be on the CPU or a CUDA device, got {device}")
    return int(sys.modules["torch"].cuda.current_stream(device).cuda_stream)


class TorchArrays(NumpyArrays):
    def __init__(self, device: Any) -> None:
        self.torch = sys.modules["torch"]
        self.device = device

    def adopt(self, array: Array, name: str) -> Array:
        if not isinstance(array, self.torch.Tensor):
            return self.torch.tensor(np.array(array))
        if array.requires_grad and self.torch.is_grad_enabled():
            raise ValueError(f"{name} requires grad, but this function has no gradient: pass {name}.detach()")
        return array

    def dtype(self, array: Array) -> str:
        return str(array.dtype).removeprefix("torch.")

    def cast(self, array: Array, dtype: str) -> Array:
        return array.to(getattr(self.torch, dtype)).contiguous()

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        try:
            return self.torch.empty(shape, dtype=getattr(self.torch, dtype), device=self.device)
        except RuntimeError as error:
            if isinstance(error, self.torch.OutOfMemoryError) or self.device.type == "cpu":
                raise MemoryError(f"no room on {self.device} for a {dtype} array of shape {shape}") from error
            raise

    def export(self, array: Array) -> object:
        return tensor_capsule(array)

    def stream(self) -> int | None:
        return torch_stream(self.device)

    def csr_parts(self, matrix: Array) -> tuple[Array, Array, Array] | None:
        if not isinstance(matrix, self.torch.Tensor):
            parts = super().csr_parts(matrix)
            return parts and (
                self.torch.tensor(parts[0]),
                self.torch.tensor(parts[1]),
                self.torch.tensor(parts[2]),
            )
        if matrix.layout == self.torch.strided:
            return None
        check_torch_matrix(matrix)
        if matrix.layout in (self.torch.sparse_bsr, self.torch.sparse_bsc):
            matrix = matrix.to_sparse_coo()  # torch has no direct way from blocks
        matrix = matrix.to_sparse_csr()
        return matrix.values(), matrix.col_indices(), matrix.crow_indices()

    def csr_matrix(self, values: Array, columns: Array, row_start: Array) -> Array:
        size = (len(row_start) - 1,) * 2
        return self.torch.sparse_csr_tensor(row_start, columns, values, size, check_invariants=False)


class CupyArrays(NumpyArrays):
    def __init__(self, device: Any) -> None:
        self.cupy = sys.modules["cupy"]
        self.gpu = device
        self.device = f"cuda:{device.id}"

    def adopt(self, array: Array, name: str) -> Array:
        return array

    def cast(self, array: Array, dtype: str) -> Array:
        with self.gpu:
            return self.cupy.asarray(array, dtype, order="C")

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        with self.gpu:
            return self.cupy.empty(shape, dtype)

    def export(self, array: Array) -> object:
        with self.gpu:
            try:  # -1 asks for no synchronisation, as the kernel runs on CuPy's own stream
                return array.__dlpack__(stream=-1, max_version=(1, 0))
            except TypeError:  # DLPack's way to tell a library from before versioned capsules
                return array.__dlpack__(stream=-1)

    def stream(self) -> int | None:
        with self.gpu:
            return int(self.cupy.cuda.get_current_stream().ptr)

    def csr_parts(self, matrix: Array) -> tuple[Array, Array, Array] | None:
        with self.gpu:
            return super().csr_parts(matrix)

    def csr_matrix(self, values: Array, columns: Array, row_start: Array) -> Array:
        from cupyx.scipy.sparse import csr_matrix

        with self.gpu:
            return csr_matrix((values, columns, row_start), shape=(len(row_start) - 1,) * 2)


_NUMPY = NumpyArrays()


def _library_of(array: Array) -> NumpyArrays:
    if type(array) is np.ndarray:
        return _NUMPY
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):
        return TorchArrays(array.device)
    if type(array).__module__.startswith("cupy"):
        return CupyArrays(array.data.device if hasattr(array, "tocsr") else array.device)
    return _NUMPY


def common_library(**arrays: Array) -> NumpyArrays:
    """Return the library of a call's arguments, which must share a device. torch outranks NumPy."""
    libraries = {name: _library_of(array) for name, array in arrays.items()}
    others = [library for library in libraries.values() if library is not _NUMPY]
    if not others:
        return _NUMPY
    if len({str(library.device) for library in libraries.values()}) > 1:
        places = ", ".join(f"{name} on {library.device}" for name, library in libraries.items())
        raise ValueError(f"mixed devices: {places}")
    if len({type(library) for library in others}) > 1:
        raise TypeError("arrays must all be torch's or all be CuPy's, got both")
    return others[0]
