"""What the page downloads, through the writers of `pgmcore cut` and `pgmcore masks`."""

from dataclasses import replace
from typing import IO

from PIL import Image

from pgmcore import Result
from pgmcore.annotate.cutter import Cutter, eight_bit_image
from pgmcore.annotate.project import Project, failure, key_of
from pgmcore.annotate.prompts import Subject
from pgmcore.files.images import Photo
from pgmcore.files.pictures import encode_mask, encode_picture
from pgmcore.formats.coco_output import PolygonEncoder, RleEncoder, write_coco
from pgmcore.formats.dataset import Annotation, Corners, Entry, PhotoResult
from pgmcore.formats.masks import MaskWindow, Polygons, Rle
from pgmcore.formats.reading import complete_ids
from pgmcore.formats.writer import Encoder
from pgmcore.inputs.prompts import bounding_box
from pgmcore.jobs.masks.cutting import PHOTO_ERRORS, MasksJob, failed_entry

# Browsers hold a whole picture in memory, and JPEG has a limit of its own.
_MAX_SHOWN_SIDE = 8192


def shown_picture(photo: Photo) -> tuple[bytes, str]:
    """Return the photo as the engine sees it, in a form that any browser shows, and its media type."""
    image = eight_bit_image(photo)
    image.thumbnail((_MAX_SHOWN_SIDE, _MAX_SHOWN_SIDE))
    name = "PNG" if image.mode == "RGBA" else "JPEG"
    return encode_picture(image, name, photo.icc_profile), f"image/{name.lower()}"


def export_picture(cutter: Cutter, subject: Subject, kind: str) -> bytes:
    """Return one subject's "cutout" or "mask" as PNG."""
    result = cutter.result(subject)
    if kind == "cutout":
        return encode_picture(Image.fromarray(result.cutout()), "PNG", cutter.photo.icc_profile)
    return encode_mask(result.mask, "PNG")


def export_coco(file: IO[str], project: Project, subjects: list[dict[str, Subject]]) -> None:
    """Write every photo's objects, given in the data set's order. Masks that nobody touched are copied."""
    plans = []
    for entry, current in zip(project.dataset.entries, subjects, strict=True):
        boxes, to_cut = _plan(project, entry, current)
        if boxes or project.is_review:
            plans.append((replace(entry, boxes=boxes), to_cut))
    entries = [entry for entry, _ in plans]
    dataset = replace(project.dataset, entries=entries, categories=dict(project.dataset.categories))
    complete_ids(dataset)
    has_polygons = any(isinstance(box.mask, Polygons) for box in project.dataset.boxes())
    encoder = PolygonEncoder if has_polygons else RleEncoder
    write_coco(file, dataset, ((entry, _outcome(project, entry, to_cut, encoder)) for entry, to_cut in plans))


def _plan(
    project: Project, entry: Entry, current: dict[str, Subject]
) -> tuple[list[Annotation], dict[int, Subject]]:
    """Return the photo's boxes as they now stand, and by position the subjects whose masks must be cut."""
    before = project.starting_subjects(entry)
    boxes: list[Annotation] = []
    to_cut = {}
    for box in entry.boxes:
        key = key_of(box)
        if key not in before:
            boxes.append(replace(box, skipped="left out by the filters"))
        elif subject := current.get(key):
            changed = subject.prompts != before[key].prompts
            if changed or (subject.prompts and not box.mask):
                to_cut[len(boxes)] = subject
            renamed = subject.name != before[key].name
            problem = None if changed else failure(box)
            boxes.append(replace(box, problem=problem, class_id=None if renamed else box.class_id))
            boxes[-1].class_name = subject.name
    for key, subject in current.items():
        if key not in before and subject.prompts:
            to_cut[len(boxes)] = subject
            boxes.append(Annotation(None, class_name=subject.name))
    return boxes, to_cut


def _outcome(
    project: Project, entry: Entry, to_cut: dict[int, Subject], encoder: type[Encoder]
) -> PhotoResult:
    try:
        for index, subject in to_cut.items():
            cutter, box = project.open(entry), entry.boxes[index]
            result = _result_or_reason(cutter, subject)
            if isinstance(result, str):
                box.mask, box.failure = None, result
                continue
            if subject.strokes or subject.box != box.corners:
                box.corners = _bounds(result)
            box.mask = Rle.of(MaskWindow(result.window_mask, *result.window[:2]), cutter.photo.size)
            box.mask_score, box.flags = round(result.score, 4), tuple(result.flags)
    except PHOTO_ERRORS as error:
        return failed_entry(entry, str(error))
    return MasksJob(project.folder.root, encoder, None, project.orient).work(entry)


def _result_or_reason(cutter: Cutter, subject: Subject) -> Result | str:
    try:
        return cutter.result(subject)
    except ValueError as error:
        return str(error)


def _bounds(result: Result) -> Corners | None:
    box, (left, top) = bounding_box(result.window_mask), result.window[:2]
    return box and (left + box[0], top + box[1], left + box[2], top + box[3])
