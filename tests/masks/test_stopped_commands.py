"""Ctrl-C and a full disk: a clear end, no partial file, and the same output once the command is repeated."""

import itertools
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from box_samples import photo_of
from pgmcore.annotate.workfile import WorkFile
from pgmcore.cli import main

resource = pytest.importorskip("resource")

PHOTOS = 12

# Says so on standard output, and never ends, at the sixth photo or before the first output is renamed.
STALLED_RUN = """
import multiprocessing, os, sys, time
from pgmcore.jobs.masks import cutting
from pgmcore.cli import main

def stall(*_):
    print(flush=True)
    while True:
        time.sleep(0.01)

cut_entry = cutting.cut_entry
if sys.argv.pop(1) == "cutting":
    multiprocessing.set_start_method("fork")
    cutting.cut_entry = lambda entry, *rest: (stall if entry.name == "5.jpg" else cut_entry)(entry, *rest)
else:
    os.fsync = stall
sys.exit(main())
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    for index in range(PHOTOS):
        photo_of([(5 + index, 10, 55 + index, 60)], (110, 70)).save(folder / f"{index}.jpg")
    for name, count in (("all", PHOTOS), ("two", 2)):
        rows = [f"{index},{5 + index},10,{55 + index},60" for index in range(count)]
        (folder / f"{name}.csv").write_text("\n".join(["name,x0,y0,x1,y1", *rows]))
    return folder


def masks(job, output, *options, boxes="all"):
    return list(map(str, ["masks", job / f"{boxes}.csv", "--images", job, "-o", output, *options]))


def files(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def press_ctrl_c(stage, words, send=os.killpg):
    command = [sys.executable, "-c", STALLED_RUN, stage, *words]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
    ) as run:
        try:
            run.stdout.readline()
            send(run.pid, signal.SIGINT)
            # The pipes close only when the workers have ended too.
            assert run.communicate(timeout=300) == (b"", b"")
        finally:
            run.kill()
    # A shell leaves its loop over a folder only if the command ended by the signal.
    assert run.returncode == -signal.SIGINT


@pytest.mark.parametrize(
    ("stage", "workers", "send"),
    [
        ("cutting", 1, os.killpg),
        ("cutting", 2, os.killpg),
        ("cutting", 2, os.kill),
        ("writing", 1, os.killpg),
    ],
)
def test_ctrl_c_stops_masks_in_mid_photo_and_the_run_resumes(job, tmp_path, caplog, stage, workers, send):
    words = masks(job, tmp_path / "stopped/out.json", "--workers", workers)
    press_ctrl_c(stage, words, send)
    assert list(files(tmp_path)) == ["out.partial.sqlite"]
    assert main(words) == main(masks(job, tmp_path / "whole/out.json", "--workers", 1)) == 0
    assert workers > 1 or "resuming" in caplog.text
    assert files(tmp_path / "stopped") == files(tmp_path / "whole")


def test_ctrl_c_while_cut_writes_keeps_the_old_file(job, tmp_path):
    (tmp_path / "out.png").write_bytes(b"old")
    press_ctrl_c("writing", ["cut", job / "0.jpg", "-o", tmp_path / "out.png"])
    assert files(tmp_path) == {"out.png": b"old"}


@contextmanager
def room_for(size):
    """As on a full disk, a write across the limit is cut short, and the next fails."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("option", "name"),
    [("-o", "a.png"), ("-o", "a.webp"), ("-o", "a.tif"), ("--mask", "a.png"), ("--overlay", "a.jpg")],
)
def test_cut_notices_when_even_the_last_byte_does_not_fit(job, tmp_path, capsys, option, name):
    words = ["cut", str(job / "0.jpg"), option, str(tmp_path / name)]
    assert main(words) == 0
    before = files(tmp_path)
    with room_for(len(before[name]) - 1):
        assert main(words) == 1
    assert capsys.readouterr().err.endswith(f"File too large: '{tmp_path / name}'\n")
    assert files(tmp_path) == before


@pytest.mark.parametrize("room", [0, 5_000, 40_000])
def test_a_journal_that_fills_the_disk_is_kept_and_resumed(job, tmp_path, capsys, caplog, room):
    words = masks(job, tmp_path / "stopped/out.json", "--workers", 1)
    with room_for(room):
        assert main(words) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "out.partial.sqlite" in line and "make room" in line and "delete" not in line
    assert main(words) == main(masks(job, tmp_path / "whole/out.json", "--workers", 1)) == 0
    assert ("resuming" in caplog.text) == (room == 40_000)
    assert files(tmp_path / "stopped") == files(tmp_path / "whole")


@pytest.mark.parametrize("output_format", ["coco", "yolo", "png", "label-map"])
def test_a_disk_that_fills_at_any_output_loses_no_work(
    job, tmp_path, capsys, caplog, monkeypatch, output_format
):
    def words(folder):
        output = tmp_path / folder / ("out.json" if output_format == "coco" else "out")
        return masks(job, output, "--format", output_format, "--review", "--workers", 1, boxes="two")

    def open_and_fill_up(path, *arguments, **options):
        if path.suffix == ".tmp" and next(drafts) == failing:
            resource.setrlimit(resource.RLIMIT_FSIZE, (3, resource.RLIM_INFINITY))
        return open_path(path, *arguments, **options)

    assert main(words("whole")) == 0
    whole, open_path = files(tmp_path / "whole"), Path.open
    monkeypatch.setattr(Path, "open", open_and_fill_up)
    for failing in range(len(whole)):
        drafts, folder = itertools.count(), tmp_path / str(failing)
        with room_for(resource.RLIM_INFINITY):
            assert main(words(folder)) == 1
        assert f"File too large: '{folder}" in capsys.readouterr().err
        written = {name: content for name, content in files(folder).items() if "partial.sqlite" not in name}
        assert len(written) == failing and written.items() <= whole.items()
        caplog.clear()
        assert main(words(folder)) == 0
        assert "resuming: 2 of 2" in caplog.text and files(folder) == whole


@pytest.mark.parametrize("room", [10, 70])
def test_edits_that_do_not_fit_are_an_error_and_leave_no_trace(tmp_path, room):
    file = WorkFile(tmp_path / "prompts.jsonl")
    with room_for(room), pytest.raises(OSError, match=r"prompts\.jsonl"):
        file.append([{"fits": 1}, {"does not": "x" * 100}])
    file.append([{"kept": 1}])
    assert list(file.read().values()) == [b'{"kept":1}']
