"""A data set, and a person's work on it. Once the server runs, only its one worker thread uses this."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from pgmcore.annotate.history import Author
from pgmcore.annotate.identity import find_photos
from pgmcore.annotate.matching import Sighting, match
from pgmcore.annotate.photos import OpenPhoto, identity_of
from pgmcore.annotate.subjects import Subject
from pgmcore.annotate.work import PhotoWork, Work, given_record
from pgmcore.annotate.workfile import Record, WorkFile
from pgmcore.formats.dataset import Annotation, Dataset
from pgmcore.jobs.masks.photos import photo_problem
from pgmcore.jobs.runner import PHOTO_ERRORS

# Ranks after every score.
UNSCORED = 2.0


@dataclass(frozen=True)
class Sheet:
    """A photo's objects as they now stand."""

    subjects: dict[str, Subject]
    # By key, an object's place among the photo's boxes in the data set.
    origins: dict[str, int]
    # The data set's objects whose masks the work does not hold. Only `Project.subjects` gives those.
    unsaved: list[str]
    done: bool


class Project:
    def __init__(self, dataset: Dataset, file: WorkFile, model: str, *, bare: set[str]) -> None:
        self.dataset, self.file, self.model = dataset, file, model
        # The names of photos that no annotation speaks of. Without objects, one is a negative only once done.
        self.bare = bare
        self.photos = sorted(dataset.entries, key=lambda entry: min(map(rank, entry.boxes), default=UNSCORED))
        self.problems = {index: entry.problem for index, entry in enumerate(self.photos) if entry.problem}
        self.work = Work(file.read(), dataset.categories)
        # For the person to read: on the data set, and on work that is neither shown nor exported.
        self.notices = list(dataset.notices)
        self.hidden_work: list[str] = []
        # By a photo's place in `photos`: the key of its work, and whether its file has changed since.
        self.keys: dict[int, str] = {}
        self.changed: set[int] = set()
        self._origins: dict[int, dict[str, int]] = {}
        self._run = secrets.token_hex(3)
        self.open = lru_cache(maxsize=2)(self._load)
        self._find_photos()

    def _load(self, index: int) -> OpenPhoto:
        """Decode a photo, or raise ValueError."""
        entry, saved = self.photos[index], self.work_on(index).identity
        try:
            photo = OpenPhoto(entry, self.dataset, self.model)
        except PHOTO_ERRORS as error:
            raise ValueError(photo_problem(error, entry, self.dataset.folder.root)) from None
        if saved and not saved.fits(photo.identity):
            raise ValueError(f"{entry.name} has another size or rotation than when it was labelled")
        return photo

    def header_problems(self, indices: Iterable[int]) -> dict[int, str]:
        """Return why photos cannot be opened, as far as their headers tell. Any thread may call this."""
        problems = {}
        for index in indices:
            try:
                identity_of(self.photos[index], self.dataset)
            except PHOTO_ERRORS as error:
                problems[index] = photo_problem(error, self.photos[index], self.dataset.folder.root)
        return problems

    def work_on(self, index: int) -> PhotoWork:
        return self.work.photos[self.keys[index]] if index in self.keys else PhotoWork()

    def sheet(self, index: int) -> Sheet:
        work, boxes = self.work_on(index), self.photos[index].boxes
        origins = dict(self._saved_origins(index))
        known = set(origins.values())
        unsaved = {
            f"{self._run}-{position}": position
            for position, box in enumerate(boxes)
            if position not in known and not box.skipped
        }
        edits = work.history.edits
        mark = next((edit.done_with for edit in reversed(edits) if edit.key is None), None)
        origins |= unsaved
        # An object that has left the data set goes too, unless a person has changed or accepted it.
        touched = {edit.key for edit in edits}
        start = {
            key: subject
            for key, subject in work.given.items()
            if key in origins or key in touched or mark is not None
        }
        for key in origins.keys() & start.keys():
            start[key] = replace(start[key], category=self._sighting(index, origins[key]).category)
        start |= {key: Subject(self._sighting(index, place).category) for key, place in unsaved.items()}
        done = mark == len(work.given) and not unsaved and index not in self.changed
        subjects = work.history.replay(start)
        # Where there was no mask to keep, a later run of `masks` may have found one.
        maskless = [
            key for key in origins if key in subjects and not (subjects[key].cut or subjects[key].is_drawn)
        ]
        return Sheet(subjects, origins, maskless, done)

    def subjects(self, index: int) -> dict[str, Subject]:
        """Return a photo's objects, all with their masks."""
        sheet, photo = self.sheet(index), self.open(index)
        return sheet.subjects | {
            key: replace(photo.given(sheet.origins[key]), category=sheet.subjects[key].category)
            for key in sheet.unsaved
        }

    def save(
        self, index: int, record: Record, author: Author | None, *, draft: list[Record] | None = None
    ) -> None:
        """Write a record of a photo, and then take it. With `draft`, it is written there and not to the file.

        The photo's identity and the data set's masks go first, since the person has now seen those.
        """
        identity, sheet, subjects = self.open(index).identity, self.sheet(index), self.subjects(index)
        key = self.keys.get(index) or self._new_key(identity.name)
        records = [] if self.work_on(index).identity == identity else [{"kind": "photo"} | vars(identity)]
        given = self.work_on(index).given
        records += [
            given_record(each, subjects[each])
            for each in sheet.unsaved
            if subjects[each].cut or each not in given
        ]
        records.append(record)
        records = [{"photo": key} | each for each in records]
        (self.file.append if draft is None else draft.extend)(records)
        self.keys[index] = key
        self.changed.discard(index)
        self._origins[index] = sheet.origins
        for each in records:
            self.work.take(each, author)

    def save_class(self, record: Record) -> None:
        record = {"kind": "class"} | record
        self.file.append([record])
        self.work.take(record)

    def _new_key(self, name: str) -> str:
        return f"{name} {secrets.token_hex(3)}" if name in self.work.photos else name

    def _sighting(self, index: int, position: int) -> Sighting:
        entry, identity = self.photos[index], self.work_on(index).identity
        box = entry.boxes[position]
        return Sighting(self.work.classes.of(box), entry.corners_of(box, identity.size) if identity else None)

    def _saved_origins(self, index: int) -> dict[str, int]:
        """Objects that were drawn count too, as an export may have taken the place of the data set."""
        if index not in self.keys:
            return {}
        if index not in self._origins:
            work, boxes = self.work_on(index), self.photos[index].boxes
            places = {key: [Sighting(given.category, given.box)] for key, given in work.given.items()}
            categories = {key: given.category for key, given in work.given.items()}
            for edit in work.history.edits:
                if edit.key:
                    categories[edit.key] = edit.category or categories.get(edit.key)
                    if edit.shape and edit.shape.cut:
                        place = Sighting(categories[edit.key], edit.shape.cut.bounds)
                        places.setdefault(edit.key, []).append(place)
            given = {
                place: self._sighting(index, place) for place, box in enumerate(boxes) if not box.skipped
            }
            self._origins[index] = match(places, given)
        return self._origins[index]

    def _find_photos(self) -> None:
        names = [entry.name for entry in self.photos]
        saved = {key: work.identity for key, work in self.work.photos.items() if work.identity}
        for identity in saved.values():
            if identity.orientation != 1 and identity.orient != self.dataset.orient:
                used, advice = ("without", "leave it out") if identity.orient else ("with", "give it again")
                raise ValueError(
                    f"{identity.name} is a turned photo, labelled {used} --ignore-exif; {advice}"
                )
        same, namesakes = find_photos(saved, names, self.dataset.folder.root)
        self.keys = {index: key for key, index in same.items()}
        if unnamed := self.work.photos.keys() - saved.keys():
            namesakes |= {name: index for index, name in enumerate(names) if name in unnamed}
        for key, index in namesakes.items():
            try:
                now = identity_of(self.photos[index], self.dataset)
            except PHOTO_ERRORS:
                self.keys.setdefault(index, key)
                continue
            work = self.work.photos[key]
            work.identity = work.identity or replace(now, digest="")
            if index not in self.keys and work.identity.fits(now):
                self.keys[index] = key
                self.changed.add(index)


def rank(box: Annotation) -> float:
    """Return what orders objects for review: the score of the mask, and 0 where cutting it failed."""
    if box.skipped:
        return UNSCORED
    if box.problem or box.failure:
        return 0.0
    return UNSCORED if box.mask_score is None else box.mask_score
