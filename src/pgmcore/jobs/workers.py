"""Where the work runs on this machine: in this process, or in a pool of others."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pgmcore.jobs.interrupts import deferred_interrupt

TASKS_A_CORE = 4
# The most that Python's process pool takes on Windows.
_MAX_PROCESSES = 61 if sys.platform == "win32" else 256


@dataclass
class Workers:
    submit: Callable[..., Future[Any]]
    # The number of tasks to keep in flight.
    capacity: Callable[[], int]
    # What a future raises when the process that ran it died.
    death: type[Exception]


def share_cores(cores: int, items: int) -> tuple[int, int]:
    """Return the number of processes, and the threads of each. Only cores beyond the items become threads."""
    processes = max(1, min(cores, items, _MAX_PROCESSES))
    return processes, cores // processes


@contextmanager
def local_workers(count: int) -> Iterator[Workers]:
    """Yield a pool that replaces itself when one of its processes dies. One worker runs in this process."""
    if count == 1:
        yield Workers(_run_here, lambda: 1, BrokenExecutor)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import Pipe

    stop_signal, stop = Pipe(duplex=False)

    def new_pool() -> Executor:
        return ProcessPoolExecutor(count, initializer=_Worker.start, initargs=(stop_signal,))

    pool = new_pool()

    def submit(*call: Any) -> Future[Any]:
        nonlocal pool
        # Ctrl-C inside the pool's own code can hang it. A worker forked here starts with it held back too.
        with deferred_interrupt():
            try:
                return pool.submit(_Worker.run, *call)
            except BrokenExecutor:
                pool.shutdown()
                pool = new_pool()
                return pool.submit(_Worker.run, *call)

    try:
        yield Workers(submit, lambda: TASKS_A_CORE * count, BrokenExecutor)
    finally:
        # A second Ctrl-C ends this process at once, and the workers with it.
        with _on_ctrl_c(signal.SIG_DFL), stop, stop_signal:
            stop.send(None)
            pool.shutdown(cancel_futures=True)


def _run_here(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(function(*arguments))
    return future


@contextmanager
def _on_ctrl_c(handler: Any) -> Iterator[None]:
    previous = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


class _Worker:
    """A pool's process drops its tasks when the parent says so, and never outlives the parent.

    It is not killed instead, since a result that is only half sent would hang the pool.
    """

    stopped = False
    busy = False

    @classmethod
    def start(cls, stop_signal: Any) -> None:
        from multiprocessing import connection, parent_process

        def interrupt(*_: object) -> None:
            if cls.stopped and cls.busy:
                cls.busy = False
                raise KeyboardInterrupt

        def watch(parent: Any) -> None:
            connection.wait([stop_signal, parent.sentinel])
            cls.stopped = True
            _thread.interrupt_main()
            parent.join()
            os._exit(1)

        signal.signal(signal.SIGINT, interrupt)
        threading.Thread(target=watch, args=[parent_process()], daemon=True).start()

    @classmethod
    def run(cls, function: Callable[..., Any], *arguments: Any) -> Any:
        cls.busy = True
        try:
            return None if cls.stopped else function(*arguments)
        finally:
            cls.busy = False
