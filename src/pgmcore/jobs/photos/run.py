"""A run over photos into a folder, which keeps what earlier runs of the same kind have done."""

import json
import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from pgmcore.files.atomic import check_outputs
from pgmcore.files.ownership import OwnFiles
from pgmcore.files.walk import Listing, first_few
from pgmcore.jobs.journal import RESUME_FILE, Journal, open_journal
from pgmcore.jobs.photos.history import HISTORY, History, PhotoRecord, read_history, write_history
from pgmcore.jobs.photos.job import PhotoJob, Task
from pgmcore.jobs.photos.sources import common_root, find_photos, output_stems
from pgmcore.jobs.runner import file_stamp, run_job, work_key
from pgmcore.jobs.workers import local_workers, share_cores

log = logging.getLogger(__name__)


def run_photos(
    job: PhotoJob,
    sources: Sequence[Path],
    *,
    cores: int = 1,
    restart: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> list[PhotoRecord]:
    """Work on the new, changed and failed photos, write the tables, and return the records of `sources`.

    `restart` removes the earlier runs' files first. `overwrite` also lets other people's files be replaced.
    """
    root = common_root(sources)
    for folder in job.folders:
        if root.is_relative_to(os.path.realpath(job.output / folder)):
            raise ValueError(f"{sources[0]} lies where the results would go; choose another output folder")
    if os.path.lexists(job.output) and not job.output.is_dir():
        raise ValueError(f"the output {job.output} exists, and is not a folder")
    with open_journal(job.output / RESUME_FILE) as journal:
        run = _Run(job, root, journal, restart=restart or overwrite, overwrite=overwrite)
        listing = find_photos(sources, root, skip=run.results())
        tasks = run.plan(listing)
        if tasks:
            job.prepare()
        run.begin()
        processes, job.threads = share_cores(cores, len(tasks))
        to_do = {bytes.fromhex(task.key): task for task in tasks}
        try:
            with local_workers(processes) as pool:
                done = len(set(listing.names) - {task.image for task in tasks})
                run_job(job, to_do, journal, pool, units_done=done, progress=progress, prepare=run.claim)
        except (KeyboardInterrupt, OSError):
            with suppress(OSError):  # the first error is the one to report
                run.finish()
            raise
        run.finish()
    return [run.records[name] for name in (*listing.names, *listing.unreadable)]


def _is_blank(path: Path) -> bool:
    """Whether a file is missing or empty, as a power cut can leave it."""
    return not (path.is_file() and path.stat().st_size)


class _Run:
    """The steps are `plan`, `begin`, `claim` before each task, and `finish`. `plan` changes nothing."""

    def __init__(
        self, job: PhotoJob, root: Path, journal: Journal, *, restart: bool, overwrite: bool
    ) -> None:
        self.job = job
        self.root = root
        self.journal = journal
        self.restart = restart
        # As they will be read back: JSON has no tuples.
        self.settings = json.loads(json.dumps({"source": str(root), **job.settings()}))
        self.earlier = read_history(job.output)
        self.records: dict[str, PhotoRecord] = {}
        self.own = OwnFiles(job.output, {}, overwrite=overwrite)
        if self.earlier is None:
            self._check_folders_are_free()
            self.restart = True  # Without a history, what a resume file holds is of unknown origin.
            return
        if not restart:
            self._check_same_kind(self.earlier)
        unfinished = self._journal_records()
        self.earlier.records += unfinished
        self.own.checksums |= {job.output / name: value for name, value in self.earlier.files().items()}
        # A file that was being replaced when a run was killed has no recorded checksum.
        recorded = {job.output / name for record in unfinished for name in record["files"]}
        self.own.add(set(journal.claims()) - recorded)
        if not restart:
            self.records = {record["image"]: record for record in self.earlier.records}

    def _journal_records(self) -> list[PhotoRecord]:
        return [result for result in self.journal.results() if "image" in result]

    def _check_folders_are_free(self) -> None:
        for folder in (self.job.output / name for name in self.job.folders):
            if os.path.lexists(folder) and not self.own.overwrite:
                raise ValueError(
                    f"{folder} exists, and is not from {self.job.command}; "
                    "choose another output, or give --overwrite"
                )

    def _check_same_kind(self, earlier: History) -> None:
        changed = [key for key, value in self.settings.items() if earlier.settings.get(key, value) != value]
        if earlier.command != self.job.command:
            changed = ["command"]
        if changed:
            raise ValueError(
                f"{self.job.output} holds results with a different {' and '.join(changed)}; "
                f"choose another folder, or replace them with {self.job.restart_option}"
            )

    def results(self) -> list[Path]:
        """Return what a walk over the source must not take for photos."""
        folders = self.job.folders if self.earlier else ()
        names = (RESUME_FILE, f"{RESUME_FILE}-wal", *folders)
        # Where the source holds the output, only this output's own files are left out.
        holds_output = Path(os.path.realpath(self.job.output)).is_relative_to(self.root)
        return [*self._paths(names), *(self.own.checksums if holds_output else ())]

    def plan(self, listing: Listing) -> list[Task]:
        """Return the work that is left, or raise ValueError if it would harm an input or another's file."""
        images = {*listing.names, *listing.unreadable}
        gone = self._keep_gone(self.records.keys() - images)
        stems = output_stems(
            sorted(images | self.records.keys() - gone), taken=[self.records[name]["stem"] for name in gone]
        )
        tasks = []
        for image, stem in stems.items():
            task = self._task(image, stem, listing.unreadable.get(image))
            # A photo from an earlier call is redone only if a namesake has changed its files' names.
            is_wanted = image in images or self.records[image]["stem"] != stem
            if is_wanted and not (task.earlier and self.job.is_complete(task.earlier)):
                tasks.append(task)
        outputs = [*self._paths((HISTORY, *self.job.tables)), *self._files_of(tasks)]
        inputs = [*self.job.inputs(), *(self.root / image for image in stems)]
        check_outputs(outputs, inputs)
        self.own.spare(inputs)
        if self.earlier and not self.earlier.is_complete:
            self.own.add(set(self._files_of(tasks)) - self.own.checksums.keys())
        self.own.add([path for path in outputs if path in self.own.checksums and _is_blank(path)])
        self.own.check(outputs)
        return tasks

    def _keep_gone(self, unlisted: set[str]) -> set[str]:
        """Return the photos that have left the source, and whose results stay. Failures are dropped."""
        gone = {name for name in unlisted if not (self.root / name).is_file()}
        failed = {name for name in gone if self.records[name]["problem"]}
        for name in failed:
            del self.records[name]
        if kept := sorted(gone - failed):
            place = f"{self.job.output} until {self.job.restart_option}"
            log.warning("no longer in the source, but kept in %s: %s", place, first_few(kept))
        return gone - failed

    def _task(self, image: str, stem: str, problem: str | None) -> Task:
        path = self.root / image
        key = work_key(self.job.build(), self.settings, image, stem, file_stamp(path)).hex()
        record = self.records.get(image)
        if record and (record["key"] != key or record["problem"] or not self._has_files(record)):
            record = None
        return Task(path, image, stem, key, record, problem)

    def _has_files(self, record: PhotoRecord) -> bool:
        return not any(map(_is_blank, self._paths(record["files"])))

    def begin(self) -> None:
        if self.restart:
            self.own.remove_all_but(self._paths([HISTORY]), changed_too=True)
            self.journal.forget_results()
        else:
            self.own.remove_all_but(self._recorded())
        self.journal.claim(self._paths(self.job.tables))
        write_history(self.job.output, self._history())

    def claim(self, tasks: list[Task]) -> None:
        paths = self._files_of(tasks)
        self.own.check(paths)
        self.journal.claim(paths)
        self.own.add(paths)

    def finish(self) -> None:
        """Write the tables and the history of all that is done, also if the run was cut short."""
        self.records |= {record["image"]: record for record in self._journal_records()}
        self.own.remove_all_but(self._recorded())
        self.job.write_tables(self._history().records)
        write_history(self.job.output, self._history())

    def _history(self) -> History:
        records = [self.records[image] for image in sorted(self.records)]
        return History(
            self.job.command, self.settings, list(self.job.tables), list(self.job.folders), records
        )

    def _recorded(self) -> set[Path]:
        return set(self._paths(self._history().files()))

    def _files_of(self, tasks: Iterable[Task]) -> list[Path]:
        return self._paths(chain.from_iterable(map(self.job.files_to_write, tasks)))

    def _paths(self, names: Iterable[str]) -> list[Path]:
        return [self.job.output / name for name in names]
