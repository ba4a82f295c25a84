"""Opens photos or a data set with the work saved for it, and tells of any work that it cannot show."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pgmcore.annotate.identity import find_photos
from pgmcore.annotate.project import Project
from pgmcore.annotate.upgrade import upgrade
from pgmcore.annotate.work import Work
from pgmcore.annotate.workfile import WorkFile
from pgmcore.files.folder import ImageFolder
from pgmcore.files.images import IMAGE_SUFFIXES
from pgmcore.files.walk import walk
from pgmcore.formats.dataset import Dataset, Entry
from pgmcore.formats.exports import data_yaml_in
from pgmcore.formats.own_folders import is_own_folder
from pgmcore.formats.reading import complete_ids, is_data_set, read_annotations
from pgmcore.formats.report import masks_in

PROMPTS = "prompts.jsonl"
AMONG_PHOTOS = f"pgmcore-{PROMPTS}"
_NAMES_IN_A_NOTICE = 3
# Saved work and annotations, which need no warning among photos.
_NO_PHOTOS = frozenset({".jsonl", ".v1", ".json", ".xml", ".txt", ".csv", ".names"})


class _Source(NamedTuple):
    dataset: Dataset
    # The photos that no annotation speaks of.
    bare: list[Entry]
    work: Path


@contextmanager
def open_project(
    source: Path,
    images: Path | None = None,
    prompts: Path | None = None,
    *,
    model: str = "fast",
    orient: bool = True,
    follow_links: bool = False,
    read_only: bool = False,
) -> Iterator[Project]:
    """Nobody else can save to the same work meanwhile, unless this is `read_only`."""
    if not source.exists():
        raise FileNotFoundError(f"{source} does not exist")
    dataset, bare, beside = _read(source, images, orient, follow_links)
    dataset.entries += bare
    if not dataset.entries:
        raise ValueError(f"{source} holds no photos")
    complete_ids(dataset)
    file = WorkFile(prompts or beside)
    try:
        if not read_only:
            file.claim()
        project = Project(dataset, file, model, bare={entry.name for entry in bare})
        if file.version == 1 or (project.work.old_events and not read_only):
            upgrade(project)
        project.hidden_work += _hidden_work(project, is_one_photo=bool(bare) and source.is_file())
        project.notices += [
            f"The data set has taken the id of your class {category.name}, which now has {category.id}."
            for category in project.work.classes.renumbered
        ]
        yield project
    finally:
        file.release()


def _read(source: Path, images: Path | None, orient: bool, follow_links: bool) -> _Source:
    read = partial(read_annotations, source, orient=orient, follow_links=follow_links)
    if images:
        return _Source(read(ImageFolder(images, follow_links=follow_links)), [], _work_beside(source))
    if source.is_file() and source.suffix.lower() in IMAGE_SUFFIXES:
        dataset = Dataset([], ImageFolder(source.parent, follow_links=True), orient=orient)
        return _Source(dataset, [Entry(source.name)], source.parent / AMONG_PHOTOS)
    if source.is_file() or is_own_folder(source) or data_yaml_in(source):
        return _Source(read(), [], _work_beside(source))
    folder = ImageFolder(source, follow_links=follow_links)
    names = walk(folder.root, IMAGE_SUFFIXES, expected=_NO_PHOTOS, results_in=masks_in).names
    dataset = Dataset([], folder, orient=orient)
    try:
        # A folder that was labelled as bare photos stays that, even if an export is saved into it.
        if not (source / AMONG_PHOTOS).exists() and is_data_set(source):
            return _with_other_photos(read(), source, names)
    except ValueError as error:
        if not names:
            raise
        dataset.notices.append(f"Only the photos are opened, as the other files are no data set: {error}")
    return _Source(dataset, list(map(Entry, names)), source / AMONG_PHOTOS)


def _with_other_photos(dataset: Dataset, source: Path, names: list[str]) -> _Source:
    """Raise ValueError if the annotations were only taken for such, as notes and captions can be."""
    if not any(
        box.corners or box.mask for entry in dataset.entries if not entry.problem for box in entry.boxes
    ):
        raise ValueError("they hold no box in any of these photos")
    place = source.resolve().relative_to(dataset.folder.root)
    others = {(place / name).as_posix() for name in names} - {entry.name for entry in dataset.entries}
    return _Source(dataset, list(map(Entry, sorted(others))), _work_beside(source))


def _work_beside(source: Path) -> Path:
    """A data.yaml and its folder are one data set."""
    source = (source.is_dir() and data_yaml_in(source)) or source
    return source / PROMPTS if source.is_dir() else source.with_name(f"{source.stem}.{PROMPTS}")


def _hidden_work(project: Project, *, is_one_photo: bool) -> Iterator[str]:
    work, path = project.work, project.file.path
    for position, reason in sorted(work.damaged.items())[:_NAMES_IN_A_NOTICE]:
        yield f"{path} line {position} is left out: {reason}."
    if len(work.damaged) > _NAMES_IN_A_NOTICE:
        yield f"{len(work.damaged):,} lines of {path} are left out in all."
    shown = set(project.keys.values())
    lost = {
        photo.identity.name if photo.identity else key
        for key, photo in work.photos.items()
        if key not in shown and photo.history.edits
    }
    lost |= {event["photo"] for event in work.old_events.values()}
    if is_one_photo:
        lost &= {project.photos[0].name}
    if lost:
        yield (
            f"The work on {_some(sorted(lost))} is kept in {path}, but is not shown or exported: "
            "the photo is not here, or has another size or rotation."
        )
    if others := [str(other) for other in _other_work_files(project) if _is_about(other, project)]:
        yield (
            f"There is other work on these photos in {_some(others)}, which is not shown or exported here. "
            "To see it, open the folder or file that it was made for."
        )


def _other_work_files(project: Project) -> list[Path]:
    """Return those that a part of the source, or a folder round it, would have used."""
    root, sources = project.dataset.folder.root, [path.absolute() for path in project.dataset.sources]
    folders = {root / name for name in {entry.name.rpartition("/")[0] for entry in project.photos}}
    folders |= {path.parent for path in sources}
    folders = folders.union(*(folder.parents for folder in folders))
    paths = {folder / name for folder in folders for name in (PROMPTS, AMONG_PHOTOS)}
    paths |= set(map(_work_beside, sources))
    return sorted({path.resolve() for path in paths if path.is_file()} - {project.file.path.resolve()})


def _is_about(path: Path, project: Project) -> bool:
    root, names = project.dataset.folder.root, [entry.name for entry in project.photos]
    with suppress(OSError, ValueError):
        work = Work(WorkFile(path).read(), {})
        saved = {
            key: photo.identity
            for key, photo in work.photos.items()
            if photo.identity and photo.history.edits
        }
        old = {path.parent / event["photo"] for event in work.old_events.values()}
        return bool(find_photos(saved, names, root)[0] or (old and old & {root / name for name in names}))
    return False


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_IN_A_NOTICE
    return ", ".join(names[:_NAMES_IN_A_NOTICE]) + (f" and {more:,} more" if more > 0 else "")
