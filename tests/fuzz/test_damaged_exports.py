"""A damaged file of any labelling tool gives an output or a clear error, and never a traceback."""

import copy
import random

import pytest
from damage import as_bytes, damaged_json, damaged_text

from box_samples import write_photos
from pgmcore.cli import main

SHAPES = [
    {"label": "cat", "shape_type": "polygon", "points": [[10, 10], [60, 10], [30, 50]], "group_id": 1},
    {"label": "dog", "shape_type": "circle", "points": [[80, 50], [90, 50]], "flags": {}},
]
DETECTION = {"category": "1", "conf": 0.9, "bbox": [0.25, 0.5, 0.1, 0.1]}
MASKS = [{"size": [120, 160], "counts": [500, 20, 18680]}, [[10, 10, 60, 10, 30, 50]]]
SAMPLES = {
    "a.json": {"shapes": SHAPES, "imagePath": "a.png", "imageWidth": 160, "imageHeight": 120},
    "md.json": {
        "detection_categories": {"1": "cat"},
        "images": [{"file": "a.png", "detections": [DETECTION]}],
    },
    "results.json": [{"image_id": "a", "category_id": 1, "segmentation": mask} for mask in MASKS],
    "cvat.xml": """<annotations><image id="0" name="a.png" width="160" height="120">
        <box label="cat" xtl="3" ytl="5" xbr="30" ybr="20" rotation="30"/>
        <ellipse label="dog" cx="80" cy="50" rx="36" ry="9"/>
        <mask label="dog" rle="1, 2, 2, 1" left="5" top="7" width="3" height="2"/></image></annotations>""",
    "data.yaml": "path: .\ntrain: [images]\nval: images\nnc: 2\nnames:\n  0: cat\n  1: dog\n",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_damage_is_reported(tmp_path, name):
    write_photos(tmp_path / "images")
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/a.txt").write_text("0 .1 .1 .5 .1 .3 .6")
    statuses = set()
    for seed in range(12):
        damage = damaged_text if isinstance(SAMPLES[name], str) else damaged_json
        (tmp_path / name).write_bytes(as_bytes(damage(random.Random(seed), copy.deepcopy(SAMPLES[name]))))
        output = tmp_path / f"out{seed}{'.json' if seed % 2 else ''}"
        statuses.add(main(["masks", str(tmp_path / name), "-o", str(output), "--workers", "1"]))
    assert statuses <= {0, 1, 3} and statuses != {0}
