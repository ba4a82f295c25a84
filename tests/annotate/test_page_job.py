"""A labelling job from its first photo to its export, and work that outlives changes round it."""

import json
import os
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

from annotate_page import serving, until
from annotate_work import (
    ACROSS_FIRST,
    ACROSS_SECOND,
    FIRST,
    SECOND,
    THIRD,
    WORK,
    downloaded_mask,
    labels_in,
    masks,
    objects_in,
    run,
)
from box_samples import csv_text, disc, overlap, photo_of, save_on_its_side, write_annotations
from pgmcore.annotate.sources import open_project
from pgmcore.formats.writing import WRITERS


def select(user, photo, point):
    user.hit("/")
    user.type(photo)
    user.press("Enter")
    user.drag(point)


def test_an_export_opens_with_its_mended_masks_which_a_far_click_leaves_alone(user, images, tmp_path):
    with serving(
        masks(write_annotations(tmp_path, "coco"), images, tmp_path / "out.json"), images
    ) as address:
        user.visit(address)
        select(user, "a.png", (40, 35))
        user.paint("g", *ACROSS_FIRST)
        user.paint("f", (40, 75), (40, 100))
        mended, exported = (
            downloaded_mask(user),
            shutil.copy(user.download("export"), tmp_path / "mended.json"),
        )
    before, after = (
        json.loads(path.read_text())["annotations"] for path in (tmp_path / "out.json", exported)
    )
    assert after[1:] == before[1:] and (after[0]["id"], after[0]["attributes"]) == (50, {"occluded": False})
    with serving(exported, images) as address:
        user.visit(address)
        select(user, "a.png", (40, 90))
        np.testing.assert_array_equal(downloaded_mask(user), mended)
        user.paint("g", (155, 4))
        np.testing.assert_array_equal(downloaded_mask(user), mended)
        user.paint("f", (155, 4))
        clicked = downloaded_mask(user)
    assert clicked[4, 155] and clicked[mended].all() and not clicked[50, 30:51].any()


@pytest.mark.parametrize("output", ["out.json", "out"])
def test_edits_follow_their_objects_when_masks_numbers_them_anew(user, images, tmp_path, output):
    photo_of([FIRST, SECOND]).save(images / "c.png")
    header, *rows = [*csv_text().splitlines(), "c.png,10,20,70,80,cat", "c.png,90,50,150,110,dog"]
    (tmp_path / "boxes.csv").write_text("\n".join([header, *rows]))
    with serving(masks(tmp_path / "boxes.csv", images, tmp_path / output), images) as address:
        user.visit(address)
        select(user, "a.png", (40, 50))
        user.press("Delete")
        user.drag((120, 80))
        user.paint("g", *ACROSS_SECOND)
    (tmp_path / "boxes.csv").write_text("\n".join([header, "a.png,75,5,110,40,ant", *rows]))
    with serving(masks(tmp_path / "boxes.csv", images, tmp_path / output, "--overwrite"), images) as address:
        user.visit(address)
        user.choose("#format", "coco")
        exported = user.download("export")
    expected = [("a.png", "ant"), ("a.png", "dog"), ("b.png", "dog"), ("c.png", "cat"), ("c.png", "dog")]
    assert labels_in(exported) == expected and not objects_in(exported)[1][2][80, 110:131].any()


def test_work_follows_photos_that_are_renamed_or_swapped(user, images):
    with serving(images) as address:
        user.visit(address)
        user.draw_box(FIRST)
        user.rename("cat")
        user.press("→")
        user.draw_box(THIRD)
    (images / "a.png").rename(images / "z.png")
    (images / "b.png").rename(images / "a.png")
    with serving(images) as address:
        user.visit(address)
        assert labels_in(user.download("export")) == [("a.png", "cat"), ("z.png", "cat")]
        user.press("→")
        assert overlap(downloaded_mask(user), disc(FIRST)) > 0.9
    (images / "z.png").unlink()
    with serving(images) as address:
        user.visit(address)
        assert "The work on a.png is kept" in user.text("#notices")


def test_work_in_a_folder_above_or_below_is_named(user, images, tmp_path):
    with serving(images) as address:
        user.visit(address)
        user.draw_box(FIRST)
    with serving(tmp_path) as address:
        user.visit(address)
        assert f"other work on these photos in {images / WORK}" in user.text("#notices")
        user.press("→")
        user.draw_box(THIRD)
        user.download("export")
        assert "other work" in user.text("#notices [data-key=export]")
    with open_project(images) as project:
        assert str(tmp_path / WORK) in project.hidden_work[0]


def test_work_on_stored_pixels_is_not_laid_over_turned_ones(user, images, capsys):
    save_on_its_side(photo_of([FIRST], (120, 120)), images / "phone.jpg")
    with serving(images / "phone.jpg", orient=False) as address:
        user.visit(address)
        user.draw_box((20, 50, 80, 110))
    assert run("annotate", images, "--no-browser") == 1
    assert "phone.jpg is a turned photo, labelled with --ignore-exif" in capsys.readouterr().err


@pytest.mark.parametrize("where", ["object", "class"])
def test_a_number_typed_as_a_class_is_its_id(user, images, tmp_path, where):
    items = [{"image_id": 1, "file_name": "a.png", "category_id": 17, "bbox": [10, 20, 60, 60], "score": 0.5}]
    (tmp_path / "results.json").write_text(json.dumps(items))
    with serving(masks(tmp_path / "results.json", images, tmp_path / "out.json"), images) as address:
        user.visit(address)
        assert user.names() == ["17"]
        user.hit("F2") if where == "object" else user.click("#classes .rename")
        user.type("22")
        user.press("Enter")
        (item,) = json.loads(user.download("export").read_text())
    assert (item["category_id"], item["score"]) == (22, 0.5)


def test_an_export_counts_the_objects_without_a_mask(user, images, tmp_path, capsys):
    output = masks(write_annotations(tmp_path, "coco"), images, tmp_path / "out")
    (images / "a.png").unlink()
    with serving(output, images) as address:
        user.visit(address)
        user.download("export")
        assert "2 of 3 have no mask" in user.text("#notices [data-level=warning]")
    assert run("annotate", output, "--images", images, "-o", tmp_path / "out.json") == 3
    assert "2 of 3 have no mask" in capsys.readouterr().err


def test_a_mended_yolo_folder_comes_back_with_every_photo_and_class(user, images, tmp_path):
    photo_of([]).save(images / "empty.png")
    labels = write_annotations(tmp_path, "yolo")
    (labels / "classes.txt").write_text("cat\ndog\nunused\n")
    output = masks(labels, images, tmp_path / "out", "--format", "yolo")
    with serving(output, images) as address:
        user.visit(address)
        select(user, "a.png", (40, 35))
        user.paint("g", *ACROSS_FIRST)
        with zipfile.ZipFile(user.download("export")) as archive:
            archive.extractall(tmp_path / "back")
        user.choose("#format", "coco")
        coco = json.loads(user.download("export").read_text())
    before, after = (
        {path.name: path.read_text() for path in folder.glob("*.txt")}
        for folder in (output, tmp_path / "back")
    )
    assert after.keys() == before.keys() == {"a.txt", "b.txt", "empty.txt", "classes.txt"}
    assert [name for name in before if after[name] != before[name]] == ["a.txt"]
    assert after["a.txt"].splitlines()[1] == before["a.txt"].splitlines()[1]
    assert (len(coco["images"]), [each["name"] for each in coco["categories"]]) == (
        3,
        ["cat", "dog", "unused"],
    )


def test_photos_are_marked_done_and_an_empty_one_is_a_negative(user, images):
    for name in ("c.png", "d.png"):
        photo_of([]).save(images / name)
    with serving(images) as address:
        user.visit(address)
        user.draw_box(FIRST)
        user.press("d", "→", "d")
        assert (user.photo_name(), user.text("#progress-text")) == ("d.png", "2 of 4 done")
        user.press("u")
        assert user.photo_name() == "b.png"
        content = json.loads(user.download("export").read_text())
        assert [image["file_name"] for image in content["images"]] == ["a.png", "c.png"]
        user.press("→", "d")
        assert user.texts("#photos .mark") == ["✓ done", "", "", ""]


def test_classes_have_number_keys_and_keep_their_ids(user, images):
    with serving(images) as address:
        user.visit(address)
        for name in ("zebra", "typo", "ant"):
            user.click("#new-class")
            user.type(name)
            user.press("Enter")
        user.click("#classes .delete", 1)
        user.press("2")
        user.draw_box(FIRST)
        user.draw_box(SECOND)
        user.press("1")
        assert user.names() == ["ant", "zebra"]
        user.click("#classes .delete", 0)
        assert "An object in a.png has the class zebra" in user.text("#notices")
        user.click("#classes .rename", 1)
        user.type("bee")
        user.press("Enter")
    with serving(images) as address:
        user.visit(address)
        user.press("→")
        user.draw_box(THIRD)
        content = json.loads(user.download("export").read_text())
    assert content["categories"] == [{"id": 1, "name": "zebra"}, {"id": 3, "name": "bee"}]
    assert [item["category_id"] for item in content["annotations"]] == [3, 1, 1]


def test_the_worst_objects_come_in_turn_and_fill_the_stage(user, images, tmp_path):
    output = masks(write_annotations(tmp_path, "coco"), images, tmp_path / "out.json")
    content = json.loads(output.read_text())
    for item, score in zip(content["annotations"], (0.3, 0.2, 0.1), strict=True):
        item |= {"mask_score": score, "score": score}
    output.write_text(json.dumps(content))
    with serving(output, images) as address:
        user.visit(address)
        assert user.photo_name() == "b.png"
        width, visited = user.find("#photo").rect["width"], []
        for _ in range(4):
            user.press("w")
            visited.append((user.photo_name(), user.selected()))
        assert visited == [("b.png", 0), ("a.png", 1), ("a.png", 0), ("b.png", 0)]
        user.press("w")
        stage = user.find("#stage").rect
        middle = stage["x"] + stage["width"] / 2, stage["y"] + stage["height"] / 2
        assert user.find("#photo").rect["width"] > 1.5 * width
        np.testing.assert_allclose(user.on_screen((120, 80))[0], middle, atol=15)


def test_a_list_of_ten_thousand_is_searched_and_marks_what_cannot_be_read(user, tmp_path):
    stem = "a-very-long-name-that-a-camera-trap-gives-to-its-frames"
    for first in range(0, 10_000, 1000):  # some file systems allow only 1,023 links to a file
        Image.new("RGB", (32, 24)).save(original := tmp_path / f"{stem}-{first:05}.png")
        for number in range(first + 1, first + 1000):
            os.link(original, tmp_path / f"{stem}-{number:05}.png")
    (tmp_path / "0-broken.jpg").write_text("not a photo")
    with serving(tmp_path) as address:
        user.visit(f"{address}#5000")
        assert user.text("#photos [aria-current=true] .tail").endswith("04998.png")
        assert len(user.texts("#photos li")) < 40
        for typed, found in {"FRAMES-0777": "07770", "9001": "08999"}.items():
            user.hit("/")
            user.type(typed)
            user.press("Enter")
            assert user.photo_name() == f"{stem}-{found}.png"
        user.hit("/", "Escape")
        user.choose("#filter", "unreadable")
        until(lambda: user.texts("#photos .mark") == ["unreadable"])


def test_the_page_and_the_command_export_every_format_alike(user, images, tmp_path):
    with serving(images) as address:
        user.visit(address)
        user.draw_box(FIRST)
        assert user.texts("#format option") == list(WRITERS)
        for name in WRITERS:
            user.choose("#format", name)
            download = user.download("export")
            output = tmp_path / f"{name}{download.suffix.replace('.zip', '')}"
            assert run("annotate", images, "-o", output, "--format", name) == 0
            if output.is_file():
                assert download.read_bytes() == output.read_bytes()
                continue
            with zipfile.ZipFile(download) as archive:
                packed = {each: archive.read(each) for each in archive.namelist() if not each.endswith("/")}
            assert any(each.rpartition("/")[2].startswith("a") for each in packed)
            assert packed == {
                path.relative_to(output).as_posix(): path.read_bytes()
                for path in output.rglob("*")
                if path.is_file()
            }
