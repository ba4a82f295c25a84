"""Whole exports go in, and a data set that trains comes out."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image

from box_samples import BOXES, coco_dataset, csv_text, disc, overlap, save_on_its_side, voc_text, yolo_text
from pgmcore.formats.reading import is_data_set, read_annotations

A, B = Path("images/a.png"), Path("images/b.png")
LABELS = {"a": yolo_text("a.png"), "b": yolo_text("b.png")}
EXPECTED = {"train": [("a.png", "cat"), ("a.png", "dog")], "val": [("b.png", "dog")]}


def coco_of(photo):
    """As a split of its own has it, with ids from 0."""
    whole = coco_dataset()
    (image,) = (each for each in whole["images"] if each["file_name"] == photo)
    items = [each for each in whole["annotations"] if each["image_id"] == image["id"]]
    annotations = [each | {"id": index, "image_id": 0} for index, each in enumerate(items)]
    return whole | {"images": [image | {"id": 0}], "annotations": annotations}


def labelme_of(photo, path):
    shapes = [
        {"label": kind, "shape_type": "rectangle", "points": [box[2:], box[:2]], "group_id": None}
        for name, kind, box in BOXES
        if name == photo
    ]
    return {"shapes": shapes, "imagePath": path, "imageWidth": 160, "imageHeight": 120}


def cvat_image(photo, subset):
    boxes = "".join(
        '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'.format(kind, *box)
        for name, kind, box in BOXES
        if name == photo
    )
    return f'<image id="0" name="{photo}" subset="{subset}">{boxes}<tag label="x"/></image>'


def table_of(photo):
    return "\n".join(line for line in csv_text().split("\n") if line.startswith(("name", photo)))


EXPORTS = {
    "Roboflow YOLO": {
        "data.yaml": "train: ../train/images\nval: ../valid/images\n"
        "test: ../test/images\nnc: 2\nnames: ['cat', 'dog']",
        "README.roboflow.txt": "Exported on 1 2 3 4",
        **{"train/images/a.png": A, "train/labels/a.txt": LABELS["a"]},
        **{"valid/images/b.png": B, "valid/labels/b.txt": LABELS["b"]},
    },
    "Ultralytics": {
        "pets.yml": "\ufeffpath: C:\\data\\pets\r\ntrain: [images/train]\r\nval: val.txt\r\n"
        "test:\r\nnames:\r\n 0: cat\r\n 1: dog",
        "val.txt": ".\\images\\val\\b.png\r\n\r\n",
        **{"images/train/a.png": A, "labels/train/a.txt": LABELS["a"]},
        **{"images/val/b.png": B, "labels/val/b.txt": LABELS["b"]},
    },
    "CVAT YOLO": {
        **{
            "obj.names": "cat\ndog",
            "train.txt": "data/obj_train_data/a.png",
            "valid.txt": "data/obj_valid_data/b.png",
        },
        **{"obj_train_data/a.png": A, "obj_train_data/a.txt": LABELS["a"]},
        **{"obj_valid_data/b.png": B, "obj_valid_data/b.txt": LABELS["b"]},
    },
    "Roboflow COCO": {
        **{"train/a.png": A, "train/_annotations.coco.json": coco_of("a.png")},
        **{"valid/b.png": B, "valid/_annotations.coco.json": coco_of("b.png")},
    },
    "COCO": {
        **{"train2017/a.png": A, "annotations/instances_train2017.json": coco_of("a.png")},
        **{"images/val/b.png": B, "annotations/instances_val.json": coco_of("b.png")},
    },
    "Roboflow CSV": {
        **{"train/a.png": A, "train/_annotations.csv": table_of("a.png")},
        **{"valid/b.png": B, "valid/_annotations.csv": table_of("b.png")},
    },
    "VOC": {
        **{
            "ImageSets/Main/train.txt": "a\n",
            "ImageSets/Main/val.txt": "b\n",
            "ImageSets/Main/cat_val.txt": "b -1",
        },
        **{"JPEGImages/a.png": A, "Annotations/a.xml": voc_text("a.png")},
        **{"JPEGImages/b.png": B, "Annotations/b.xml": voc_text("b.png")},
    },
    "CVAT XML": {
        "annotations.xml": f"<annotations>{cvat_image('a.png', 'Train')}"
        f"{cvat_image('b.png', 'Validation')}</annotations>",
        **{"images/Train/a.png": A, "images/Validation/b.png": B},
    },
    "LabelMe": {
        **{"train/a.png": A, "train/a.json": labelme_of("a.png", "a.png")},
        **{"val/b.png": B, "json/b.json": labelme_of("b.png", "..\\val\\b.png")},
    },
}


def export(here, name):
    here({f"set/{path}": content for path, content in EXPORTS[name].items()})


def trained_on(folder):
    """Yield the split, photo, class and mask of each object, found as Ultralytics finds them."""
    data = yaml.safe_load(Path(folder, "data.yaml").read_text("utf-8"))
    assert list(data["names"]) == list(range(len(data["names"])))
    for split in ("train", "val"):
        for photo in sorted(Path(folder, data[split]).rglob("*.*")):
            height, width, _ = cv2.imread(str(photo)).shape
            labels = Path("/labels/".join(photo.as_posix().rsplit("/images/", 1))).with_suffix(".txt")
            for label, *numbers in map(str.split, labels.read_text().splitlines()):
                polygon = (np.array(numbers, np.float32).reshape(-1, 2) * (width, height)).astype(np.int32)
                mask = cv2.fillPoly(np.zeros((height, width), np.uint8), [polygon], 1)
                yield split, photo.name, data["names"][int(label)], mask


@pytest.mark.parametrize("name", EXPORTS)
def test_an_exports_folder_becomes_a_data_set_to_train_on(here, run, name):
    export(here, name)
    assert is_data_set(Path("set")) and not is_data_set(Path("images"))
    assert run("set -o set/out") == run("set -o set/out") == 0
    found = list(trained_on("set/out"))
    assert [each[:3] for each in found] == [(split, *each) for split in EXPECTED for each in EXPECTED[split]]
    assert all(overlap(each[3], disc(box)) > 0.9 for each, (_, _, box) in zip(found, BOXES, strict=True))
    assert Path("set/out/images/val/b.png").read_bytes() == B.read_bytes()


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("Roboflow YOLO", "data.yaml"),
        ("Roboflow COCO", "train/_annotations.coco.json"),
        ("COCO", "annotations/instances_train2017.json"),
        ("VOC", "Annotations"),
        ("Ultralytics", "labels/train"),
        ("LabelMe", "train/a.json"),
    ],
)
def test_a_part_of_an_export_finds_its_photos(here, name, part):
    export(here, name)
    dataset = read_annotations(Path("set", part))
    assert (dataset.folder.root / dataset.entries[0].name).read_bytes() == A.read_bytes()


def test_a_photo_whose_boxes_failed_never_passes_for_one_without_objects(here, run):
    export(here, "Roboflow YOLO")
    here(
        {
            "set/train/images/bad.png": A,
            "set/train/labels/bad.txt": "0 9 9 9 9",
            "set/train/images/empty.png": A,
        }
    )
    assert run("set -o out") == run("set/train/labels --images set/train/images -o flat --format yolo") == 3
    assert run("set -o maps --format label-map") == 3
    assert not [path for folder in ("out", "flat", "maps") for path in Path(folder).rglob("bad.*")]
    assert Path("out/labels/train/empty.txt").read_text() == Path("flat/empty.txt").read_text() == ""


def test_a_retry_completes_a_data_set(here, run):
    export(here, "Roboflow YOLO")
    here({"set/valid/images/b.png": b"not yet", "set/train/images/empty.png": A})
    assert run("set -o out") == 3
    header, *rows = Path("out/report.csv").read_text().splitlines()
    here(
        {
            "set/valid/images/b.png": B,
            "failed.csv": f"{header}\n{rows[-1].replace(',,,,', ',40,10,120,90', 1)}",
        }
    )
    assert run("failed.csv --images set -o out --format yolo-dataset") == 0
    assert [each[:2] for each in trained_on("out")] == [("train", "a.png")] * 2 + [("val", "b.png")]
    assert len(read_annotations(Path("out")).entries) == 3


def test_photos_that_ultralytics_would_skip_or_turn_are_converted(here, run):
    save_on_its_side(Image.open(A).transpose(Image.Transpose.ROTATE_270), "images/a.jpg")
    Image.open(B).save("images/b.ppm")
    here({"boxes.csv": csv_text().replace("a.png", "a.jpg").replace("b.png", "b.ppm")})
    assert run("boxes.csv -o out --ignore-exif") == 0
    found = [each for each in trained_on("out") if each[0] == "train"]
    assert [each[1] for each in found] == [name for name, _, _ in BOXES]
    assert all(overlap(each[3], disc(box)) > 0.9 for each, (_, _, box) in zip(found, BOXES, strict=True))


@pytest.mark.parametrize("kind", ["yolo", "yolo-dataset", "png", "label-map"])
def test_a_round_trip_through_a_folder_keeps_every_class_photo_and_id(here, run, kind):
    given = coco_dataset()
    given["images"].append({"id": "0099", "file_name": "empty.png", "width": 160, "height": 120})
    given["categories"].append({"id": 40, "name": "no", "supercategory": "unused"})
    here({"boxes.json": given, "images/empty.png": A})
    assert run(f"boxes.json --images images -o out --format {kind}") == 0
    assert run(f"out {'' if kind == 'yolo-dataset' else '--images images'} -o back.json") == 0
    back = json.loads(Path("back.json").read_text())
    assert back["categories"] == given["categories"]
    assert {(each["id"], Path(each["file_name"]).name) for each in back["images"]} == {
        (each["id"], each["file_name"]) for each in given["images"]
    }
    keys = ("id", "image_id", "category_id", "bbox")
    assert [[each[key] for key in keys] for each in back["annotations"]] == [
        [each[key] for key in keys] for each in given["annotations"]
    ]
    assert Path("back.report.csv").read_text().count("kept from the input") == 3


def test_a_label_file_edited_by_hand_wins_over_the_report(here, run):
    here({"boxes.json": coco_dataset()})
    run("boxes.json --images images -o out --format yolo")
    here({"out/b.txt": "18 0.1 0.1 0.2 0.1 0.2 0.25"})
    assert run("out --images images -o back.json") == 0
    assert json.loads(Path("back.json").read_text())["annotations"][-1]["bbox"] == [16, 12, 16, 18]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": LABELS["a"], "b.xml": voc_text("b.png")}, "mixes VOC"),
        ({"one.json": coco_dataset(), "two.json": coco_dataset()}, "both describe"),
        ({"tasks.json": [{"data": {}, "annotations": []}]}, "tasks.json is none of these"),
        ({"data.yaml": "train: gone\nnames: [cat]"}, "cannot find gone"),
        ({"data.yaml": "train: images\nnames: [cat]"}, "none of its 2 photos has a label file"),
        ({"data.yaml": "train: images\nnames: [cat]\nnc: 2"}, "has 1 names, but says nc: 2"),
        ({"data.yaml": "train: images\nnames: [cat"}, "not valid YAML"),
        ({"annotations.xml": "<annotations><track/></annotations>"}, "tracks of a video"),
    ],
)
def test_a_folder_that_is_ambiguous_or_unknown_is_refused(here, files, message):
    here(files)
    with pytest.raises(ValueError, match=message):
        read_annotations(Path())


def test_a_pose_data_sets_lines_are_boxes_and_not_polygons(here):
    here(
        {
            "data.yaml": "train: images\nnames: [no]\nkpt_shape: [2, 2]",
            "labels/a.txt": "0 .5 .5 .2 .2 .5 .5 .4 .4",
        }
    )
    dataset = read_annotations(Path("data.yaml"))
    assert [(box.corners, box.mask) for box in dataset.boxes()] == [((0.4, 0.4, 0.6, 0.6), None)]
    assert dataset.categories[0]["name"] == "no" and "keypoints" in dataset.notices[0]


def test_megadetector_and_open_images_give_fractions(here):
    found = {"file": "a.png", "detections": [{"category": "1", "conf": 0.9, "bbox": [0.25, 0.5, 0.5, 0.25]}]}
    failed = {"file": "b.png", "failure": "Failure image access"}
    header = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf"
    here({"md.json": {"detection_categories": {"1": "animal"}, "images": [found, failed]}})
    here({"open.csv": f"{header}\na,xclick,animal,0.9,0.25,0.75,0.5,0.75,1"})
    for dataset in map(read_annotations, (Path("open.csv"), Path("md.json"))):
        entry, box = dataset.entries[0], next(dataset.boxes())
        assert entry.corners_of(box, (160, 120)) == (40, 60, 120, 90) and box.confidence == 0.9
        assert dataset.categories[box.class_id]["name"] == "animal"
        assert box.is_crowd == (len(dataset.entries) == 1)
    assert "Failure image access" in dataset.entries[1].problem
