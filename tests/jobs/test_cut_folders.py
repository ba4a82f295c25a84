"""`pgmcore cut` on many photos, and with it the runner that `anet predict` shares."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pgmcore
from box_samples import photo_of
from pgmcore.cli import main
from pgmcore.jobs.cut.job import CutJob
from pgmcore.jobs.journal import open_journal

BOX = (40, 10, 120, 90)
KILLED_RUN = """
import os, sys
from pgmcore.cli import main
from pgmcore.jobs.journal import Journal

add = Journal.add
Journal.add = lambda journal, *rows: add(journal, *rows) if not list(journal.results()) else os._exit(9)
main(sys.argv[1:])
"""


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/deep").mkdir(parents=True)
    photo_of([BOX]).save("in/a.png")
    photo_of([(10, 20, 70, 80)]).save("in/deep/b.jpg")
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (60, 80, 3), np.uint8)).save("in/noise.png")


@pytest.fixture
def processed(monkeypatch):
    names, process = [], CutJob.process
    monkeypatch.setattr(CutJob, "process", lambda job, task: names.append(task.image) or process(job, task))
    return names


def cut(*words):
    return main(["cut", "--workers", "1", *words])


def report(folder="out"):
    with Path(folder, "report.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def contents(folder="out"):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_folder_gives_each_photos_own_cutout_and_the_lowest_score_first():
    assert cut("in", "-o", "out", "--mask", "--overlay") == 0
    rows = report()
    assert rows[0]["image"] == "noise.png" and sorted(rows, key=lambda row: float(row["score"])) == rows
    for row in rows:
        result = pgmcore.infer(Path("in", row["image"]))
        np.testing.assert_array_equal(Image.open(Path("out", row["output"])), result.cutout())
        np.testing.assert_array_equal(Image.open(Path("out/masks", row["output"])), result.mask * 255)
    assert cut("in", "-o", "two", "--mask", "--overlay", "--workers", "2") == 0
    assert contents("two") == contents() and "overlays/deep/b.jpg" in contents()


@pytest.mark.parametrize(("pad", "margin"), [([], 0), (["--pad", "50"], 50), (["--pad", "25%"], None)])
def test_a_white_crop_is_the_same_for_one_photo_and_for_many(pad, margin):
    framing = ["--fill", "white", "--crop", *pad]
    assert (
        cut("in/a.png", "in/deep/b.jpg", "-o", "out", *framing)
        == cut("in/a.png", "-o", "a.jpg", *framing)
        == 0
    )
    assert contents()["a.jpg"] == Path("a.jpg").read_bytes() and len(report()) == 2
    assert cut("in/a.png", "-o", "a.png", *framing) == 0
    rgba = pgmcore.infer("in/a.png").cutout()
    rows, columns = np.nonzero(rgba[..., 3])
    rgba = rgba[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    margin = round(max(rgba.shape) / 4) if margin is None else margin
    rgba = np.pad(rgba, [(margin, margin), (margin, margin), (0, 0)])
    alpha = rgba[..., 3:] / 255
    np.testing.assert_allclose(Image.open("a.png"), alpha * rgba[..., :3] + (1 - alpha) * 255, atol=1)


@pytest.mark.parametrize("colour", ["#102030", "102030", "16,32,48"])
def test_a_colour_can_be_typed_in_several_ways(colour):
    assert cut("in/a.png", "-o", "a.png", "--fill", colour) == 0
    assert Image.open("a.png").getpixel((0, 0)) == (16, 32, 48)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["in", "-o", "out.png"], "name of a folder"),
        (["in", "-o", "out", "--format", "jpg"], "transparency"),
        (["in", "-o", "out", "--mask", "m.png"], "without a file name"),
        (["in", "-o", "out", "--fill", "1,2,300"], "fill must be"),
        (["in", "-o", "out", "--fill", "#ffffff80"], "fill must be"),
        (["in", "-o", "out", "--pad=-3"], "pad must be"),
        (["in", "-o", "out", "--prior", "missing.png"], "missing.png"),
        (["in", "-o", "out", "--box", "1,2,3"], "four numbers"),
        (["in", "gone", "-o", "out"], "gone does not exist"),
        (["in", "-o", "in", "--overwrite"], "also an input"),
        (["in/a.png", "--mask", "m.png", "--crop"], "need -o"),
    ],
)
def test_mistakes_are_refused_and_leave_nothing(capsys, words, message):
    before = contents(".")
    assert cut(*words) == 1
    assert message in capsys.readouterr().err and contents(".") == before and not Path("out").exists()


def test_a_repeat_does_only_what_is_new_and_loses_nothing(processed):
    cut("in", "-o", "out")
    before = contents()
    processed.clear()
    Path("in/a.png").rename("in/c.png")
    os.utime("in/noise.png", (1, 1))
    assert cut("in", "-o", "out") == 0
    assert (
        processed == ["c.png", "noise.png"] and contents()["a.png"] == before["a.png"] and len(report()) == 4
    )


def test_other_settings_are_refused_or_replace_all(capsys):
    cut("in", "-o", "out")
    before = contents()
    words = ["in/deep", "--fill", "red", "-o"]
    assert cut(*words, "out") == 1
    assert "different source and format and fill" in capsys.readouterr().err and contents() == before
    assert cut(*words, "out", "--overwrite") == cut(*words, "fresh") == 0
    assert contents() == contents("fresh") and not Path("out/deep").exists()


@pytest.mark.parametrize("name", ["a.png", "report.csv", "journal.jsonl"])
def test_someone_elses_file_is_replaced_only_on_request(capsys, name):
    Path("out").mkdir()
    Path("out", name).write_text("by hand")
    assert cut("in", "-o", "out") == 1
    assert name in capsys.readouterr().err and contents() == {name: b"by hand"}
    assert cut("in", "-o", "out", "--overwrite") == 0


def test_a_retouched_cutout_is_kept(capsys):
    cut("in", "-o", "out")
    Path("out/a.png").write_text("retouched")
    assert cut("in", "-o", "out") == 0
    os.utime("in/a.png", (1, 1))
    assert cut("in", "-o", "out") == 1
    assert "changed after" in capsys.readouterr().err and contents()["a.png"] == b"retouched"


def test_a_file_that_a_power_cut_left_empty_is_made_again():
    words = ["in", "-o", "out", "--value-range", "0", "200"]
    assert cut(*words) == 0
    before = contents()
    Path("out/a.png").write_bytes(b"")
    assert cut(*words) == 0 and contents() == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_name_that_is_not_utf8_keeps_its_bytes():
    shutil.copy("in/a.png", os.fsdecode(b"in/caf\xe9.png"))
    assert cut("in", "-o", "out") == cut("in", "-o", "out") == 0
    assert b"caf\xe9.png,ok" in contents()["report.csv"]


def test_a_killed_run_resumes(processed):
    command = [sys.executable, "-c", KILLED_RUN, "cut", "in", "-o", "out", "--workers", "1"]
    assert subprocess.run(command).returncode == 9
    assert cut("in", "-o", "out") == 0 and processed == ["deep/b.jpg", "noise.png"]
    cut("in", "-o", "fresh")
    assert contents() == contents("fresh")


def test_a_second_run_on_the_same_output_is_refused(capsys):
    with open_journal(Path("out/partial.sqlite")):
        assert cut("in", "-o", "out") == 1
    assert "another run" in capsys.readouterr().err


def test_outputs_inside_the_source_are_not_read_as_photos():
    Path("boxes.csv").write_text("name,x0,y0,x1,y1\na.png,40,10,120,90")
    assert main(["masks", "boxes.csv", "--images", "in", "-o", "in/masks", "--workers", "1"]) == 0
    for output in ("in/first", "in/first", "in/second"):
        assert cut("in", "-o", output) == 0
        assert len(report(output)) == 3
    assert cut("in/first", "-o", "out") == 0 and len(report()) == 3


def test_bad_items_fail_alone_and_nothing_is_left_out_without_a_word(caplog, monkeypatch):
    def scandir(path):
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied", path)
        return os_scandir(path)

    os_scandir = os.scandir
    monkeypatch.setattr(os, "scandir", scandir)
    Path("in/locked").mkdir()
    Path("in/loop.png").symlink_to("loop.png")
    Path("in/deep/up").symlink_to("..")
    for name in ("n" * 251 + ".png", ".hidden.png", "scan.psd", ".pgmcore-prompts.jsonl.lock"):
        shutil.copy("in/a.png", Path("in", name))
    assert cut("in", "-o", "out", "--format", "webp") == cut("in", "-o", "out", "--format", "webp") == 3
    failed = [row["image"][:8] for row in report() if row["status"] == "failed"]
    assert failed == ["locked", "loop.png", "nnnnnnnn"] and len(report()) == 6
    assert all(name in caplog.text for name in (".hidden.png", "scan.psd", "deep/up"))
    assert ".lock" not in caplog.text


def test_namesakes_get_files_of_their_own():
    for name in ("a.jpg", "A.png"):
        shutil.copy("in/deep/b.jpg", Path("in", name))
    assert cut("in", "-o", "out") == 0
    assert len({row["output"].lower() for row in report()}) == len(list(Path("in").rglob("*.*")))


def test_the_model_reaches_the_workers_and_is_part_of_a_runs_identity(dinov2_file, capsys):
    Path("boxes.csv").write_text("name,x0,y0,x1,y1\na.png,40,10,120,90\nnoise.png,9,9,70,50")
    masks = ["masks", "boxes.csv", "--images", "in", "-o", "masks", "--workers", "2"]
    cuts = ["cut", "in/a.png", "in/noise.png", "--box", "9,9,70,50", "-o", "out", "--mask", "--workers", "2"]
    assert main([*masks, "--model", "best"]) == main([*cuts, "--model", "best"]) == 0
    best, fast = (pgmcore.infer("in/noise.png", (9, 9, 70, 50), model=name).mask for name in ("best", "fast"))
    assert (best != fast).any()
    for name in ("masks/noise_2.png", "out/masks/noise.png"):
        np.testing.assert_array_equal(Image.open(name), best * 255)
    assert main(masks) == main(cuts) == 1
    assert all("model" in line for line in capsys.readouterr().err.splitlines()[-2:])


def test_workers_may_be_spawned_as_on_windows_and_macos():
    code = "import multiprocessing as m, pgmcore.cli as c; m.set_start_method('spawn'); exit(c.main())"
    subprocess.run([sys.executable, "-c", code, "cut", "in", "-o", "out", "--workers", "2"], check=True)
    cut("in", "-o", "here")
    assert contents() == contents("here")


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"pgmcore {pgmcore.__version__}\n"
