"""A whole run: check the output, cut what the journal lacks, then write the output in input order."""

import logging
from collections import Counter
from dataclasses import replace
from itertools import chain
from pathlib import Path

from pgmcore.formats.dataset import Dataset, Entry, PhotoResult
from pgmcore.formats.writer import Finished, Writer
from pgmcore.inputs.prompts import ValueRange, checked_threads
from pgmcore.jobs.cluster import dask_workers
from pgmcore.jobs.masks.cutting import MasksJob
from pgmcore.jobs.masks.output import fail_unwritable, open_output
from pgmcore.jobs.masks.reruns import check_rerun
from pgmcore.jobs.runner import load_model, run_job
from pgmcore.jobs.workers import local_workers, share_cores

log = logging.getLogger(__name__)


def make_masks(
    dataset: Dataset,
    writer: Writer,
    *,
    model: str = "fast",
    exclusive: bool = False,
    tolerance: float | None = None,
    value_range: ValueRange = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    review: Path | None = None,
    progress: bool = False,
) -> Counter[str]:
    """Cut every box of `dataset` that has no mask, write the output, and count the statuses."""
    folder, orient = dataset.folder, dataset.orient
    exclusive = exclusive or writer.is_exclusive
    settings = {"model": model, "objects": "exclusive" if exclusive else "independent"}
    fail_unwritable(dataset, writer)
    _announce_problems(dataset.entries)
    sources = dataset.sources
    with open_output(writer, settings, overwrite=overwrite) as output:
        if retry := check_rerun(dataset, output):
            log.info("retrying rows of %s; its other masks stay", output.report)
            dataset = retry.dataset
            fail_unwritable(dataset, writer)
        entries = retry.to_cut if retry else dataset.entries
        photos = (folder.root / entry.name for entry in dataset.entries if not entry.problem)
        output.plan(replace(dataset, entries=entries), chain(sources, photos), review)

        processes, threads = share_cores(checked_threads(workers), len(entries))
        job = MasksJob(
            folder.root,
            writer.encoder,
            model,
            orient,
            exclusive,
            tolerance,
            value_range,
            1 if scheduler else threads,
        )
        keys = {id(entry): job.key(entry) for entry in entries}
        to_do = {keys[id(entry)]: entry for entry in entries if not output.journal.is_done(keys[id(entry)])}
        done = sum(map(job.units, entries)) - sum(map(job.units, to_do.values()))
        if to_do and not scheduler:
            load_model(model)
        with dask_workers(scheduler, folder.root) if scheduler else local_workers(processes) as pool:
            run_job(job, to_do, output.journal, pool, units_done=done, progress=progress)

        for entry in entries if retry else ():
            if retry and _would_lose_masks(entry, output.journal.result(keys[id(entry)]), retry.earlier):
                del keys[id(entry)]

        def finished() -> Finished:
            for entry in dataset.entries:
                if retry and id(entry) not in keys:
                    yield entry, retry.earlier[entry.name]
                else:
                    yield entry, output.journal.result(keys[id(entry)])

        statuses = output.write(dataset, finished, only=(lambda entry: id(entry) in keys) if retry else None)
        if review:
            from pgmcore.jobs.masks.review import write_review  # its fonts are slow to import

            write_review(review, finished(), job)
    return statuses


def _would_lose_masks(entry: Entry, result: PhotoResult, earlier: dict[str, PhotoResult]) -> bool:
    """A photo that a retry cannot read keeps the masks that it has."""
    if result["problem"] and any(record["status"] == "ok" for record in earlier[entry.name]["records"]):
        log.warning("%s is left as it was: %s", entry.name, result["problem"])
        return True
    return False


def _announce_problems(entries: list[Entry]) -> None:
    problems = [entry.problem for entry in entries if entry.problem]
    if problems and len(problems) == len(entries):
        raise ValueError(f"none of the photos can be used; the first: {problems[0]}")
    if problems:
        log.warning("%d of %d photos cannot be used; the first: %s", len(problems), len(entries), problems[0])
