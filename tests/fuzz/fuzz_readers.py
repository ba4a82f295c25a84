"""Fuzz the readers of annotations, prompts and journals: python tests/fuzz/fuzz_readers.py --seconds 600

A case is a kind and a seed. It must give the right result, or a clear error, in little time and memory.
"""

import argparse
import csv
import io
import json
import logging
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from itertools import count
from pathlib import Path
from unittest import mock

import numpy as np
from box_files import HEIGHT, PHOTOS, WIDTH, WRITERS, random_boxes
from damage import as_bytes, damaged_bytes, damaged_json, damaged_text
from PIL import Image

from pgmcore.annotate import views
from pgmcore.annotate.edits import PhotoEditor
from pgmcore.annotate.export import Export
from pgmcore.annotate.history import Author
from pgmcore.annotate.sources import open_project
from pgmcore.annotate.subjects import Cut
from pgmcore.cli import main
from pgmcore.files.folder import ImageFolder
from pgmcore.formats.masks import MaskWindow
from pgmcore.formats.reading import read_annotations
from pgmcore.formats.writing import WRITERS as OUTPUT_FORMATS

CPU_SECONDS_A_CASE = 5
MORE_MEMORY_KIB = 200_000


class Pieces:
    """Turns the parts of a file into text, and damages the part with one number, if there is such a part."""

    def __init__(self, rng):
        self._rng, self._numbers, self._target = rng, count(), rng.randrange(8)
        self.damaged = []

    def __call__(self, content, owner=None):
        is_text = isinstance(content, str)
        if next(self._numbers) != self._target:
            return content if is_text else json.dumps(content)
        self.damaged.append(owner)
        return (damaged_text if is_text else damaged_json)(self._rng, content)


def check_annotations(kind, rng, place):
    boxes, pieces = random_boxes(rng), Pieces(rng)
    files = WRITERS[kind](rng, boxes, pieces)
    for name, text in files.items():
        (place / name).write_bytes(as_bytes(text))
    source = place if len(files) > 1 else place / name
    try:
        dataset = read_annotations(source, ImageFolder(photos(place.parent)))
    except ValueError as error:
        assert pieces.damaged, f"a sound file was refused: {error}"
        assert str(place) in str(error), f"the error does not name the file: {error}"
        return
    # A damaged header may rightly give the columns other meanings.
    reordered = kind == "csv" and None in pieces.damaged and len(list(dataset.boxes())) >= len(boxes)
    for box in boxes:
        if box not in pieces.damaged and not reordered:
            check_box_survives(box, dataset, pieces.damaged)
    assert pieces.damaged or len(list(dataset.boxes())) == len(boxes)
    if rng.random() < 0.3:
        check_command(source, dataset, rng, place)
    if kind == "coco" and dataset.entries and rng.random() < 0.3:
        check_annotator(source, place)


def check_box_survives(truth, dataset, damaged):
    """Damage elsewhere may make a box fail with a cause, but never vanish or change."""
    for entry in dataset.entries:
        scale = (WIDTH, HEIGHT) * 2 if entry.normalised else 1
        for box in entry.boxes:
            if (
                box.corners
                and not box.problem
                and np.allclose(np.multiply(box.corners, scale), truth.corners, atol=1e-3)
            ):
                label = dataset.categories[box.class_id].get("name")
                if None in damaged or (
                    entry.name == truth.photo and label in (truth.label, str(box.class_id))
                ):
                    return
    has_cause = any(entry.problem for entry in dataset.entries)
    has_cause |= None in damaged and any(box.problem for box in dataset.boxes())
    assert damaged and has_cause, f"lost without a word: {truth}"


def check_command(source, dataset, rng, place):
    name = rng.choice(list(OUTPUT_FORMATS))
    output = place / ("out.json" if name.startswith("coco") else "out")
    status, errors = masks(source, output, "--format", name, *(["--review"] if rng.random() < 0.1 else []))
    if status == 1:
        causes = ("none of the photos", "YOLO needs class ids", "would both be written", "name too long")
        assert any(cause in errors for cause in causes), errors
        return
    with next(place.rglob("*report.csv")).open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.reader(io.StringIO(file.read().replace("x" * 1000, "")))][1:]
    assert len(rows) >= len(list(dataset.boxes())), "the report lacks a box"
    assert not {"nan", "inf", "-inf"} & {cell for row in rows for cell in row[5:10] + row[11:13]}
    if name.startswith("coco"):
        check_numbers_are_finite(output.read_text())


def check_numbers_are_finite(text):
    """Fields that merely pass through may hold what they like."""
    content = json.loads(text)
    items = content if isinstance(content, list) else content["annotations"] + content["without_mask"]
    json.dumps(
        [[item.get(key) for key in ("bbox", "score", "mask_score")] for item in items], allow_nan=False
    )


def check_annotator(source, place):
    output = place / "mended.json"
    try:
        with open_project(source, photos(place.parent), read_only=True) as project:
            json.dumps(views.job_view(project), allow_nan=False)
            Export(project).write(output, "coco", lambda share: None)
    except ValueError as error:
        assert "nested more than" in str(error), error  # in a mask, which the command did not read
        return
    check_numbers_are_finite(output.read_text())


def check_prompts(rng, place):
    """Lines of version 1, which are cut and upgraded, among those of version 2."""
    mask = vars(Cut.of(MaskWindow(np.ones((3, 2), bool), 4, 5), (WIDTH, HEIGHT), 0.5, ["tiny_box"]))
    events = []
    for number, box in enumerate(random_boxes(rng)):
        stroke = rng.choice([{}, {"stroke": {"points": [[3, 4], [9, 9]], "foreground": True, "radius": 2}}])
        shape = {"box": box.corners} | stroke
        new = {"kind": "edit", "class": [number, box.label], "shape": shape | {"mask": mask}}
        old = {"name": box.label} | shape
        events.append(
            {"photo": "a.png", "id": str(number), "object": f"key {number}"} | rng.choice([old, new])
        )
    others = [{"photo": "a.png", "id": "gone", "object": "other", "delete": True}]
    others += [{"photo": "a.png", step: "gone"} for step in ("undo", "redo")]
    pieces, path = Pieces(rng), place / "prompts.jsonl"
    lines = [pieces({"format": "pgmcore-prompts", "version": 2})]
    lines += [pieces(json.loads(json.dumps(event)), event) for event in events + others]
    path.write_bytes(as_bytes(rng.choice(["", "\ufeff"]) + rng.choice(["\n", "\r\n"]).join(lines)))
    opened = partial(open_project, photos(place.parent) / "a.png", prompts=path)
    try:
        with opened() as project:
            message = {"id": "last", "object": "new", "name": "cat", "box": [1, 2, 30, 40]}
            PhotoEditor(project, 0, Author()).shape(message)
    except ValueError as error:
        assert None in pieces.damaged and str(path) in str(error), error
        return
    with opened() as project:
        shown = views.photo_view(project, 0, Author())["objects"]
    json.dumps(shown, allow_nan=False)
    boxes = {item["key"]: item["box"] for item in shown}
    assert boxes["new"] == (1, 2, 30, 40) and all(isinstance(key, str) for key in boxes)
    lost = [event for event in events if event not in pieces.damaged and event["object"] not in boxes]
    # A damaged line may still be a valid edit of another's.
    assert len(lost) <= len(pieces.damaged), f"lost without a word: {lost}"


def check_journal(rng, place):
    source, journal, expected = stopped_run(place.parent)
    content = journal
    for _ in range(rng.choice([1, 1, 3])):
        # Most of a database is zeros.
        start = rng.choice(np.flatnonzero(np.frombuffer(journal, np.uint8)))
        flipped = bytes(byte ^ 1 << rng.randrange(8) for byte in content[start : start + 1])
        content = content[:start] + flipped + content[start + 1 :]
    (place / "out.partial.sqlite").write_bytes(content if rng.random() < 0.8 else damaged_bytes(rng, journal))
    status, errors = masks(source, place / "out.json")
    if status == 0:
        assert (place / "out.json").read_bytes() == expected, "a damaged journal changed the output"
    else:
        assert "out.partial.sqlite" in errors and "delete it" in errors, errors


@cache
def photos(root):
    (root / "images").mkdir()
    for name in PHOTOS:
        pixels = np.random.default_rng(0).integers(0, 256, (HEIGHT // 8, WIDTH // 8, 3), np.uint8)
        Image.fromarray(pixels).resize((WIDTH, HEIGHT)).save(root / "images" / name)
    return root / "images"


@cache
def stopped_run(root):
    """Return an input, the journal of a run that stopped before writing, and the output that was due."""
    source, output = root / "images/boxes.csv", root / "stopped/out.json"
    (photos(root) / source.name).write_text("name,x0,y0,x1,y1\na,5,5,30,30\nb,9,2,40,35")
    with mock.patch("pgmcore.jobs.masks.output.write_rows", side_effect=OSError):
        masks(source, output)
    return source, output.with_suffix(".partial.sqlite").read_bytes(), output.read_bytes()


def masks(source, output, *options):
    words = ["masks", source, "--images", photos(output.parents[1]), "-o", output, "--workers", 1, *options]
    words.append("--overwrite")
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        return main(list(map(str, words))), errors.getvalue()


CHECKS = {kind: partial(check_annotations, kind) for kind in WRITERS}
CHECKS |= {"prompts": check_prompts, "journal": check_journal}


def run_case(kind, seed, root):
    """The case's files are left in `root`/case."""
    shutil.rmtree(root / "case", ignore_errors=True)
    (root / "case").mkdir()
    CHECKS[kind](random.Random(f"{kind} {seed}"), root / "case")


def fuzz(seconds, first_seed, root):
    """Give each kind an equal share of the CPU time, and print the first case of each kind of failure."""

    def hang(*_):
        raise AssertionError("the case hangs")

    def peak():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    signal.signal(signal.SIGPROF, hang)
    failures = Counter()
    for kind in CHECKS:
        seed, end = first_seed, time.process_time() + seconds / len(CHECKS)
        while time.process_time() < end:
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_A_CASE)
            try:
                before = peak()
                run_case(kind, seed, root)
                assert peak() < before + MORE_MEMORY_KIB, "the case took too much memory"
            except Exception as error:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                failure = f"{kind}: {type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
                failures[failure] += 1
                if failures[failure] == 1:
                    print(f"{failure}, seed {seed}: {str(error)!a:.300}", flush=True)
            seed += 1
        print(f"{kind}: {seed - first_seed:,} cases", flush=True)
    return failures.total()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time in all")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    args = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        failed = fuzz(args.seconds, args.seed, Path(folder))
    print(f"{failed:,} cases failed")
    sys.exit(bool(failed))
