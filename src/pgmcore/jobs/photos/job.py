"""What a command supplies to have a folder of photos worked through."""

import errno
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pgmcore.files.atomic import atomic_write
from pgmcore.files.ownership import checksum
from pgmcore.jobs.photos.history import PhotoRecord
from pgmcore.jobs.runner import PHOTO_ERRORS, Job

# Errors of writing that come from one photo's name. All others, such as a full disk, stop the run.
_NAME_ERRORS = (errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ, errno.ENOTDIR, errno.EEXIST, errno.ELOOP)


@dataclass(frozen=True)
class Task:
    """One photo to be worked on."""

    path: Path
    image: str
    stem: str
    key: str
    # Its record, if the photo and the settings are unchanged and all the record's files are there.
    earlier: PhotoRecord | None = None
    problem: str | None = None


class PhotoJob(Job[Task]):
    command: ClassVar[str]
    # The option that replaces an earlier run, for messages.
    restart_option: ClassVar[str] = "--overwrite"
    # The files that `write_tables` writes, and the subfolders that hold only this job's results.
    tables: ClassVar[tuple[str, ...]]
    folders: ClassVar[tuple[str, ...]] = ()

    def __init__(self, output: Path) -> None:
        self.output = output
        self.threads = 1

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Return, as JSON values, all that must be the same for two runs to share an output."""

    @abstractmethod
    def build(self) -> str:
        """Return a name for the code that does the work. When it changes, all photos are redone."""

    @abstractmethod
    def file_names(self, stem: str) -> list[str]:
        """Return the names within the output of all the files that a photo should have."""

    @abstractmethod
    def process(self, task: Task) -> tuple[dict[str, bytes], dict[str, Any]]:
        """Return the content of each of the photo's files, by name, and what was measured."""

    @abstractmethod
    def write_tables(self, records: Sequence[PhotoRecord]) -> None: ...

    def files_to_write(self, task: Task) -> list[str]:
        return self.file_names(task.stem)

    def inputs(self) -> list[Path]:
        """Return the files that are read besides the photos."""
        return []

    def prepare(self) -> None:
        """Load what the work needs, so that a failure stops the run before it has changed anything."""

    def is_complete(self, record: PhotoRecord) -> bool:
        return record["files"].keys() >= set(self.file_names(record["stem"]))

    def work(self, item: Task) -> PhotoRecord:
        if item.problem:
            return self.failed(item, item.problem)
        try:
            contents, values = self.process(item)
        except PHOTO_ERRORS as error:
            return self.failed(item, str(error).replace(str(item.path), item.image) or "out of memory")
        files = dict(item.earlier["files"]) if item.earlier else {}
        for name, content in contents.items():
            try:
                with atomic_write(self.output / name, durable=False) as file:
                    file.write(content)
            except OSError as error:
                if error.errno not in _NAME_ERRORS:
                    raise
                return self.failed(item, f"cannot write {name}: {error.strerror}")
            files[name] = checksum(content)
        return PhotoRecord(
            image=item.image, stem=item.stem, key=item.key, problem=None, files=files, values=values
        )

    def failed(self, item: Task, problem: str) -> PhotoRecord:
        return PhotoRecord(
            image=item.image, stem=item.stem, key=item.key, problem=problem, files={}, values={}
        )
