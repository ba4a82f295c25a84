"""`pgmcore cut` and `pgmcore eval`."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scenes import BOX, PHOTO, TRUTH, iou

from pgmcore import infer
from pgmcore.cli import main

BOX_OPTION = ["--box", ",".join(map(str, BOX))]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PHOTO).save("photo.png")
    return tmp_path


def read(name):
    with Image.open(name) as image:
        return np.asarray(image)


def test_cut_writes_the_cutout_the_mask_and_the_overlay():
    assert (
        main(["cut", "photo.png", *BOX_OPTION, "-o", "a.png", "--mask", "m.png", "--overlay", "o.jpg"]) == 0
    )
    result = infer(PHOTO, BOX)
    np.testing.assert_array_equal(read("a.png"), result.cutout())
    np.testing.assert_array_equal(read("m.png"), result.mask * 255)
    assert read("o.jpg").shape == PHOTO.shape


@pytest.mark.parametrize(
    "prompt",
    [
        [],
        [*BOX_OPTION, "--paper"],
        ["--foreground", "90,90,150,90", "--background", "20,20", "--background", "220,160"],
        ["--foreground", "stroke.png"],
        ["--prior", "soft.png"],
        ["--prior", "deep.png"],
    ],
)
def test_cut_takes_every_kind_of_prompt(prompt):
    Image.fromarray(TRUTH & (np.arange(180) == 90)[:, None]).save("stroke.png")
    Image.fromarray(TRUTH * np.uint8(255)).reduce(10).save("soft.png")
    Image.fromarray(TRUTH * np.uint16(60_000)).save("deep.png")
    assert main(["cut", "photo.png", *prompt, "--mask", "m.png"]) == 0
    assert iou(read("m.png") > 0, TRUTH) > 0.95


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["photo.png", "--box", "50,10,20,50", "-o", "a.png"], "inverted"),
        (["photo.png", "--box", "a,b", "-o", "a.png"], "box must be four numbers"),
        (["photo.png", "--foreground", "1,2,3", "-o", "a.png"], "pairs"),
        (["photo.png", "--foreground", "900,20", "-o", "a.png"], "outside"),
        (["photo.png", "-o", "photo.png"], "also an input"),
        (["photo.png", "-o", "a.png", "--mask", "./a.png"], "different files"),
        (["photo.png", "-o", "a.jpg"], "transparency"),
        (["photo.png"], "nothing to write"),
        (["missing.png", "-o", "a.png"], "missing.png"),
    ],
)
def test_cut_reports_bad_input_in_one_line_and_writes_nothing(folder, capsys, arguments, message):
    assert main(["cut", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in folder.iterdir()] == ["photo.png"]
    np.testing.assert_array_equal(read("photo.png"), PHOTO)


def test_a_dark_prior_is_never_stretched_and_an_ambiguous_one_is_refused(capsys):
    Image.fromarray(TRUTH * np.uint16(4000)).save("dark.png")
    assert main(["cut", "photo.png", "--prior", "dark.png", "--mask", "m.png"]) == 0
    assert not read("m.png").any() and "empty" in capsys.readouterr().err
    Image.fromarray(TRUTH.astype(np.uint8)).save("binary.png")
    assert main(["cut", "photo.png", "--prior", "binary.png", "--mask", "m.png"]) == 1
    assert "only 0 and 1" in capsys.readouterr().err


def test_the_anet_command_names_its_missing_extra_in_one_line():
    code = "import sys; sys.modules['timm'] = None; from anet.cli import main; sys.exit(main())"
    run = subprocess.run(
        [sys.executable, "-c", code, "export", "-o", "a.onnx"], capture_output=True, text=True
    )
    assert (run.returncode, run.stderr) == (
        1,
        "anet: error: this needs pgmcore's 'anet' extra (PyTorch and timm)\n",
    )


def labelled_folder(folder, truth):
    for name, pixels in (("images", PHOTO), ("masks", truth)):
        (folder / name).mkdir()
        Image.fromarray(pixels).save(folder / name / "one.png")
    (folder / "boxes.csv").write_text("name,x0,y0,x1,y1\none,52,32,188,148\n")


def test_eval_counts_wrong_pixels_over_the_box_and_skips_the_unknown_band(folder, capsys):
    mask = infer(PHOTO, BOX).mask
    truth = mask * np.uint8(255)
    truth[80:90, 110:130], truth[95:100, 110:130] = 0, 128
    labelled_folder(folder, truth)
    assert main(["eval", ".", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["error"] == pytest.approx(100 * 200 / (136 * 116))
    assert report["iou"] == pytest.approx((mask.sum() - 300) / (mask.sum() - 100))


def test_eval_names_a_mask_of_the_wrong_size(folder, capsys):
    labelled_folder(folder, TRUTH.T)
    assert main(["eval", "."]) == 1
    assert "mask of one has shape (240, 180)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "options", "highest_error", "lowest_iou"),
    [
        ("grabcut50", [], 4.5, 0.90),
        ("ecssd250", [], 100, 0.85),
        ("coco100", [], 100, 0.80),
        ("grabcut50", ["--paper"], 7.0, 0.84),
    ],
)
def test_accuracy_on_real_photos(shared_data, capsys, name, options, highest_error, lowest_iou):
    assert main(["eval", str(shared_data / name), "--json", *options]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["error"] <= highest_error and report["iou"] >= lowest_iou
