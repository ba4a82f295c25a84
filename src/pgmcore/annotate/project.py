"""The photos on offer, the objects that they start with, and the edits made to them."""

from dataclasses import dataclass
from pathlib import Path

from pgmcore.annotate.cutter import Cutter
from pgmcore.annotate.prompts import PromptFile, Subject
from pgmcore.files.folder import ImageFolder, files_under
from pgmcore.files.images import IMAGE_SUFFIXES
from pgmcore.formats.coco_output import CocoWriter
from pgmcore.formats.dataset import Annotation, Dataset, Entry
from pgmcore.formats.reading import DEFAULT_CLASS, complete_ids, read_annotations
from pgmcore.formats.report import REPORT
from pgmcore.jobs.masks.photos import load_photo

PROMPTS = "prompts.jsonl"


@dataclass
class Project:
    dataset: Dataset
    folder: ImageFolder
    prompts: PromptFile
    orient: bool
    # Whether the photos come from an output of `pgmcore masks`, and so all belong in an export.
    is_review: bool

    def __post_init__(self) -> None:
        self.photos = sorted(self.dataset.entries, key=lambda entry: _rank(lowest_score(entry)))

    def starting_subjects(self, entry: Entry) -> dict[str, Subject]:
        """Return the input's boxes, lowest score first. A box that failed there is not applied."""
        boxes = [box for box in entry.boxes if not box.skipped]
        return {
            key_of(box): Subject(self._class_name(box), None if failure(box) else box.corners)
            for box in sorted(boxes, key=lambda box: _rank(_score(box)))
        }

    def subjects(self, entry: Entry) -> dict[str, Subject]:
        return self.prompts.histories[entry.name].replay(self.starting_subjects(entry))

    def open(self, entry: Entry) -> Cutter:
        if entry.problem:
            raise ValueError(entry.problem)
        self.folder.find(entry.name)  # raises if the file is a link that leads outside
        return Cutter(load_photo(entry, self.folder.root, orient=self.orient))

    def _class_name(self, box: Annotation) -> str:
        if box.class_id is None:
            return DEFAULT_CLASS
        return str(self.dataset.categories[box.class_id].get("name") or box.class_id)


def open_photos(source: Path, prompts: Path | None, *, orient: bool, follow_links: bool) -> Project:
    """Offer one photo, or all under a folder."""
    if source.is_dir():
        folder = ImageFolder(source, follow_links=follow_links)
        names = list(files_under(folder.root, IMAGE_SUFFIXES))
    elif not source.exists():
        raise FileNotFoundError(f"{source} does not exist")
    elif source.suffix.lower() not in IMAGE_SUFFIXES:
        raise ValueError(f"{source} is not a photo; to open an output of `pgmcore masks`, add --images DIR")
    else:
        folder, names = ImageFolder(source.parent, follow_links=True), [source.name]
    if not names:
        raise ValueError(f"{source} holds no photos")
    dataset = Dataset([Entry(name) for name in names], folder)
    complete_ids(dataset)
    return Project(dataset, folder, PromptFile(prompts or folder.root / f"pgmcore-{PROMPTS}"), orient, False)


def open_masks(
    output: Path, images: Path, prompts: Path | None, *, orient: bool, follow_links: bool
) -> Project:
    """Offer the photos of an output of `pgmcore masks`: a COCO file, or a folder with its report."""
    if not output.is_dir() and output.suffix.lower() != ".json":
        raise ValueError(f"{output} is no output of `pgmcore masks`: expected a .json file or a folder")
    folder = ImageFolder(images, follow_links=follow_links)
    dataset = read_annotations(output / REPORT if output.is_dir() else output, folder, keep_masks=True)
    if not dataset.entries:
        raise ValueError(f"{output} names no photos")
    beside = output / PROMPTS if output.is_dir() else CocoWriter(output).sibling(PROMPTS)
    return Project(dataset, folder, PromptFile(prompts or beside), orient, True)


def key_of(box: Annotation) -> str:
    """Includes the corners, so that edits never attach to another box that took the id in a later run."""
    return f"{box.id} {box.corners}"


def failure(box: Annotation) -> str | None:
    return box.failure or box.problem


def lowest_score(entry: Entry) -> float | None:
    return min((score for score in map(_score, entry.boxes) if score is not None), default=None)


def _score(box: Annotation) -> float | None:
    return 0.0 if failure(box) else box.mask_score


def _rank(score: float | None) -> float:
    return 2.0 if score is None else score
