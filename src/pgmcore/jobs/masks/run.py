"""The loop: hand photos to workers, keep each outcome as it arrives, then write the output in input order."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from pgmcore.files.atomic import check_outputs
from pgmcore.formats.dataset import Dataset, Entry
from pgmcore.formats.report import REPORT, write_report
from pgmcore.formats.writer import Finished, Writer
from pgmcore.inputs.prompts import checked_threads
from pgmcore.jobs.cluster import dask_workers
from pgmcore.jobs.interrupts import deferred_interrupt
from pgmcore.jobs.journal import open_journal, work_key
from pgmcore.jobs.masks.cutting import Settings, cut_entries, failed_entry, stored
from pgmcore.jobs.progress import Progress
from pgmcore.jobs.workers import Workers, local_workers

log = logging.getLogger(__name__)

JOURNAL = "partial.sqlite"
# Enough work in a task to hide the cost of sending it, and little enough to lose in a kill.
_BOXES_A_TASK = 16

Stored = list[tuple[str, bool]]


def make_masks(
    dataset: Dataset,
    root: Path,
    writer: Writer,
    *,
    orient: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    review: Path | None = None,
    progress: TextIO | None = None,
) -> Counter[str]:
    """Cut every box of `dataset` from the photos under `root`, write the output, and count the statuses."""
    entries = dataset.entries
    siblings = [writer.sibling(REPORT), writer.sibling(JOURNAL), *([review] if review else [])]
    photos = (root / entry.name for entry in entries if not entry.problem)
    check_outputs(chain(siblings, writer.paths(dataset)), chain(dataset.sources, photos))
    _announce_problems(entries)
    cores = checked_threads(workers)
    processes = max(1, min(cores, len(entries)))
    settings = Settings(root, writer.encoder, orient, threads=1 if scheduler else cores // processes)
    keys = [work_key(entry, settings) for entry in entries]

    with open_journal(writer.sibling(JOURNAL)) as journal:
        to_do = [index for index, key in enumerate(keys) if not journal.is_done(key)]
        total = sum(len(entry.boxes) for entry in entries)
        done = total - sum(len(entries[index].boxes) for index in to_do)
        if done:
            log.info("resuming: %s of %s boxes are done", f"{done:,}", f"{total:,}")
        with (
            dask_workers(scheduler, root) if scheduler else local_workers(processes) as pool,
            closing(Progress(total, done, progress)) as meter,
        ):
            for task, outcomes in _completed(pool, entries, to_do, settings):
                journal.add([keys[index] for index in task], outcomes)
                meter.advance(sum(len(entries[index].boxes) for index in task))

        def finished() -> Finished:
            return zip(entries, map(journal.outcome, keys), strict=True)

        writer.write(dataset, finished())
        statuses = write_report(writer.sibling(REPORT), dataset, finished())
        if review:
            from pgmcore.jobs.masks.review import write_review  # its fonts are slow to import

            write_review(review, finished(), settings)
    return statuses


def _announce_problems(entries: list[Entry]) -> None:
    problems = [entry.problem for entry in entries if entry.problem]
    if problems and len(problems) == len(entries):
        raise ValueError(f"none of the photos can be used; the first: {problems[0]}")
    if problems:
        log.warning("%d of %d photos cannot be used; the first: %s", len(problems), len(entries), problems[0])


def _tasks(entries: list[Entry], indices: Iterable[int], boxes_each: int) -> Iterator[list[int]]:
    task: list[int] = []
    boxes = 0
    for index in indices:
        task.append(index)
        boxes += max(1, len(entries[index].boxes))
        if boxes >= boxes_each:
            yield task
            task, boxes = [], 0
    if task:
        yield task


def _completed(
    workers: Workers, entries: list[Entry], to_do: list[int], settings: Settings
) -> Iterator[tuple[list[int], Stored]]:
    """Yield tasks with their outcomes as they finish, with only a few in flight."""

    def submit(task: list[int]) -> Future[Stored]:
        return workers.submit(cut_entries, [entries[index] for index in task], settings)

    tasks = _tasks(entries, to_do, min(_BOXES_A_TASK, len(to_do) // (4 * workers.capacity())))
    running: dict[Future[Stored], list[int]] = {}
    suspects: list[int] = []
    while True:
        running |= {submit(task): task for task in islice(tasks, max(0, workers.capacity() - len(running)))}
        if not running:
            break
        # Briefly, since Ctrl-C must not strike while the futures' locks are held.
        with deferred_interrupt():
            done = wait(running, timeout=0.05, return_when=FIRST_COMPLETED).done
            finished = [(running.pop(future), _unless_dead(future, workers)) for future in done]
        for task, outcomes in finished:
            if outcomes:
                yield task, outcomes
            else:
                suspects += task
    # A worker died, out of memory or in a decoder. Alone, a photo shows whether it was the cause.
    for index in sorted(suspects):
        crash = failed_entry(entries[index], "the worker process died on this photo")
        yield [index], _unless_dead(submit([index]), workers) or [stored(crash)]


def _unless_dead(future: Future[Stored], workers: Workers) -> Stored | None:
    try:
        return future.result()
    except workers.death:
        return None
