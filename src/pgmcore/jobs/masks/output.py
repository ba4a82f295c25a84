"""An output of masks, which owns the files that its report names and replaces no others."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from pgmcore.files.atomic import check_outputs
from pgmcore.files.ownership import UNCHECKED, OwnFiles, file_checksum, name_problem, stays_inside
from pgmcore.files.tables import read_rows, write_rows
from pgmcore.formats.dataset import Dataset, Entry
from pgmcore.formats.report import COLUMNS, OTHER_COLUMNS, OTHER_FILES, REPORT, read_report, report_rows
from pgmcore.formats.writer import Finished, Writer
from pgmcore.formats.writing import format_name
from pgmcore.jobs.journal import RESUME_FILE, Journal, open_journal
from pgmcore.jobs.masks import release_0_2

REVIEW = "review.jpg"


class MasksOutput:
    """The steps are `plan`, then any work, then `write`.

    Attributes
    ----------
    rows, earlier_settings
        Of the report that the output has already, if any.
    """

    def __init__(
        self, writer: Writer, journal: Journal, settings: Mapping[str, str], overwrite: bool
    ) -> None:
        self.writer = writer
        self.journal = journal
        self.settings = {"format": format_name(writer), **settings}
        self.report = writer.sibling(REPORT)
        self._other_files = self.report.with_name(f".{writer.sibling(OTHER_FILES).name}")
        self._planned: list[Path] = []
        self.rows = read_report(self.report)
        self.earlier_settings: dict[str, str] = {}
        self.own = OwnFiles(self.report.parent, {}, overwrite=overwrite)
        self._read_records()

    def _read_records(self) -> None:
        other_rows = read_rows(self._other_files, OTHER_COLUMNS)
        if other_rows is not None:
            self.own.add([self._other_files])
        for row in chain(self.rows or (), other_rows or ()):
            if stays_inside(row.get("output", "")):
                self.own.checksums[self.own.folder / row["output"]] = row.get("checksum", UNCHECKED)
        if self.rows is not None:
            self.own.add([self.report, self.writer.sibling(REVIEW)])
            if self.rows and "settings" in self.rows[0]:
                pairs = (pair.partition("=") for pair in self.rows[0]["settings"].split())
                self.earlier_settings = {name: value for name, _, value in pairs}
            elif other_rows is None:
                self.earlier_settings, files = release_0_2.finished_run(self.writer, self.rows)
                self.own.add(files)
        self.own.add(self.journal.claims())

    def plan(self, dataset: Dataset, inputs: Iterable[Path], review: Path | None = None) -> None:
        """Raise ValueError unless the data set can be written without harm to `inputs` or another's files."""
        self._planned = [path for path in self.writer.paths(dataset) if not name_problem(path)]
        beside = [self.report, self._other_files, *([review] if review else [])]
        inputs = list(inputs)
        check_outputs([*self._planned, *beside, self.writer.sibling(RESUME_FILE)], inputs)
        if self.own.checksums:
            self.own.spare(inputs)
        if review and self.rows is not None:
            self.own.add([review])
        if in_the_way := self.own.in_the_way([*self._planned, *beside]):
            self.own.add(release_0_2.left_by_stopped_run(in_the_way, dataset, self.journal))
            self.own.check(in_the_way)

    def write(
        self, dataset: Dataset, finished: Callable[[], Finished], only: Callable[[Entry], bool] | None = None
    ) -> Counter[str]:
        """Write the output and its report, and count the statuses, "kept" masks and "turned" photos.

        Files of an earlier run go. With `only`, the files of all other photos stay as they are.
        """
        # The work may have taken hours, in which other files can have arrived.
        self.own.check(self._planned)
        self.journal.claim([*self._planned, self.report, self._other_files])
        if only and not self.writer.is_one_file:
            self.writer.write(dataset, (pair for pair in finished() if only(pair[0])))
        else:
            self.writer.write(dataset, finished())
        self.writer.describe(dataset, finished())
        beside = {self.report, self._other_files, self.writer.sibling(REVIEW)}
        if only is None:
            kept = beside - {self.writer.sibling(REVIEW)} if self.own.overwrite else beside
            self.own.remove_all_but([*self._planned, *kept], changed_too=self.own.overwrite)
        checksums = {path: value for path, value in self.own.checksums.items() if path not in beside}
        checksums |= {path: file_checksum(path) for path in self._planned if path.is_file()}
        return self._write_report(dataset, finished(), checksums)

    def _write_report(self, dataset: Dataset, finished: Finished, checksums: dict[Path, str]) -> Counter[str]:
        cells = {
            path: {"output": path.relative_to(self.own.folder).as_posix(), "checksum": value}
            for path, value in checksums.items()
            if path.is_relative_to(self.own.folder) and path.is_file()
        }
        of_boxes = {self.writer.path_of(entry, box) for entry in dataset.entries for box in entry.boxes}
        if others := sorted(cells.keys() - of_boxes):
            write_rows(self._other_files, OTHER_COLUMNS, (cells[path] for path in others))
        else:
            self._other_files.unlink(missing_ok=True)
        settings = " ".join(f"{name}={value}" for name, value in self.settings.items())
        statuses: Counter[str] = Counter()

        def rows() -> Iterator[dict[str, object]]:
            for entry, result in finished:
                statuses["turned"] += result.get("turned", False)
                statuses["kept"] += sum(record.get("kept", False) for record in result["records"])
                for box, row in report_rows(dataset, entry, result):
                    statuses[str(row["status"])] += 1
                    file = cells.get(self.writer.path_of(entry, box), {}) if box else {}
                    yield {**row, **file, "settings": settings}

        write_rows(self.report, COLUMNS, rows())
        return +statuses


@contextmanager
def open_output(
    writer: Writer, settings: Mapping[str, str] | None = None, *, overwrite: bool = False
) -> Iterator[MasksOutput]:
    """Hold the output for this process alone. `settings` are words that say how its masks are made."""
    with open_journal(writer.sibling(RESUME_FILE)) as journal:
        yield MasksOutput(writer, journal, settings or {}, overwrite)


def fail_unwritable(dataset: Dataset, writer: Writer) -> None:
    """Give a problem to each photo or box whose output can have no name, so that it fails alone.

    Boxes that the format cannot express are skipped.
    """
    for entry in dataset.entries:
        entry.problem = entry.problem or name_problem(writer.path_of(entry, None))
        for box in entry.boxes:
            box.problem = box.problem or name_problem(writer.path_of(entry, box))
            box.skipped = box.skipped or writer.reason_to_skip(box)
