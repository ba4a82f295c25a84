"""Writes release_0_2.zip: outputs of `pgmcore masks`, finished and stopped, as release 0.2.0 made them.

Run it with that release and `tests/` on PYTHONPATH.
"""

import json
import shutil
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest import mock

import pgmcore
from box_samples import coco_dataset, photo_of, write_photos
from pgmcore.cli import main

FORMATS = {"coco": "m.json", "png": "m", "yolo": "m", "label-map": "m"}


def write_inputs(folder):
    """Photo c has no box, and late.png is missing until a test adds it."""
    write_photos(folder / "images")
    photo_of([]).save(folder / "images/c.png")
    dataset = coco_dataset()
    dataset["images"] += [{"id": 20, "file_name": "c.png"}, {"id": 21, "file_name": "late.png"}]
    dataset["annotations"] += [
        {"id": 60, "image_id": 21, "category_id": 17, "bbox": [10, 20, 60, 60]},
        {"id": 61, "image_id": 7, "category_id": 18, "bbox": [900, 20, 60, 60]},
    ]
    (folder / "boxes.json").write_text(json.dumps(dataset))


def command(output_format, folder, boxes="boxes.json"):
    output = f"{folder}/{FORMATS[output_format]}"
    return ["masks", boxes, "--images", "images", "-o", output, "--format", output_format, "--workers", "1"]


if __name__ == "__main__":
    assert pgmcore.__version__ == "0.2.0"
    archive = Path(__file__).resolve().with_name("release_0_2")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_inputs(Path())
        for name in FORMATS:
            main(command(name, f"made/finished-{name}"))
            for stage, step in (("cutting", "progress.Progress.advance"), ("writing", "run.write_report")):
                stop = mock.patch(f"pgmcore.batch.{step}", side_effect=KeyboardInterrupt)
                with stop, suppress(KeyboardInterrupt):
                    main(command(name, f"made/{stage}-{name}"))
        shutil.make_archive(str(archive), "zip", "made")
