import json
import unicodedata

import pytest

from box_samples import BOXES, coco_dataset, csv_text, voc_text, write_annotations, write_photos, yolo_text
from pgmcore.files.folder import ImageFolder
from pgmcore.formats.reading import read_annotations


@pytest.fixture
def folder(tmp_path):
    return ImageFolder(write_photos(tmp_path / "images"))


@pytest.fixture
def read(tmp_path, folder):
    def read(name, content, **options):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode())
        return read_annotations(tmp_path / name, folder, **options)

    return read


def boxes_of(dataset):
    assert not [entry.problem for entry in dataset.entries if entry.problem]
    return [
        (entry.name, dataset.categories[box.class_id]["name"], box.corners)
        for entry in dataset.entries
        for box in entry.boxes
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + csv_text().replace("\n", "\r\n"),
        csv_text().replace("\n", "\r"),
        csv_text().replace(",", ";").replace("0;", "0,0;").replace("x0,0", "x0").replace("y0,0", "y0"),
        csv_text().replace(",", "\t"),
        csv_text().replace(",", " , "),
        csv_text().replace("\n", "\n,,,,,\n\n"),
        "Boxes, second try\n\n" + csv_text(),
        csv_text().replace("name,x0,y0,x1,y1,class", "Name,X0,Y0,X1,Y1,CLASS"),
        csv_text().replace("name,x0,y0,x1,y1,class", "File Name,x_min,y_min,x_max,y_max,name"),
        csv_text().replace("x0,y0,x1,y1", "x1,y1,x2,y2"),
        csv_text().replace("a.png", "a", 1).replace("b.png", ".\\B.PNG"),
        '"Boxes, second try\n' + csv_text(),
        csv_text().replace("b.png,40,10,120,90,dog", "class,y0,x0,Y1,X1,name\ndog,10,40,90,120,b.png"),
        csv_text().replace("class", "class,mask_score"),
        csv_text().replace("class", "class,note").replace("cat", 'cat,"two\nlines, 1, 2"'),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    assert boxes_of(read("boxes.csv", text)) == BOXES


@pytest.mark.parametrize(
    ("row", "corners"),
    [
        ("a;1,250;2,5;30;40", (1.25, 2.5, 30, 40)),
        ("a;1.250;2,5;1.300,5;40", (1250, 2.5, 1300.5, 40)),
        ("a;1,250;2.5;1 300;1'400", (1250, 2.5, 1300, 1400)),
    ],
)
def test_other_numbers_settle_what_a_mark_means(read, row, corners):
    assert next(read("a.csv", f"name;x0;y0;x1;y1\n{row}").boxes()).corners == corners


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "name;x0;y0;x1;y1\na;1;2;1,250;40", "line 2: 1,250 could be 1.250 or 1250"),
        ("a.csv", "a.png,1,2,30,40", "no header with name, x0"),
        ("a.csv", "name,x0,y0,x1,y1\na,0.1,0.2,0.5,0.9", "not fractions"),
        ("a.csv", "id,name,x0,y0,x1,y1\n4,a,1,2,30,40\n4,b,1,2,30,40", "two boxes have the id 4"),
        ("a.csv", csv_text().replace("cat", '"cat'), "line 2 opens a quote that takes in the rows below"),
        ("a.csv", csv_text().replace("class", '"class'), "line 1 opens a quote"),
        ("a.csv", "a,1,2,30,40\n" + csv_text(), "line 1 holds a box, but the first header is below it"),
        ("a.json", [{"file_name": "a", "image_id": n} for n in (1, 2)], "a.png has two image ids, 1 and 2"),
        ("a.json", coco_dataset() | {"categories": [{"id": 1}, {"id": 1, "name": "x"}]}, "two categories"),
        ("a.json", coco_dataset() | {"pgmcore_format": 2}, "has pgmcore_format 2"),
        pytest.param("a.json", '[{"a":' + "[" * 600 + "]" * 600 + "}]", "nested more than 50", id="deep"),
        pytest.param("a.json", f"[{'9' * 5000}]", "not valid JSON", id="long number"),
        ("a.json", '{"images": [', "not valid JSON"),
        ("a.json", {"shapes": []}, "not COCO"),
        ("a.json", [3], "item 1 of the list must be an object"),
        ("a.json", {"images": [{"id": 1}, {"id": 1}], "annotations": []}, "two images have the id 1"),
        ("a.xlsx", "", "expected COCO .json"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(read, name, content, message):
    with pytest.raises(ValueError, match=message) as refusal:
        read(name, content)
    assert name in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        (
            "a.csv",
            "name,x0,y0,x1,y1\na,1,2,nan,40\na,1,2,30,40",
            "line 2: expected a number for x1, got 'nan'",
        ),
        ("a.csv", "name,x0,y0,x1,y1\na,1,5,2,30,40\na,1,2,30,40", "more cells than the header"),
        ("a.csv", "name,x0,y0,x1,y1\na,-1e308,2,1e308,40\na,1,2,30,40", "expected a number for x0"),
        ("a.csv", "name,x0,y0,x1,y1,mask_score\na,1,2,30,40,good\na,1,2,30,40", "a number for mask_score"),
        ("a.json", [{"image_id": "a", "bbox": [1, 2, 9, side]} for side in (True, 9)], "got True"),
        ("a.txt", "0 10 20 30 40\n0 .5 .5 .2 .2", "line 1: expected fractions"),
        ("a.txt", "0 .1 .1 .2 .1 .2 .2 .9\n0 .5 .5 .2 .2", "expected class, x, y, width"),
        ("a.xml", voc_text("a.png").replace("<xmin>11</xmin>", ""), "expected a number"),
        (
            "a.json",
            [{"image_id": "a", "bbox": [1, 2]}, {"image_id": "a", "bbox": [1, 2, 9, 9]}],
            "bbox must be",
        ),
    ],
)
def test_a_bad_box_keeps_its_place_and_spares_the_next(read, name, content, problem):
    bad, good = read(name, content).boxes()
    assert bad.corners is None and problem in bad.problem
    assert good.corners and good.problem is None


def test_text_files_may_have_a_bom_and_windows_line_ends(read):
    def windows(text):
        return "\ufeff" + text.replace("\n", "\r\n\r\n")

    assert boxes_of(read("a.json", windows(json.dumps(coco_dataset(), indent=1)))) == BOXES
    assert boxes_of(read("a.xml", windows(voc_text("a.png")))) == BOXES[:2]
    clean = boxes_of(read("a.txt", yolo_text("a.png")))
    assert boxes_of(read("a.txt", windows(yolo_text("a.png").replace(".", ",")))) == clean


@pytest.mark.parametrize(
    ("tails", "confidences", "tracks"),
    [
        (["0.5", "1"], [0.5, 1], None),
        (["1", "0"], [1, 0], None),
        (["0", "12"], [None, None], [0, 12]),
        (["0.5 1", "0.25 2"], [0.5, 0.25], [1, 2]),
    ],
)
def test_a_yolo_track_id_is_no_confidence(read, tails, confidences, tracks):
    boxes = list(read("a.txt", "".join(f"0 .5 .5 .2 .2 {tail}\n" for tail in tails)).boxes())
    assert [box.confidence for box in boxes] == confidences
    assert [box.extra for box in boxes] == ([{"track_id": each} for each in tracks] if tracks else [None] * 2)


def test_a_yolo_class_may_be_written_as_a_float(read):
    text = "".join(f"{label} .5 .5 .2 .2\n" for label in ("3", "3.000000", "3.000000000000000000e+00"))
    assert [box.class_id for box in read("a.txt", text).boxes()] == [3] * 3


def test_only_a_line_end_ends_a_class_name(read, tmp_path):
    (tmp_path / "classes.txt").write_text("page\x0cbreak\ndog")
    assert boxes_of(read("a.txt", yolo_text("a.png")))[1][1] == "dog"


def test_every_voc_object_is_read_but_not_its_parts(read):
    part = "<part><name>head</name><bndbox><xmin>1</xmin></bndbox></part><occluded>1</occluded>"
    text = voc_text("a.png").replace("<object>", f"<objects><object>{part}")
    dataset = read("a.xml", text.replace("</object>", "</object></objects>"))
    assert boxes_of(dataset) == BOXES[:2] and next(dataset.boxes()).extra == {"occluded": 1}
    one_object = voc_text("a.png").replace("</object>\n<object><name>dog</name>", "")
    assert [box[2] for box in boxes_of(read("a.xml", one_object))] == [box[2] for box in BOXES[:2]]


def test_a_result_keeps_its_image_id_when_another_leaves_it_out(read):
    items = [
        {"file_name": "a", "bbox": [1, 2, 9, 9]} | each for each in ({"image_id": 7}, {"image_id": None}, {})
    ]
    assert [entry.id for entry in read("a.json", items).entries] == [7]


def test_a_file_past_the_size_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr("pgmcore.formats.dataset.MAX_FILE_BYTES", 50)
    with pytest.raises(ValueError, match="larger than the limit"):
        read("a.csv", csv_text())
    assert "larger than the limit" in read("a.xml", voc_text("a.png")).entries[0].problem


def test_xml_entities_are_not_expanded(read):
    doctype = '<!DOCTYPE annotation [<!ENTITY kind "cat">]>'
    (entry,) = read("a.xml", doctype + voc_text("a.png").replace("cat", "&kind;")).entries
    assert "entities are not expanded" in entry.problem


def test_voc_follows_a_renamed_photo_but_not_a_contradiction(read):
    assert boxes_of(read("a.xml", voc_text("a.png").replace("a.png", "IMG_1.JPG"))) == BOXES[:2]
    assert "its <filename> is a.png" in read("b.xml", voc_text("a.png")).entries[0].problem


def test_a_photo_without_a_yolo_file_has_no_objects(tmp_path, folder):
    labels = write_annotations(tmp_path, "yolo")
    (labels / "b.txt").unlink()
    entries = read_annotations(labels, folder).entries
    assert [(entry.name, len(entry.boxes)) for entry in entries] == [("a.png", 2), ("b.png", 0)]


def test_a_class_list_numbers_named_classes(read, tmp_path):
    (tmp_path / "names.txt").write_text("dog\nbird\nCat\n")
    dataset = read("a.csv", csv_text(), names=tmp_path / "names.txt")
    assert [box.class_id for box in dataset.boxes()] == [2, 0, 0]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("000000000139.jpg", "139"),
        ("COCO_val2014_000000000139.jpg", "139"),
        ("v1.2_jpg.rf.3a.JPG", "v1.2_jpg.rf.3a"),
        ("cam 1/x.jpg", "cam 1\\x.jpg"),
        ("été.jpg", unicodedata.normalize("NFD", "ÉTÉ")),
    ],
)
def test_photos_are_found_under_the_names_that_tools_write(folder, file, name):
    (folder.root / file).parent.mkdir(exist_ok=True)
    (folder.root / file).touch()
    assert folder.find(name) == folder.find(str(folder.root / file)) == file


def test_a_stem_shared_by_two_photos_is_ambiguous(folder):
    (folder.root / "a.jpg").touch()
    with pytest.raises(ValueError, match=r"a\.jpg or a\.png"):
        folder.find("a")


def test_names_cannot_leave_the_folder(tmp_path, folder):
    (tmp_path / "private.png").touch()
    (folder.root / "link.png").symlink_to(tmp_path / "private.png")
    (folder.root / "up").symlink_to(tmp_path)
    absolute = str(tmp_path / "private.png")
    for name in ("../private.png", "..\\private", "x/../../private.png", absolute, "link", "up/private.png"):
        with pytest.raises(ValueError, match="outside the image folder"):
            folder.find(name)
    assert ImageFolder(folder.root, follow_links=True).find("link") == "link.png"
