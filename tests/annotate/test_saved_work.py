"""The work file: damage, version 1, and data sets that change under it."""

import json
import shutil

import numpy as np
import pytest

import pgmcore
from annotate_work import FIRST, SECOND, THIRD, WORK, edit, labels_in, masks, objects_in, run
from box_samples import csv_text, disc, overlap, photo_of, voc_text, write_annotations
from pgmcore.annotate import views
from pgmcore.annotate.cutter import Cutter
from pgmcore.annotate.history import Author
from pgmcore.annotate.sources import open_project
from pgmcore.annotate.subjects import Cut, SavedStroke
from pgmcore.files.images import Photo
from pgmcore.formats.masks import MaskWindow

STROKE = {"points": [[30, 50], [50, 50]], "foreground": False, "radius": 2}


def exported(source, *options):
    output = source.with_name("exported.json")
    assert run("annotate", source, *options, "-o", output, "--format", "coco") == 0
    return output


def key_at(project, photo, box):
    subjects = project.subjects([entry.name for entry in project.photos].index(photo))
    return next(key for key, subject in subjects.items() if subject.box == box)


def write_version_1(path, *events):
    path.write_text("\n".join(map(json.dumps, [{"format": "pgmcore-prompts", "version": 1}, *events])))
    return path.read_bytes()


def test_saved_masks_are_never_cut_again(images, monkeypatch):
    with open_project(images) as project:
        edit(project, "a.png", "shape", "k", box=FIRST)
    monkeypatch.delattr(Cutter, "result")
    with open_project(images) as project:
        assert views.photo_view(project, 0, Author())["objects"][0]["outlines"]
    np.testing.assert_array_equal(
        objects_in(exported(images))[0][2], pgmcore.infer(images / "a.png", box=FIRST).mask
    )


def test_accepted_masks_outlive_a_change_of_the_data_set_and_the_rest_follow_it(images, tmp_path):
    source = masks(write_annotations(tmp_path, "coco"), images, tmp_path / "out.json")
    before = objects_in(source)
    with open_project(source, images) as project:
        edit(project, "a.png", "done", done=True)
    content = json.loads(source.read_text())
    del content["annotations"][0]
    for item in content["annotations"]:
        item["segmentation"] = [[0, 0, 9, 0, 9, 9, 0, 9]]
    source.write_text(json.dumps(content))
    dog, cat, other = objects_in(exported(source, "--images", images))
    np.testing.assert_array_equal([cat[2], dog[2]], [before[0][2], before[1][2]])
    assert (cat[1], other[2].sum()) == ("cat", 81)


def test_a_photo_that_gains_an_object_is_no_longer_done(images, tmp_path):
    source = tmp_path / "boxes.csv"
    source.write_text(csv_text())
    with open_project(source, images) as project:
        edit(project, "b.png", "done", done=True)
        edit(project, "b.png", "shape", "k", box=(5, 95, 30, 115), name="fox")
        assert views.row_view(project, 1)["state"] == "done"
    source.write_text(csv_text() + "b.png,130,5,155,30,ant\n")
    with open_project(source, images) as project:
        assert views.row_view(project, 1)["state"] == "edited"
        assert project.notices == ["The data set has taken the id of your class fox, which now has 4."]
    assert [name for photo, name in labels_in(exported(source, "--images", images)) if photo == "b.png"] == [
        "dog",
        "ant",
        "fox",
    ]


def test_an_export_that_takes_the_data_set_s_place_doubles_nothing(images, tmp_path):
    source = masks(write_annotations(tmp_path, "coco"), images, tmp_path / "out.json")
    with open_project(source, images) as project:
        edit(project, "a.png", "delete", key_at(project, "a.png", SECOND))
        edit(project, "a.png", "shape", key_at(project, "a.png", FIRST), box=(10, 20, 40, 50))
        edit(project, "b.png", "shape", "k", box=(5, 95, 30, 115), name="fox")
    first = shutil.copy(exported(source, "--images", images), source)
    assert labels_in(first) == [("a.png", "cat"), ("b.png", "dog"), ("b.png", "fox")]
    np.testing.assert_equal(objects_in(exported(source, "--images", images)), objects_in(first))


@pytest.mark.parametrize("name", ["a.txt", "notes.txt", "a.json", "a.xml", "list.csv"])
def test_notes_among_photos_are_no_data_set(images, name):
    (images / name).write_text("two red discs on grass")
    with open_project(images) as project:
        assert [entry.name for entry in project.photos] == ["a.png", "b.png"]
        assert project.subjects(0) == {} and project.file.path == images / WORK


def test_a_folder_that_is_partly_labelled_offers_all_its_photos(images):
    (images / "a.xml").write_text(voc_text("a.png"))
    with open_project(images) as project:
        assert [len(project.subjects(index)) for index in range(len(project.photos))] == [2, 0]
    assert [image["file_name"] for image in json.loads(exported(images).read_text())["images"]] == ["a.png"]


def test_a_data_yaml_and_its_folder_share_their_work_which_comes_back_as_yolo(images, tmp_path):
    words = ["--format", "yolo-dataset"]
    source = masks(write_annotations(tmp_path, "yolo"), images, tmp_path / "set", *words)
    with open_project(source / "data.yaml") as project:
        name = next(entry.name for entry in project.photos if entry.name.endswith("b.png"))
        edit(project, name, "shape", "k", box=(5, 95, 30, 115), name="fox")
    assert run("annotate", source, "-o", tmp_path / "back") == 0
    assert "2: fox" in (tmp_path / "back/data.yaml").read_text()
    kept, added = next(tmp_path.glob("back/labels/*/b.txt")).read_text().splitlines()
    assert kept == (source / "labels/train/b.txt").read_text().strip() and added.startswith("2 ")


def test_an_export_never_replaces_the_source(images, tmp_path, capsys):
    source = masks(write_annotations(tmp_path, "coco"), images, tmp_path / "out.json")
    assert run("annotate", source, "--images", images, "-o", source, "--overwrite") == 1
    assert "is also an input" in capsys.readouterr().err


def test_a_photo_that_was_changed_is_marked_and_one_that_was_resized_is_named(images):
    with open_project(images) as project:
        edit(project, "a.png", "shape", "k", box=FIRST)
        edit(project, "b.png", "shape", "k", box=THIRD)
    photo_of([FIRST]).save(images / "a.png")
    photo_of([], (80, 60)).save(images / "b.png")
    with open_project(images) as project:
        assert [views.row_view(project, index)["state"] for index in (0, 1)] == ["review", None]
        assert "The work on b.png is kept" in project.hidden_work[0]
        edit(project, "a.png", "done", done=True)
        edit(project, "b.png", "shape", "other", box=(5, 5, 30, 30))
    photo_of([THIRD]).save(images / "b.png")
    with open_project(images) as project:
        assert views.row_view(project, 0)["state"] == "done" and list(project.subjects(1)) == ["k"]


@pytest.mark.parametrize("output", ["out.json", "out"])
def test_failed_boxes_come_first_and_can_be_redrawn(tmp_path, images, output):
    (tmp_path / "boxes.csv").write_text(csv_text().replace("40,10,120,90", "400,10,420,90"))
    words = [tmp_path / "boxes.csv", "--images", images, "-o", tmp_path / output, "--classes", "dog"]
    assert run("masks", *words, "--workers", 1) == 3

    def statuses():
        run("annotate", tmp_path / output, "--images", images, "-o", tmp_path / "new.json")
        content = json.loads((tmp_path / "new.json").read_text())
        return {item["id"]: item["status"] for item in content["annotations"] + content["without_mask"]}

    assert statuses() == {1: "skipped", 2: "ok", 3: "failed"}
    with open_project(tmp_path / output, images) as project:
        (shown,) = views.photo_view(project, 0, Author())["objects"]
        assert project.photos[0].name == "b.png" and "outside the 160 x 120 image" in shown["note"]
        edit(project, "b.png", "shape", shown["key"], box=THIRD)
    assert statuses() == {1: "skipped", 2: "ok", 3: "ok"}


def test_version_1_opens_whole_and_is_cut_once(images, monkeypatch):
    box = {"photo": "a.png", "object": "k", "name": "cup", "box": FIRST}
    far = {"points": [[150, 10]], "foreground": True, "radius": 2}
    original = write_version_1(
        images / WORK,
        box | {"id": "e1", "name": "object", "box": None},
        box | {"id": "e2", "stroke": far},
        box | {"id": "e3", "box": [9, 19, 71, 81]},
        box | {"id": "e4", "object": "gone", "box": SECOND},
        {"photo": "a.png", "id": "e5", "object": "gone", "delete": True},
        box | {"id": "e6", "box": [9, 19, 71, 81], "stroke": STROKE},
        {"photo": "a.png", "undo": "e6"},
        box | {"photo": "c.png", "id": "e7"},
    )
    with open_project(images) as project:
        assert views.row_view(project, 0)["state"] == "review"
        assert "The work on c.png is kept" in project.hidden_work[0]
    assert (images / f"{WORK}.v1").read_bytes() == original
    with monkeypatch.context() as patch:
        patch.delattr(Cutter, "result")
        with open_project(images) as project:
            ((_, name, mask),) = objects_in(exported(images))
            assert name == "cup" and mask[10, 150] and overlap(mask, disc(FIRST)) > 0.85
            edit(project, "a.png", "step", op="redo")
    photo_of([FIRST]).save(images / "c.png")
    with open_project(images) as project:
        assert project.hidden_work == []
    redone, late = objects_in(exported(images))
    assert not redone[2][50, 30:51].any() and late[:2] == ("c.png", "cup")


@pytest.mark.parametrize(
    ("output", "prompts"), [("out.json", "out.prompts.jsonl"), ("out", "out/prompts.jsonl")]
)
def test_version_1_edits_find_the_objects_of_their_data_set(images, tmp_path, output, prompts):
    options = ["--format", "yolo"] if output == "out" else []
    source = masks(write_annotations(tmp_path, "coco"), images, tmp_path / output, *options)
    write_version_1(
        tmp_path / prompts,
        {
            "photo": "a.png",
            "id": "1",
            "object": "50 (10.0, 20.0, 70.0, 80.0)",
            "name": "cat",
            "box": FIRST,
            "stroke": STROKE,
        },
        {"photo": "a.png", "id": "2", "object": "51 (90.0, 50.0, 150.0, 110.0)", "delete": True},
        {"photo": "b.png", "id": "3", "object": "52 (40.0, 10.0, 120.0, 90.0)", "name": "cat", "box": THIRD},
    )
    output = exported(source, "--images", images)
    assert labels_in(output) == [("a.png", "cat"), ("b.png", "cat")]
    assert not objects_in(output)[0][2][50, 30:51].any()


@pytest.mark.parametrize(
    "line",
    [
        '{"photo":"a.pn',
        '{"kind":"edit","photo":"a.png","id":"1","object":[]}',
        '{"kind":"edit","photo":"a.png","id":"1","object":"x","class":7}',
        '{"kind":"edit","photo":"a.png","id":"1","object":"x","shape":{"box":[9,2,3,4]}}',
        '{"kind":"edit","photo":"a.png","id":"1","object":"x","shape":{"mask":{"size":[1]}}}',
        '{"kind":"undo","photo":"a.png","id":{}}',
        '{"kind":"other","photo":"a.png"}',
        '{"photo":"a.png","id":"1","object":"x"}',
        '{"photo":"a.png","id":"1","object":"x","name":"cat","stroke":{"points":[[1,2]]}}',
        pytest.param("[" * 5000, id="deep"),
    ],
)
def test_a_damaged_line_is_named_and_loses_only_itself(images, line):
    with open_project(images) as project:
        edit(project, "a.png", "shape", "first", box=FIRST)
    (images / WORK).write_text("\r\n".join([*(images / WORK).read_text().splitlines(), line]), "utf-8-sig")
    with open_project(images) as project:
        assert "line 4 is left out" in project.hidden_work[0]
        edit(project, "a.png", "shape", "second", box=SECOND)
    assert len(objects_in(exported(images))) == 2


@pytest.mark.parametrize("lost", [1, 2])
def test_a_mask_outlives_the_lines_before_it(images, lost):
    with open_project(images) as project:
        edit(project, "a.png", "shape", "k", box=FIRST)
        edit(project, "a.png", "shape", "k", stroke=STROKE)
    before, lines = objects_in(exported(images)), (images / WORK).read_text().splitlines()
    lines[lost] = lines[lost][:20]
    (images / WORK).write_text("\n".join(lines))
    np.testing.assert_equal(objects_in(exported(images)), before)


@pytest.mark.parametrize("text", ['{"format": "pgmcore-prompts", "version": 3}', "my notes"])
def test_another_version_or_file_is_never_appended_to(images, text, capsys):
    (images / WORK).write_text(text)
    assert run("annotate", images, "--no-browser") == 1
    assert "not a prompts file of version 1 or 2" in capsys.readouterr().err


def test_a_stroke_on_a_large_photo_leaves_the_rest_of_the_mask_exact():
    size, box = (2000, 1700), (300, 100, 1800, 1600)
    cutter = Cutter(Photo(np.asarray(photo_of([(30, 10, 180, 160)], (200, 170)).resize(size))), "fast")
    before = disc(box, size)
    before[5:40:2, 5:40] = True  # finer than the reduced copy can hold
    stroke = SavedStroke("1", ((1851, 801), (1851, 901)), True, 0)
    after = cutter.cut((Cut.of(MaskWindow(before, 0, 0), size, None, ()), stroke), step=2).window().full(size)
    assert after[before].all() and after[801:902, 1851].all()
    np.testing.assert_array_equal(after[:, :1000], before[:, :1000])
