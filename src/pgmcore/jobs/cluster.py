"""Where the work runs on many machines: the workers of a Dask scheduler."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from pgmcore.jobs.workers import TASKS_A_CORE, Workers

log = logging.getLogger(__name__)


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

        @lru_cache(maxsize=1)
        def capacity_at(second: int) -> int:
            """Workers come and go, so the scheduler is asked again each second."""
            return TASKS_A_CORE * max(1, int(sum(client.nthreads().values())))

        submit = client.get_executor(pure=False).submit
        try:
            yield Workers(submit, lambda: capacity_at(int(time.monotonic())), distributed.KilledWorker)
        except Exception as error:
            # A client that is not running raises all kinds of errors.
            if isinstance(error, CancelledError) or client.status != "running":
                raise OSError("lost the scheduler; run the same command again to resume") from None
            raise
