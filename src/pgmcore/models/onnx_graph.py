"""An ONNX graph in ONNX Runtime, for any number of threads and on either side of a fork."""

import ctypes
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

# Unless told before its import, ONNX Runtime sends usage reports to its maker, from a thread that also
# crashes a forked child as it exits.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

_CUDA = "CUDAExecutionProvider"


def has_cuda() -> bool:
    return _CUDA in onnxruntime.get_available_providers()


class OnnxGraph:
    """Safe to run from several threads. `name` stands for the graph in errors."""

    def __init__(self, graph: bytes, name: str, cuda: bool = False) -> None:
        if cuda and not has_cuda():
            raise RuntimeError('this ONNX Runtime has no CUDA; install pgmcore with ".[best-cuda]" instead')
        self.graph = graph
        self.name = name
        self.cuda = cuda
        self._sessions: dict[int, onnxruntime.InferenceSession] = {}
        self._lock = threading.Lock()
        _GRAPHS.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxGraph, (self.graph, self.name, self.cuda)

    def run(
        self, inputs: Mapping[str, NDArray[Any]], threads: int, outputs: Sequence[str] | None = None
    ) -> list[NDArray[Any]]:
        return list(self.session(threads).run(outputs, inputs))

    def session(self, threads: int) -> onnxruntime.InferenceSession:
        threads = 1 if self.cuda else threads
        with self._lock:
            if threads not in self._sessions:
                if threads > 1:  # Each session holds a copy of the weights, so only one pool is kept.
                    self._sessions = {count: kept for count, kept in self._sessions.items() if count == 1}
                self._sessions[threads] = self._open(threads)
            return self._sessions[threads]

    def _after_fork(self) -> None:
        """The child has none of the sessions' threads. It opens its own, and must never close the old."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._sessions))
        self._sessions = {}
        self._lock = threading.Lock()

    def _open(self, threads: int) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Spinning workers would take the cores from the stages between two runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.log_severity_level = 3
        if self.cuda:
            onnxruntime.preload_dlls()
        provider = _CUDA if self.cuda else "CPUExecutionProvider"
        try:
            session = onnxruntime.InferenceSession(self.graph, options, [provider])
        except Exception as error:  # ONNX Runtime's errors derive from Exception alone.
            raise ValueError(f"ONNX Runtime cannot load {self.name}: {error}") from error
        if provider not in session.get_providers():
            raise RuntimeError("ONNX Runtime could not start on the GPU; its log gives the cause")
        return session


_GRAPHS: weakref.WeakSet[OnnxGraph] = weakref.WeakSet()


def _after_fork() -> None:
    for graph in _GRAPHS:
        graph._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
