"""One photo of a data set: its pixels, and the objects that the data set gives it."""

from dataclasses import replace
from functools import cached_property

from pgmcore.annotate.cutter import Cutter
from pgmcore.annotate.identity import Identity
from pgmcore.annotate.subjects import Cut, Subject
from pgmcore.formats.coco_output import RleEncoder
from pgmcore.formats.dataset import Dataset, Entry
from pgmcore.formats.masks import Rle
from pgmcore.jobs.masks.cutting import MasksJob, cut_entry, needs_cutting
from pgmcore.jobs.masks.photos import load_photo


class OpenPhoto:
    def __init__(self, entry: Entry, dataset: Dataset, model: str) -> None:
        self.identity = identity_of(entry, dataset)
        self.cutter = Cutter(load_photo(entry, dataset.folder.root, orient=dataset.orient), model)
        self._entry, self._dataset, self._model = entry, dataset, model
        self._given: dict[int, Subject] = {}

    def given(self, position: int) -> Subject:
        """Return one of the data set's objects, with its stored mask or else one cut from its box."""
        if position not in self._given:
            corners = self._entry.corners_of(self._entry.boxes[position], self.identity.size)
            try:
                self._given[position] = Subject(None, corners, self._cut(position))
            except (ValueError, OSError) as error:
                self._given[position] = Subject(None, corners, note=str(error))
        return self._given[position]

    def _cut(self, position: int) -> Cut:
        box, size = self._entry.boxes[position], self.identity.size
        if needs_cutting(box):
            box = self._filled.boxes[position]
        if box.problem or not box.mask:
            raise ValueError(box.problem or box.failure or "it has no box")
        return Cut.of(box.mask.draw(size), size, box.mask_score, box.flags)

    @cached_property
    def _filled(self) -> Entry:
        return with_all_masks(self._entry, self._dataset, self._model)


def with_all_masks(entry: Entry, dataset: Dataset, model: str) -> Entry:
    """Return a copy in which each box without a mask is cut as `pgmcore masks` would, or has failed."""
    boxes = [replace(box) for box in entry.boxes]
    if uncut := list(filter(needs_cutting, boxes)):
        job = MasksJob(dataset.folder.root, RleEncoder, model, dataset.orient)
        for box, record in zip(uncut, cut_entry(replace(entry, boxes=uncut), job)["records"], strict=True):
            box.failure = record.get("message")
            if record["status"] == "ok":
                box.mask, box.mask_score, box.flags = (
                    Rle(record["shape"]),
                    record["score"],
                    tuple(record["flags"]),
                )
    return replace(entry, boxes=boxes)


def identity_of(entry: Entry, dataset: Dataset) -> Identity:
    if entry.problem:
        raise ValueError(entry.problem)
    dataset.folder.find(entry.name)  # raises if the file is a link that leads outside
    return Identity.of(dataset.folder.root, entry.name, dataset.orient)
