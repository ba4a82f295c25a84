"""The loop of every long run: hand items to workers, and keep each result in the journal as it arrives."""

import hashlib
import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Generic, TypeVar

from pgmcore import __version__, _core, models
from pgmcore.jobs.interrupts import deferred_interrupt
from pgmcore.jobs.journal import Journal, Stored
from pgmcore.jobs.progress import Progress
from pgmcore.jobs.workers import Workers

log = logging.getLogger(__name__)

Item = TypeVar("Item")

# What a bad photo raises. It fails alone, and the run goes on.
PHOTO_ERRORS = (OSError, ValueError, ImportError, MemoryError)


class Job(ABC, Generic[Item]):
    """The work on one item. A job is sent to the workers with each task, so it must be small.

    A result is plain JSON. Its "problem" is None, or says why the item could not be used.
    """

    unit = "photos"
    # Enough work in a task to hide the cost of sending it, and little enough to lose in a kill.
    units_a_task = 1

    @abstractmethod
    def work(self, item: Item) -> Mapping[str, Any]: ...

    @abstractmethod
    def failed(self, item: Item, problem: str) -> Mapping[str, Any]: ...

    def units(self, item: Item) -> int:
        return 1


def work_key(*parts: object) -> bytes:
    """Digest all that a result depends on, so that it is never reused once any of that has changed."""
    return hashlib.blake2b(ascii(parts).encode(), digest_size=16).digest()


@cache
def build_digest(model: str) -> str:
    """Another build or other weights give other masks, which must not be mixed into one output."""
    digest = hashlib.sha256(__version__.encode())
    for file in (_core.__file__, models.weights.shipped(model)):
        digest.update(Path(file).read_bytes())
    return digest.hexdigest()


def load_model(name: str) -> None:
    """Fetch what a model needs before any worker starts, so that a failure is one error, not one a photo."""
    if prepare := getattr(models.load(name).predictor, "prepare", None):
        prepare(cuda=False)


def file_stamp(path: Path) -> str:
    """Return the file's size and time, or nothing if it cannot be reached."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"


def run_job(
    job: Job[Item],
    to_do: Mapping[bytes, Item],
    journal: Journal,
    workers: Workers,
    *,
    units_done: int = 0,
    progress: bool = False,
    prepare: Callable[[list[Item]], None] = lambda items: None,
) -> None:
    """Work on the items, and add each result to the journal under the item's key.

    `prepare` is called in this process with each task's items, just before they are handed out.
    """
    total = units_done + sum(map(job.units, to_do.values()))
    if units_done:
        log.info("resuming: %s of %s %s are done", f"{units_done:,}", f"{total:,}", job.unit)

    def submit(keys: list[bytes]) -> Future[list[Stored]]:
        items = [to_do[key] for key in keys]
        prepare(items)
        return workers.submit(run_task, job, items)

    # Few items are spread thinly, so that no worker is left with the last large task.
    units_each = min(job.units_a_task, len(to_do) // (4 * workers.capacity()))
    suspects: list[bytes] = []
    with closing(Progress(total, units_done, job.unit, shown=progress)) as meter:

        def keep(keys: list[bytes], results: list[Stored]) -> None:
            journal.add(keys, results)
            meter.advance(sum(job.units(to_do[key]) for key in keys))

        for keys, results in _completed(_tasks(job, to_do, units_each), submit, workers):
            if results:
                keep(keys, results)
            else:
                suspects += keys
        # A worker died, out of memory or in a decoder. Run alone, an item shows whether it was the cause.
        for key in suspects:
            crash = job.failed(to_do[key], "the worker process died on this photo")
            keep([key], _unless_dead(submit([key]), workers) or [stored(crash)])


def run_task(job: Job[Item], items: Sequence[Item]) -> list[Stored]:
    """This is the function that workers run."""
    return [stored(job.work(item)) for item in items]


def stored(result: Mapping[str, Any]) -> Stored:
    return json.dumps(result, separators=(",", ":")), result["problem"] is None


def _tasks(job: Job[Item], to_do: Mapping[bytes, Item], units_each: int) -> Iterator[list[bytes]]:
    task: list[bytes] = []
    units = 0
    for key, item in to_do.items():
        task.append(key)
        units += max(1, job.units(item))
        if units >= units_each:
            yield task
            task = []
            units = 0
    if task:
        yield task


def _completed(
    tasks: Iterable[list[bytes]], submit: Callable[[list[bytes]], Future[list[Stored]]], workers: Workers
) -> Iterator[tuple[list[bytes], list[Stored] | None]]:
    """Yield each task as it ends, with no results if its worker died. Only a few are in flight at a time."""
    waiting = iter(tasks)
    running: dict[Future[list[Stored]], list[bytes]] = {}
    while True:
        room = max(0, workers.capacity() - len(running))
        running |= {submit(task): task for task in islice(waiting, room)}
        if not running:
            return
        # Ctrl-C is held back while the futures' locks are in use, so the wait must be short.
        with deferred_interrupt():
            done = wait(running, timeout=0.05, return_when=FIRST_COMPLETED).done
            finished = [(running.pop(future), _unless_dead(future, workers)) for future in done]
        yield from finished


def _unless_dead(future: Future[list[Stored]], workers: Workers) -> list[Stored] | None:
    try:
        return future.result()
    except workers.death:
        return None
