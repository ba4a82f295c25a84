"""Masks in the input are someone's work."""

import base64
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from box_samples import BOXES, coco_dataset, disc, overlap, voc_text
from pgmcore.formats.reading import read_annotations
from pgmcore.jobs.masks.export import write_dataset

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")
TRIANGLE = [16, 24, 64, 24, 40.5, 72]
STRIPE = np.pad(np.ones((9, 30), bool), ((60, 51), (100, 30)))


def mended():
    """The first box has a polygon, the second RLE, and the third no mask."""
    dataset = coco_dataset()
    rle = coco_mask.encode(np.asfortranarray(STRIPE))
    masks = [[TRIANGLE], rle | {"counts": rle["counts"].decode()}, []]
    for item, mask in zip(dataset["annotations"], masks, strict=True):
        item |= {"segmentation": mask, "area": 5}
    return dataset


def masks_in(path):
    coco = COCO(path)
    return [coco.annToMask(item) > 0 for item in coco.anns.values()]


@pytest.mark.parametrize("kind", ["coco", "coco-polygons"])
def test_coco_masks_pass_through_untouched_unless_they_are_to_be_recut(here, run, kind):
    here({"in.json": mended()})
    assert run(f"in.json --images images -o out.json --format {kind} --review") == 0
    assert run(f"out.json --images images -o again.json --format {kind}") == 0
    written = json.loads(Path("out.json").read_text())["annotations"]
    for before, after in zip(mended()["annotations"][:2], written, strict=False):
        assert after == before | {"status": "ok"}
    assert json.loads(Path("again.json").read_text())["annotations"] == written
    assert run("in.json --images images -o recut.json --recut") == 0
    assert all(
        overlap(mask, disc(box[2])) > 0.9 for mask, box in zip(masks_in("recut.json"), BOXES, strict=True)
    )


def test_a_stored_mask_outlives_a_filter_and_a_missing_photo(here, run):
    here({"in.json": mended()})
    Path("images/a.png").rename("a.png")
    assert run("in.json --images images -o out.json --classes dog") == 3
    Path("a.png").rename("images/a.png")
    assert run("out.json --images images -o again.json") == 0
    kept = {
        item["id"]: item["segmentation"] for item in json.loads(Path("again.json").read_text())["annotations"]
    }
    assert [kept[50], kept[51]] == [item["segmentation"] for item in mended()["annotations"][:2]]


def test_other_formats_get_the_same_pixels_or_vertices(here, run):
    here({"in.json": mended()})
    assert run("in.json --images images -o png") == run("in.json --images images -o yolo --format yolo") == 0
    assert run("in.json --images images -o traced.json --format coco-polygons --tolerance 0") == 0
    for number, mask, traced in zip((50, 51), masks_in_input(), masks_in("traced.json"), strict=False):
        np.testing.assert_array_equal(Image.open(f"png/a_{number}.png"), mask * 255)
        np.testing.assert_array_equal(traced, mask)
    assert all(isinstance(item["segmentation"], list) for item in COCO("traced.json").anns.values())
    assert Path("yolo/a.txt").read_text().startswith("17 0.1 0.2 0.4 0.2 0.253125 0.6\n")
    assert run("yolo --images images -o back.json") == 0
    assert COCO("back.json").anns[50]["segmentation"] == [TRIANGLE]
    np.testing.assert_array_equal(masks_in("back.json")[1], STRIPE)


def masks_in_input():
    coco = COCO("in.json")
    return [coco.annToMask(coco.anns[number]) > 0 for number in (50, 51)]


def test_yolo_polygons_keep_every_digit_beside_boxes_that_are_cut(here, run):
    line = "1 0.1234567891 0.2 0.4 0.2 0.25 0.6"
    here({"labels/b.txt": f"{line}\n0 0.5 0.416667 0.5 0.666667"})
    assert run("labels --images images -o out --format yolo") == 0
    kept, cut = Path("out/b.txt").read_text().splitlines()
    assert kept == line and len(cut.split()) > 20


def test_a_crowd_is_left_out_of_yolo(here, run):
    dataset = coco_dataset()
    dataset["annotations"][0]["iscrowd"] = 1
    here({"in.json": dataset})
    assert run("in.json --images images -o out --format yolo") == 0
    assert [line[:2] for line in Path("out/a.txt").read_text().splitlines()] == ["18"]
    assert "cannot mark a crowd" in Path("out/report.csv").read_text()


def test_new_exclusive_masks_leave_stored_pixels_alone(here, run):
    dataset = mended()
    dataset["annotations"].append({"id": 53, "image_id": 7, "category_id": 17, "bbox": [10, 20, 60, 60]})
    here({"in.json": dataset})
    assert run("in.json --images images -o out.json --exclusive") == 0
    triangle, _, new, _ = masks_in("out.json")
    assert overlap(new, disc(BOXES[0][2]) & ~triangle) > 0.9 and not (new & triangle).any()


def test_a_retry_keeps_the_stored_masks_of_its_photo(here, run):
    dataset = mended()
    dataset["annotations"].append({"id": 53, "image_id": 7, "category_id": 17, "bbox": [900, 20, 60, 60]})
    here({"in.json": dataset, "retry.csv": "name,id,x0,y0,x1,y1\na.png,53,9,19,71,81"})
    assert run("in.json --images images -o out --format yolo") == 3
    before = Path("out/a.txt").read_text().splitlines()
    assert run("retry.csv --images images -o out --format yolo") == 0
    assert Path("out/a.txt").read_text().splitlines()[:-1] == before


@pytest.mark.parametrize(
    ("segmentation", "cause"),
    [
        ({"size": [60, 80], "counts": [4800]}, "80 x 60, but the photo is 160 x 120"),
        ({"size": [120, 160], "counts": "abc"}, "damaged"),
        ({"size": [120, 160], "counts": [5, 5]}, "do not add up"),
        ([[1, 2, 3, 4, 5, "x"]], "list of numbers"),
        ([[0, 0, 1e9, 0, 5, 5]], "longer than the limit"),
    ],
)
def test_a_damaged_mask_fails_alone(here, run, segmentation, cause):
    dataset = coco_dataset()
    dataset["annotations"][0]["segmentation"] = segmentation
    here({"in.json": dataset})
    assert run("in.json --images images -o out.json") == 3
    (failed,) = json.loads(Path("out.json").read_text())["without_mask"]
    assert cause in failed["message"] and run("in.json --images images -o out.json --recut") == 0


def test_the_shapes_of_drawing_tools_are_masks(here):
    corner = np.array([[0, 1, 1], [0, 0, 1]], bool)
    Image.fromarray(corner).save(png := io.BytesIO(), "PNG")
    square = [[10, 10], [20, 10], [20, 20], [10, 20]]
    shapes = [
        {"label": "cat", "points": square, "group_id": 1},
        {"label": "cat", "points": np.add(square, 30).tolist(), "group_id": 1},
        {"label": "dog", "shape_type": "circle", "points": [[80, 50], [116, 50]]},
        {
            "label": "dog",
            "shape_type": "mask",
            "points": [[5, 7], [7, 8]],
            "mask": base64.b64encode(png.getvalue()).decode(),
        },
        {"label": "dog", "shape_type": "point", "points": [[1, 1]]},
    ]
    cvat = """<annotations><image name="a.png">
        <polygon label="cat" points="10,10;20,10;20,20;10,20" group_id="1"/>
        <polygon label="cat" points="40,40;50,40;50,50;40,50" group_id="1"/>
        <ellipse label="dog" cx="80" cy="50" rx="36" ry="36"/>
        <mask label="dog" rle="1, 2, 2, 1" left="5" top="7" width="3" height="2"/>
        <points label="dog" points="1,1"/></image></annotations>"""
    here({"a.json": {"shapes": shapes, "imagePath": "a.png"}, "cvat.xml": cvat})
    for name in ("a.json", "cvat.xml"):
        *drawn, point = read_annotations(Path(name)).boxes()
        pair, circle, patch = (box.mask.draw((160, 120)) for box in drawn)
        assert (pair.area, pair.bounds) == (200, (10, 10, 50, 50)) and point.skipped
        assert overlap(circle.full((160, 120)), disc(BOXES[2][2])) > 0.99
        np.testing.assert_array_equal(patch.full((160, 120)), np.pad(corner, ((7, 111), (5, 152))))


def test_a_voc_polygon_is_a_mask(here):
    vertices = "".join(
        f"<{axis}{n // 2 + 1}>{TRIANGLE[n]}</{axis}{n // 2 + 1}>" for n, axis in enumerate("xy" * 3)
    )
    here({"b.xml": voc_text("b.png").replace("</object>", f"<polygon>{vertices}</polygon></object>")})
    assert next(read_annotations(Path("b.xml")).boxes()).mask.parts[0].tolist() == TRIANGLE


def test_writing_a_data_set_cuts_nothing(here):
    here({"in.json": mended()})
    statuses = write_dataset(read_annotations(Path("in.json")), Path("out.json"))
    assert statuses == {"ok": 2, "kept": 2, "failed": 1}
