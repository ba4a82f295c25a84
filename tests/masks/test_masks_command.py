import csv
import json
from unittest.mock import ANY

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import pgmcore
from box_samples import (
    BOXES,
    HEIGHT,
    WIDTH,
    coco_dataset,
    disc,
    overlap,
    photo_of,
    save_on_its_side,
    write_annotations,
    write_photos,
)
from pgmcore.cli import main
from pgmcore.jobs.masks import photos

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")


@pytest.fixture
def images(tmp_path):
    return write_photos(tmp_path / "images")


@pytest.fixture
def masks(tmp_path, images):
    def masks(annotations, output="out.json", *options):
        if annotations in ("coco", "csv", "voc", "yolo"):
            path = write_annotations(tmp_path, annotations)
        else:
            is_table = isinstance(annotations, str)
            path = tmp_path / ("boxes.csv" if is_table else "boxes.json")
            path.write_text(annotations if is_table else json.dumps(annotations))
        words = [path, "--images", images, "-o", tmp_path / output, "--workers", 1, *options]
        return main(["masks", *map(str, words)])

    return masks


@pytest.fixture
def expected(images):
    return [pgmcore.infer(np.asarray(Image.open(images / name)), box=box).mask for name, _, box in BOXES]


def report(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("kind", ["coco", "csv", "voc", "yolo"])
@pytest.mark.parametrize("output_format", ["coco", "coco-polygons"])
def test_every_input_gives_the_masks_of_infer(tmp_path, masks, expected, kind, output_format):
    assert masks(kind, "out.json", "--format", output_format, "--tolerance", 0) == 0
    coco = COCO(tmp_path / "out.json")
    for item, (name, label, box), mask in zip(coco.anns.values(), BOXES, expected, strict=True):
        assert coco.imgs[item["image_id"]]["file_name"] == name
        assert coco.cats[item["category_id"]]["name"] == label
        assert item["bbox"] == [box[0], box[1], box[2] - box[0], box[3] - box[1]]
        assert (item["status"], item["area"]) == ("ok", mask.sum())
        assert 0 < item["score"] == item["mask_score"] <= 1
        np.testing.assert_array_equal(coco.annToMask(item), mask)
        assert overlap(mask, disc(box)) > 0.9
    assert not list(tmp_path.glob("*partial*"))


def test_a_coco_data_set_keeps_its_ids_and_other_fields(tmp_path, masks):
    masks("coco")
    given, written = coco_dataset(), json.loads((tmp_path / "out.json").read_text())
    for key in ("info", "images", "categories"):
        assert written[key] == given[key]
    for before, after in zip(given["annotations"], written["annotations"], strict=True):
        assert after.items() >= before.items()


def test_pycocotools_evaluates_the_output_of_a_result_list(tmp_path, images, masks):
    (images / "a.png").rename(images / "000000000007.png")
    (images / "b.png").rename(images / "000000000003.png")
    truth = COCO()
    truth.dataset = coco_dataset()
    results = []
    for item, (_, _, box) in zip(truth.dataset["annotations"], BOXES, strict=True):
        results.append({key: item[key] for key in ("image_id", "category_id", "bbox")} | {"score": 0.25})
        item |= {"segmentation": coco_mask.encode(np.asfortranarray(disc(box))), "area": disc(box).sum()}
    truth.createIndex()
    assert masks(results) == 0
    found = truth.loadRes(str(tmp_path / "out.json"))
    assert [item["score"] for item in found.anns.values()] == [0.25] * 3
    evaluation = COCOeval(truth, found, "segm")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[2] == pytest.approx(1)  # AP at IoU .75


def test_yolo_output_keeps_class_numbers_and_masks(tmp_path, masks, expected):
    assert masks("coco", "out", "--format", "yolo", "--tolerance", 0) == 0
    lines = [
        line.split() for name in "ab" for line in (tmp_path / f"out/{name}.txt").read_text().splitlines()
    ]
    names = (tmp_path / "out/classes.txt").read_text().splitlines()
    assert [(line[0], names[int(line[0])]) for line in lines] == [("17", "cat"), ("18", "dog"), ("18", "dog")]
    for line, mask in zip(lines, expected, strict=True):
        polygon = (np.array(line[1:], float).reshape(-1, 2) * (WIDTH, HEIGHT)).astype(np.int32)
        np.testing.assert_array_equal(cv2.fillPoly(np.zeros(mask.shape, np.uint8), [polygon], 1), mask)


def test_a_folder_gets_one_png_for_each_box(tmp_path, masks, expected):
    assert masks("coco", "out") == 0
    for name, mask in zip(["a_50.png", "a_51.png", "b_52.png"], expected, strict=True):
        np.testing.assert_array_equal(Image.open(tmp_path / "out" / name), mask * 255)


def test_label_maps_and_exclusive_masks_are_those_of_infer_objects(tmp_path, images, masks):
    boxes = [(40, 10, 90, 90), (70, 10, 120, 90)]
    table = "name,x0,y0,x1,y1\nb,900,0,990,9\n" + "".join(f"b,{','.join(map(str, box))}\n" for box in boxes)
    assert masks(table, "map", "--format", "label-map") == masks(table, "png", "--exclusive", "--review") == 3
    assert np.logical_and(*(pgmcore.infer(images / "b.png", box).mask for box in boxes)).any()
    for number, result in enumerate(pgmcore.infer_objects(images / "b.png", boxes), 2):
        np.testing.assert_array_equal(np.asarray(Image.open(tmp_path / "map/b.png")) == number, result.mask)
        np.testing.assert_array_equal(Image.open(tmp_path / f"png/b_{number}.png"), result.mask * 255)


def test_bad_photos_and_boxes_are_recorded_and_the_run_goes_on(tmp_path, images, masks, capsys):
    (images / "cut.png").write_bytes((images / "a.png").read_bytes()[:9000])
    photo_of([]).save(tmp_path / "private.png")
    rows = {
        "cut.png,10,20,70,80": "truncated",
        "gone.png,10,20,70,80": "no photo named gone.png",
        "../private.png,10,20,70,80": "outside the image folder",
        "a.png,70,20,10,80": "box",
        "a.png,900,20,990,80": "box",
        "a.png,ten,20,70,80": "expected a number",
    }
    assert masks("\n".join(["name,x0,y0,x1,y1", *rows, "a.png,10,20,70,80"])) == 3
    assert "6 failed" in capsys.readouterr().err
    *failed, good = report(tmp_path / "out.report.csv")
    for row, cause in zip(failed, rows.values(), strict=True):
        assert row["status"] == "failed" and cause in row["message"]
    written = json.loads((tmp_path / "out.json").read_text())
    assert [str(item["id"]) for item in written["annotations"]] == [good["id"]]
    assert len(written["without_mask"]) == 6
    assert not any("segmentation" in item for item in written["without_mask"])


def test_a_declared_size_that_disagrees_is_reported(tmp_path, images, masks):
    save_on_its_side(Image.open(images / "a.png").transpose(Image.Transpose.ROTATE_270), images / "a.png")
    assert masks(coco_dataset()) == 3
    message = report(tmp_path / "out.report.csv")[0]["message"]
    assert "120 x 160, but the annotation says 160 x 120" in message and "with --ignore-exif" in message
    assert masks(coco_dataset(), "out.json", "--ignore-exif") == 0


def test_each_photo_is_decoded_once(masks, monkeypatch):
    decoded, read_image = [], photos.read_image
    monkeypatch.setattr(
        photos,
        "read_image",
        lambda path, **options: decoded.append(path.name) or read_image(path, **options),
    )
    assert masks("name,x0,y0,x1,y1\na.png,10,20,70,80\nb,40,10,120,90\nA,90,50,150,110") == 0
    assert decoded == ["a.png", "b.png"]


def test_filtered_boxes_are_skipped_not_failed(tmp_path, masks):
    rows = "a,10,20,70,80,cat,0.9\na,90,50,150,110,dog,0.2\nb,40,10,120,90,dog,0.8"
    options = "--classes", "Dog", "--min-confidence", 0.5
    assert masks(f"name,x0,y0,x1,y1,class,score\n{rows}", "out", *options) == 0
    assert [row["status"] for row in report(tmp_path / "out/report.csv")] == ["skipped", "skipped", "ok"]


def test_names_stay_text_and_inside_the_output(tmp_path, images, masks):
    (images / "a.png").rename(images / "=1+1.png")
    assert masks("name,id,x0,y0,x1,y1,class\n=1+1.png,/../../up,10,20,70,80,@cat", "out") == 0
    (row,) = report(tmp_path / "out/report.csv")
    assert (row["name"], row["class"]) == ("'=1+1.png", "'@cat")
    assert (tmp_path / "out/=1+1_%2F..%2F..%2Fup.png").is_file()
    again = [tmp_path / "out/report.csv", "--images", images, "-o", tmp_path / "again.json"]
    assert main(["masks", *map(str, again)]) == 0
    assert report(tmp_path / "again.report.csv") == [
        row | dict.fromkeys(["output", "checksum", "settings"], ANY)
    ]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("coco", ["coco/boxes.json"], "also an input"),
        ("yolo", ["yolo", "--format", "yolo"], "also an input"),
        ("csv", ["images", "--format", "label-map"], "is the image folder"),
        ("csv", ["out.json", "--format", "yolo"], "written to a folder"),
        ("csv", ["out.json", "--min-confidence", 0.5], "no box has a confidence"),
        ("csv", ["out.json", "--classes", "bird"], "the classes are cat, dog"),
        ("name,x0,y0,x1,y1\nc,1,2,30,40", ["out.json"], "none of the photos can be used"),
    ],
)
def test_mistakes_are_refused_before_any_work(tmp_path, masks, capsys, kind, options, message):
    assert masks(kind, *options) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.rglob("*report.csv"))


def test_half_a_character_in_a_name_does_not_stop_the_output(tmp_path, masks):
    dataset = coco_dataset()
    dataset["annotations"][0]["id"] = dataset["categories"][0]["name"] = "cat\ud83d"
    assert masks(dataset, "yolo", "--format", "yolo") == masks(dataset, "png") == 0
    assert "cat?\n" in (tmp_path / "yolo/classes.txt").read_text()


def test_two_photos_cannot_share_an_output(images, masks, capsys):
    Image.open(images / "a.png").save(images / "a.jpg")
    assert masks("name,x0,y0,x1,y1\na.png,10,20,70,80\na.jpg,10,20,70,80", "out", "--format", "yolo") == 1
    assert "both be written" in capsys.readouterr().err


def test_the_review_sheet_starts_with_the_lowest_score(tmp_path, images, masks):
    Image.fromarray(np.random.default_rng(0).integers(0, 30, (HEIGHT, WIDTH, 3), np.uint8)).save(
        images / "b.png"
    )
    assert masks("csv", "out.json", "--review") == 0
    rows = sorted(report(tmp_path / "out.report.csv"), key=lambda row: float(row["mask_score"]))
    sheet = np.asarray(Image.open(tmp_path / "out.review.jpg"))
    # Green at a tile's corner tells the dark photo from the other.
    is_dark = [sheet[12:20, 12 + 264 * place : 20 + 264 * place, 1].mean() < 60 for place in range(3)]
    assert is_dark == [row["name"] == "b.png" for row in rows]
