"""Where the work runs: local processes or a Dask cluster, both as `concurrent.futures` executors."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)


@dataclass
class Workers:
    submit: Callable[..., Future[Any]]
    count: int
    # What a future raises when the process that ran it died.
    death: type[Exception]


@contextmanager
def local_workers(count: int) -> Iterator[Workers]:
    """Yield a pool that replaces itself when one of its processes dies. One worker runs in this process."""

    def new_pool() -> Executor:
        return ProcessPoolExecutor(count, initializer=_follow_parent) if count > 1 else ThreadPoolExecutor(1)

    pool = new_pool()

    def submit(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        nonlocal pool
        try:
            return pool.submit(function, *arguments)
        except BrokenExecutor:
            pool.shutdown()
            pool = new_pool()
            return pool.submit(function, *arguments)

    try:
        yield Workers(submit, count, BrokenExecutor)
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it: a pool's workers would otherwise outlive a kill."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def dask_workers(address: str, root: Path) -> Iterator[Workers]:
    """Yield the workers of a running scheduler, which must all see the photos at `root`."""
    try:
        import distributed
    except ImportError:
        raise ImportError("--scheduler needs pgmcore's 'dask' extra (distributed)") from None
    # Given a malformed address, the client would hang for a minute while closing.
    distributed.comm.addressing.get_address_host_port(address, strict=False)
    with distributed.Client(address, set_as_default=False) as client:  # type: ignore[no-untyped-call]
        if not client.nthreads():
            log.info("waiting for a worker to join %s", address)
            client.wait_for_workers(1)
        blind = [worker for worker, sees in client.run(root.is_dir, on_error="ignore").items() if not sees]
        if blind:
            raise OSError(f"the worker {blind[0]} cannot see {root}; all must have the photos at that path")
        executor = client.get_executor(pure=False)
        yield Workers(executor.submit, max(1, sum(client.nthreads().values())), distributed.KilledWorker)
