"""Masks to train on, cut from boxes by pgmcore."""

import logging
from pathlib import Path

from anet.training.samples import Sample, pairing_name
from pgmcore.files.folder import ImageFolder
from pgmcore.formats.dataset import FILTERED_OUT
from pgmcore.formats.png import LabelWriter
from pgmcore.formats.reading import read_annotations
from pgmcore.formats.report import REPORT
from pgmcore.jobs.masks.run import make_masks

log = logging.getLogger("anet")
# MegaDetector lists boxes down to a confidence of 0.005, and advises this threshold.
LEAST_CONFIDENCE = 0.2


def masks_from_boxes(annotations: Path, images: Path, output: Path, progress: bool) -> list[Sample]:
    """Write a mask for each listed photo into `output`. A photo without a box is an empty scene."""
    dataset = read_annotations(annotations, ImageFolder(images), output=output)
    for box in dataset.boxes():
        if box.confidence is not None and box.confidence < LEAST_CONFIDENCE:
            box.skipped = FILTERED_OUT
    writer = LabelWriter(output)
    if failed := make_masks(dataset, writer, model="best", progress=progress)["failed"]:
        log.warning("%d boxes gave no mask: see %s", failed, writer.sibling(REPORT))
    samples = []
    for entry in sorted(dataset.entries, key=lambda entry: entry.name):
        name, photo = pairing_name(entry.name), images / entry.name
        if not entry.problem and all(box.skipped for box in entry.boxes):
            samples.append(Sample(name, photo))
        elif not entry.problem and writer.path_of(entry).exists():
            samples.append(Sample(name, photo, writer.path_of(entry)))
    return samples
