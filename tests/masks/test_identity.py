"""Classes, photos and geometry mean what the input says, or the run says why not."""

import csv
import json
import math
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from box_samples import coco_dataset, csv_text, save_on_its_side, voc_text, yolo_text
from pgmcore.files.folder import ImageFolder
from pgmcore.formats.reading import read_annotations


def read(path, names=None):
    return read_annotations(Path(path), ImageFolder("images"), names=names and Path(names))


def classes(dataset):
    return [(box.class_id, dataset.categories[box.class_id]["name"]) for box in dataset.boxes()]


def report(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


NAMED = {
    "boxes.json": {"boxes.json": coco_dataset()},
    "boxes.csv": {"boxes.csv": csv_text()},
    "voc": {"voc/a.xml": voc_text("a.png"), "voc/b.xml": voc_text("b.png")},
    "labels": {
        "labels/a.txt": yolo_text("a.png"),
        "labels/b.txt": yolo_text("b.png"),
        "classes.txt": "cat\ndog",
    },
}


@pytest.mark.parametrize("source", NAMED)
def test_a_class_list_renumbers_by_name_and_invents_nothing(here, source):
    here(NAMED[source] | {"names.txt": "Dog\nbird\ncat", "names.yaml": "names: {0: dog, 1: bird}"})
    assert classes(read(source, "names.txt")) == [(2, "cat"), (0, "Dog"), (0, "Dog")]
    with pytest.raises(ValueError, match=r"the class cat is not in names\.yaml"):
        read(source, "names.yaml")


def test_a_number_outside_a_class_list_is_not_invented(here):
    here({"a.txt": yolo_text("a.png"), "names.txt": "cat"})
    with pytest.raises(ValueError, match="the class 1 is not in"):
        read("a.txt", "names.txt")
    here({"classes.txt": "cat"})
    dataset = read("a.txt")
    assert (
        list(dataset.categories) == [0]
        and "not in the data set's class list" in list(dataset.boxes())[1].problem
    )


@pytest.mark.parametrize(
    ("name", "content"), [("data.yaml", "names: [cat, dog]"), ("train/Classes.TXT", "cat\ndog")]
)
def test_the_labels_of_a_split_find_their_exports_class_list(here, name, content):
    here({"train/labels/a.txt": yolo_text("a.png"), name: content})
    assert classes(read("train/labels")) == [(0, "cat"), (1, "dog")]


def test_class_lists_may_grow_but_not_disagree(here):
    here({"labels/a.txt": yolo_text("a.png"), "labels/classes.txt": "cat\ndog", "classes.txt": "cat"})
    assert classes(read("labels")) == [(0, "cat"), (1, "dog")]
    here({"classes.txt": "fox"})
    with pytest.raises(ValueError, match="the class lists disagree"):
        read("labels")


def test_a_tables_classes_are_never_dropped_or_doubled_silently(here):
    spellings = ("café au lait", unicodedata.normalize("NFD", "café\u00a0au lait"), "Café au lait")
    here({"a.csv": "name,x0,y0,x1,y1,label\n" + "".join(f"a,1,2,30,40,{name}\n" for name in spellings)})
    assert classes(read("a.csv")) == [(2, spellings[0]), (2, spellings[0]), (1, spellings[2])]
    assert "kept as separate classes" in read("a.csv").notices[0]
    here({"a.csv": "file,xmin,ymin,xmax,ymax,class,name\na,1,2,30,40,15,cat"})
    assert classes(read("a.csv")) == [(15, "cat")]
    here({"a.csv": csv_text().replace("class", "animal_type")})
    assert "animal_type was left unused" in read("a.csv").notices[0]
    here({"a.csv": "name,x0,y0,x1,y1,class_id,class\na,1,2,30,40,1,cat\na,1,2,30,40,1,dog"})
    with pytest.raises(ValueError, match="class 1 is both cat and dog"):
        read("a.csv")


def test_a_results_image_id_is_that_of_the_given_data_set(here):
    result = {"image_id": 3, "category_id": 17, "bbox": [1, 2, 9, 9]}
    here({"truth.json": coco_dataset(), "r.json": [result], "images/3.png": Path("images/a.png")})
    assert [(entry.name, entry.id) for entry in read("r.json", "truth.json").entries] == [("b.png", 3)]
    for change, message in [({"image_id": 4}, "not among the images"), ({"file_name": "a"}, "but b.png in")]:
        here({"r.json": [result | change]})
        with pytest.raises(ValueError, match=message):
            read("r.json", "truth.json")


@pytest.mark.parametrize(
    "path", ["..\\..\\upload\\a.png", "D:\\x\\a.png", "/srv/a.png", "images/a.png", "s3://b/a.png"]
)
def test_a_path_from_elsewhere_finds_the_photo_that_it_ends_in(here, path):
    here({"a.csv": f"name,x0,y0,x1,y1\n{path},1,2,30,40"})
    assert [(entry.name, entry.problem) for entry in read("a.csv").entries] == [("a.png", None)]


def test_two_paths_never_share_a_photo_and_a_missing_folder_is_missing(here):
    here({"a.csv": "name,x0,y0,x1,y1\n/day/a.png,1,2,30,40\n/night/a.png,1,2,30,40\nval/b.png,1,2,30,40"})
    shared, missing = read("a.csv").entries
    assert "could be /day/a.png or /night/a.png" in shared.problem and "no photo named" in missing.problem


@pytest.mark.parametrize("encoding", ["GB2312", "utf8", "utf-16", "Shift_JIS"])
def test_xml_is_read_in_the_encoding_that_it_declares(here, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>{voc_text("b.png").replace("dog", "犬")}'
    here({"b.xml": text.encode(encoding)})
    assert classes(read("b.xml")) == [(1, "犬")]


def one_box(**fields):
    item = {"id": 1, "image_id": 1, "bbox": [30, 50, 100, 20]} | fields
    return {"images": [{"id": 1, "file_name": "a.png"}], "annotations": [item]}


def voc_object(content):
    return f"<annotation><object><name>cat</name>{content}</object></annotation>"


BNDBOX = "<bndbox><xmin>31</xmin><ymin>51</ymin><xmax>130</xmax><ymax>70</ymax></bndbox>"
ROTATED_BY_30 = {
    "coco.json": one_box(attributes={"rotation": 30}),
    "cvat.xml": '<annotations><image name="a.png">'
    '<box xtl="30" ytl="50" xbr="130" ybr="70" rotation="30"/></image></annotations>',
    "voc/a.xml": voc_object(
        f"{BNDBOX}<attributes><attribute><name>rotation</name><value>30</value></attribute></attributes>"
    ),
    "rolabelimg/a.xml": voc_object(
        f"<robndbox><cx>80</cx><cy>60</cy><w>100</w><h>20</h><angle>{math.pi / 6}</angle></robndbox>"
    ),
}


@pytest.mark.parametrize("name", ROTATED_BY_30)
def test_a_rotated_box_holds_its_object(here, run, name):
    y, x = np.mgrid[:120, :160] + 0.5
    place = (x - 80 + 1j * (y - 60)) * np.exp(-1j * math.pi / 6)
    bar = (abs(place.real) < 46) & (abs(place.imag) < 7)
    neighbour = np.hypot(x - 108, y - 42) < 13
    Image.fromarray(np.uint8(40 + 180 * (bar | neighbour))).save("images/a.png")
    here({name: ROTATED_BY_30[name]})
    assert run(f"{name} --images images -o out") == 0
    mask = np.asarray(Image.open("out/a_1.png")) > 0
    assert (mask & bar).sum() / (mask | bar).sum() > 0.9


def test_a_rotation_is_applied_once(here, run):
    here({"a.json": one_box(attributes={"rotation": 90})})
    run("a.json --images images -o out.json")
    assert next(read_annotations(Path("out.json"), keep_masks=False).boxes()).corners == (70, 10, 90, 110)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", one_box(angle=0.5)),
        ("a.json", one_box(bbox_mode=2)),
        ("a.csv", "name,x0,y0,x1,y1,angle\na,1,2,30,40,15"),
        ("a.xml", voc_object(f"{BNDBOX}<angle>15</angle>")),
    ],
)
def test_geometry_that_the_format_does_not_define_fails(here, name, content):
    here({name: content})
    assert next(read(name).boxes()).problem


def test_corner_conventions_are_followed(here):
    here(
        {
            "a.json": one_box(bbox=[30, 50, 100, 70], bbox_mode=0),
            "a.xml": voc_object(BNDBOX.replace("31", "0")),
        }
    )
    assert [next(read(name).boxes()).corners for name in ("a.json", "a.xml")] == [
        (30, 50, 100, 70),
        (0, 50, 130, 70),
    ]


@pytest.mark.parametrize(("size", "declared"), [("320,240", (320, 240)), ("29,38", None)])
def test_a_tables_width_and_height_are_the_photos_unless_they_are_the_boxs(here, size, declared):
    here({"a.csv": f"filename,width,height,xmin,ymin,xmax,ymax\na,{size},1,2,30,40"})
    assert read("a.csv").entries[0].declared_size == declared


def test_turned_photos_are_counted_and_a_box_for_the_stored_pixels_fails(here, run, capsys):
    save_on_its_side(Image.open("images/a.png"), "images/c.jpg")
    here({"a.csv": "name,x0,y0,x1,y1\nc,10,20,70,80\nc,10,90,70,150\nb,40,10,120,150"})
    assert run("a.csv --images images -o out.json") == 3
    assert "1 photo was turned" in capsys.readouterr().out
    rows = report("out.report.csv")
    assert [row["status"] for row in rows] == ["ok", "failed", "ok"] and "--ignore-exif" in rows[1]["message"]


def test_the_report_and_coco_give_each_masks_own_box(here, run):
    here({"a.csv": "name,x0,y0,x1,y1\nb,30,0,130,100"})
    assert run("a.csv --images images -o out") == run("a.csv --images images -o out.json") == 0
    x0, y0, x1, y1 = box = Image.open("out/b_1.png").getbbox()
    assert tuple(int(report("out/report.csv")[0][f"mask_{key}"]) for key in ("x0", "y0", "x1", "y1")) == box
    assert json.loads(Path("out.json").read_text())["annotations"][0]["mask_bbox"] == [
        x0,
        y0,
        x1 - x0,
        y1 - y0,
    ]
