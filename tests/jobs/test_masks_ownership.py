"""`pgmcore masks` replaces only its own files, merges a retry in, and leaves nothing stale."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from write_release_files import FORMATS, command, write_inputs

from box_samples import photo_of, write_annotations
from pgmcore.cli import main
from pgmcore.jobs.masks import cutting, output

every_format = pytest.mark.parametrize("kind", FORMATS)
OWN_WORK = {"coco": "m.json", "png": "m/a_50.png", "yolo": "m/a.txt", "label-map": "m/a.png"}


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs(tmp_path)
    Path("few.csv").write_text("name,x0,y0,x1,y1\nb.png,40,10,120,90")


@pytest.fixture(params=["this release", "0.2.0"])
def finished(request, kind):
    """An output in which the boxes 60 and 61 failed."""
    if request.param == "0.2.0":
        return released(f"finished-{kind}")
    assert main(command(kind, "out")) == 3
    return "out"


def released(name):
    shutil.unpack_archive(Path(__file__).with_name("release_0_2.zip"), "released")
    return f"released/{name}"


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def report(folder):
    (path,) = Path(folder).rglob("*report.csv")
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_table(name, rows):
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return name


def mended_rows(folder):
    """Supply the missing photo, and move the box that lay outside its photo."""
    photo_of([(10, 20, 70, 80)]).save("images/late.png")
    rows = [row for row in report(folder) if row["status"] == "failed"]
    moved = {"x0": 90, "y0": 0, "x1": 130, "y1": 40}
    return [row if row["name"] == "late.png" else row | moved for row in rows]


def assert_refused(words, folder, capsys, message):
    before = contents(folder)
    assert main(words) == 1
    assert message in capsys.readouterr().err and contents(folder) == before


@every_format
def test_someone_elses_file_is_replaced_only_on_request(kind, capsys):
    Path("out/m").mkdir(parents=True) if kind != "coco" else Path("out").mkdir()
    Path("out", OWN_WORK[kind]).write_text("by hand")
    Path("out/notes.txt").write_text("kept")
    assert_refused(command(kind, "out"), "out", capsys, "--overwrite")
    assert main([*command(kind, "out"), "--overwrite"]) == main(command(kind, "fresh")) == 3
    assert contents("out") == contents("fresh") | {"notes.txt": b"kept"}


@every_format
def test_a_repeat_gives_what_a_first_run_gives(kind, finished):
    photo_of([(10, 20, 70, 80)]).save("images/late.png")
    assert main(command(kind, finished)) == main(command(kind, "fresh")) == 3
    assert contents(finished) == contents("fresh")


@every_format
def test_a_file_that_was_changed_is_no_longer_the_commands_own(kind, finished, capsys):
    path = Path(finished, OWN_WORK[kind])
    if path.suffix == ".png":
        Image.fromarray(np.eye(120, 160, dtype=np.uint8)).save(path)
    else:
        path.write_text(path.read_text().replace('"id":50', '"id":5').replace("17 ", "18 "))
    assert_refused(command(kind, finished), finished, capsys, path.name)


@every_format
def test_other_boxes_are_refused_or_replace_all_of_the_earlier_run(kind, finished, capsys):
    words = command(kind, finished, "few.csv")
    assert_refused(words, finished, capsys, "masks of other boxes")
    assert main([*words, "--overwrite"]) == main(command(kind, "fresh", "few.csv")) == 0
    assert contents(finished) == contents("fresh")


@pytest.mark.parametrize("kind", ["png", "yolo"])
def test_another_format_or_a_filter_is_no_repeat(kind, finished, capsys):
    assert_refused(command("label-map", finished), finished, capsys, f"format {kind}, not label-map")
    assert_refused([*command(kind, finished), "--classes", "cat"], finished, capsys, "other boxes")
    assert main([*command("label-map", finished), "--overwrite"]) == main(command("label-map", "fresh"))
    assert contents(finished) == contents("fresh")


@every_format
def test_a_retry_gives_what_a_run_without_the_failures_gives(kind, finished):
    before = contents(finished)
    retry = command(kind, finished, write_table("failed.csv", mended_rows(finished)))
    assert main(retry) == main(retry) == 0
    Path("boxes.json").write_text(
        Path("boxes.json").read_text().replace("[900, 20, 60, 60", "[90, 0, 40, 40")
    )
    assert main(command(kind, "fresh")) == 0
    columns = ("name", "number", "id", "class", "x0", "status", "area")
    assert [[row[key] for key in columns] for row in report(finished)] == [
        [row[key] for key in columns] for row in report("fresh")
    ]
    merged, fresh = contents(finished), contents("fresh")
    assert merged.keys() == fresh.keys()
    # 0.2.0's own masks of the other photos stay as they are.
    for name in fresh if finished == "out" else [OWN_WORK["png"]] * (kind == "png"):
        assert merged[name] == fresh[name]
    if kind == "coco":
        merged, fresh = (json.loads(each["m.json"]) for each in (merged, fresh))
        kept = [each for each in json.loads(before["m.json"])["annotations"] if each["image_id"] != 7]
        by_id = {each["id"]: each for each in kept}
        fresh["annotations"] = [each | by_id.get(each["id"], {}) for each in fresh["annotations"]]
        assert merged == fresh


@every_format
def test_a_retry_needs_no_other_photo_and_leaves_other_failures(kind, finished):
    before = contents(finished)
    rows = [row for row in mended_rows(finished) if row["name"] == "late.png"]
    Path("images/b.png").unlink()
    assert main(command(kind, finished, write_table("failed.csv", rows))) == 3
    assert [row["status"] for row in report(finished)] == ["ok", "ok", "failed", "ok", "ok"]
    assert all(contents(finished)[name] == before[name] for name in before if name.startswith("m/b"))
    if kind == "coco":
        assert len(json.loads(contents(finished)["m.json"])["annotations"]) == 4


def test_a_retry_keeps_a_result_list_and_its_image_ids():
    boxes = [(7, "a.png"), (99, "late.png")]
    results = [
        {"image_id": n, "file_name": name, "category_id": 3, "bbox": [10, 20, 60, 60]} for n, name in boxes
    ]
    Path("boxes.json").write_text(json.dumps(results))
    assert main(command("coco", "out")) == 3
    photo_of([(10, 20, 70, 80)]).save("images/late.png")
    Path("typed.csv").write_text("name,x0,y0,x1,y1\nlate.png,10,20,70,80")
    assert main(command("coco", "out", "typed.csv")) == main(command("coco", "fresh")) == 0
    assert contents("out") == contents("fresh")


def test_a_retry_may_mend_a_photos_name():
    main(command("png", "out"))
    rows = [row | {"name": "b.png"} for row in report("out") if row["name"] == "late.png"]
    assert main(command("png", "out", write_table("failed.csv", rows))) == 3
    assert "late.png" not in [row["name"] for row in report("out")] and Path("out/m/b_60.png").exists()


@every_format
@pytest.mark.parametrize("stage", ["cutting", "writing"])
def test_the_same_command_finishes_a_run_that_0_2_left(kind, stage):
    stopped = released(f"{stage}-{kind}")
    assert any(name.endswith("partial.sqlite") for name in contents(stopped))
    assert main(command(kind, stopped)) == main(command(kind, "fresh")) == 3
    assert contents(stopped) == contents("fresh")


@pytest.mark.parametrize("kind", ["yolo", "label-map"])
def test_a_resume_file_of_0_2_makes_no_other_file_ours(kind, capsys):
    path = Path(released(f"cutting-{kind}"), OWN_WORK[kind])
    path.write_text("17 0.100000 0.100000 0.500000 0.100000 0.500000 0.500000\n")
    assert main(command(kind, path.parents[1])) == 1
    assert path.name in capsys.readouterr().err and path.read_text().startswith("17 0.1")


def test_files_of_a_run_that_stopped_while_writing_go_when_another_follows(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(output, "write_rows", lambda *_: Path("missing").read_text())
        assert main(command("png", "out")) == 1
    assert main(command("png", "out", "few.csv")) == 0
    assert sorted(contents("out")) == ["m/.files.csv", "m/.index.json", "m/b_1.png", "m/report.csv"]


def test_a_file_that_arrives_during_the_work_is_kept(monkeypatch):
    cut_entry = cutting.cut_entry
    monkeypatch.setattr(cutting, "cut_entry", lambda *work: Path("out/m/a.txt").touch() or cut_entry(*work))
    assert main(command("yolo", "out")) == 1
    assert Path("out/m/a.txt").read_text() == ""


def test_a_report_cannot_have_files_outside_its_folder_removed():
    main(command("png", "out"))
    Path("out/m/link").symlink_to(Path("images").resolve())
    rows = report("out")
    for row, name in zip(
        rows, ["../../boxes.json", str(Path("boxes.json").resolve()), "link/c.png"], strict=False
    ):
        row |= {"output": name, "checksum": ""}
    write_table("out/m/report.csv", rows)
    assert main([*command("png", "out", "few.csv"), "--overwrite"]) == 0
    assert Path("boxes.json").exists() and Path("images/c.png").exists()


@every_format
def test_a_link_to_itself_and_the_longest_name_fail_alone(kind):
    longest = "n" * 251 + ".png"
    shutil.copy("images/b.png", f"images/{longest}")
    Path("images/loop.png").symlink_to("loop.png")
    rows = [f"{name},40,10,120,90" for name in ("loop.png", longest, "m" * 300 + ".png", "b.png")]
    Path("odd.csv").write_text("\n".join(["name,x0,y0,x1,y1", *rows]))
    assert main(command(kind, "out", "odd.csv")) == main(command(kind, "out", "odd.csv")) == 3
    statuses = ["failed", "failed" if kind == "png" else "ok", "failed", "ok"]
    assert [row["status"] for row in report("out")] == statuses


def test_an_output_inside_the_labels_is_not_read_as_labels(caplog):
    labels = write_annotations(Path(), "yolo")
    (labels / "notes.md").touch()
    assert main(command("yolo", "yolo", "yolo")) == main(command("yolo", "yolo", "yolo")) == 0
    assert len(report("yolo")) == 3 and "notes.md" in caplog.text
