"""The same output from any number of workers, and after any of them, or the run itself, is killed."""

import json
import logging
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import pytest

from box_samples import photo_of
from pgmcore.cli import main
from pgmcore.files.folder import ImageFolder
from pgmcore.formats.coco_output import CocoWriter, RleEncoder
from pgmcore.formats.reading import read_annotations
from pgmcore.jobs.cluster import dask_workers
from pgmcore.jobs.journal import open_journal
from pgmcore.jobs.masks import cutting
from pgmcore.jobs.masks.run import make_masks

PHOTOS = 40

KILLED_RUN = """
import os, signal, sys
from pgmcore.jobs.journal import Journal
from pgmcore.cli import main

add, added = Journal.add, []
def add_then_die(journal, keys, outcomes):
    add(journal, keys, outcomes)
    added.extend(keys)
    if len(added) == 15:
        os.kill(os.getpid(), signal.SIGKILL)
Journal.add = add_then_die
main(sys.argv[1:])
"""

DYING_WORKER = """
import os, signal
from pgmcore.jobs.masks import cutting

cut_entry, started = cutting.cut_entry, []
def die_on_the_third(entry, settings):
    started.append(entry)
    if len(started) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return cut_entry(entry, settings)
cutting.cut_entry = die_on_the_third
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    (folder / "images").mkdir()
    rows = ["name,x0,y0,x1,y1"]
    for index in range(PHOTOS):
        box = (5 + index, 10, 55 + index, 60)
        photo_of([box], (110, 70)).save(folder / f"images/{index}.jpg")
        rows += [f"{index}.jpg,{','.join(map(str, box))}", f"{index}.jpg,0,0,110,70"]
    (folder / "boxes.csv").write_text("\n".join(rows))
    assert main([*words(folder, folder), "--workers", "1"]) == 0
    return folder


def words(job, folder):
    return ["masks", str(job / "boxes.csv"), "--images", str(job / "images"), "-o", str(folder / "out.json")]


def output(folder):
    return (folder / "out.json").read_bytes(), (folder / "out.report.csv").read_bytes()


def test_the_output_is_the_same_for_any_number_of_workers(job, tmp_path):
    assert main([*words(job, tmp_path), "--workers", "3"]) == 0
    assert output(tmp_path) == output(job)


def test_spare_cores_share_the_boxes_of_one_photo(job, tmp_path):
    (tmp_path / "one.csv").write_text("name,x0,y0,x1,y1\n" + "".join(f"0,{x},5,70,65\n" for x in range(20)))
    for workers in "13":
        options = ["--images", str(job / "images"), "-o", str(tmp_path / workers / "out.json")]
        assert main(["masks", str(tmp_path / "one.csv"), *options, "--workers", workers]) == 0
    assert output(tmp_path / "1") == output(tmp_path / "3")


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize("photos_changed", [False, True])
def test_a_killed_run_resumes_with_nothing_lost_or_doubled(
    job, tmp_path, monkeypatch, caplog, photos_changed
):
    # The pipes close only when the orphaned workers have ended too.
    command = [sys.executable, "-c", KILLED_RUN, *words(job, tmp_path), "--workers", "2"]
    assert subprocess.run(command, capture_output=True, timeout=300).returncode == -signal.SIGKILL
    assert not (tmp_path / "out.json").exists()
    for photo in (job / "images").iterdir() if photos_changed else ():
        photo.touch()
    redone, cut_entry = [], cutting.cut_entry
    monkeypatch.setattr(cutting, "cut_entry", lambda *work: redone.append(work) or cut_entry(*work))
    with caplog.at_level(logging.INFO):
        assert main([*words(job, tmp_path), "--workers", "1"]) == 0
    assert len(redone) == (PHOTOS if photos_changed else PHOTOS - 15)
    assert ("resuming: 30 of 80" in caplog.text) != photos_changed
    assert output(tmp_path) == output(job)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.json", "out.report.csv"]


@pytest.fixture
def journal(job, tmp_path, monkeypatch):
    """Of a run that stopped with every photo cut."""
    with monkeypatch.context() as patch:
        patch.setattr(CocoWriter, "write", lambda *_: (tmp_path / "missing").read_text())
        assert main([*words(job, tmp_path), "--workers", "1"]) == 1
    return tmp_path / "out.partial.sqlite"


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ("DROP TABLE claims; ALTER TABLE done DROP checksum; PRAGMA user_version = 1", 80),
        ("UPDATE done SET outcome = replace(outcome, '110', '111') WHERE rowid = 3", 78),
        ("UPDATE done SET outcome = CAST(x'ff' AS TEXT) WHERE rowid = 3", 78),
    ],
    ids=["version 1", "a changed digit", "no text"],
)
def test_a_journal_is_used_as_far_as_it_is_sound(job, tmp_path, caplog, journal, change, kept):
    with closing(sqlite3.connect(journal)) as database:
        database.executescript(change)
    assert main([*words(job, tmp_path), "--workers", "1"]) == 0
    assert f"resuming: {kept} of 80" in caplog.text and output(tmp_path) == output(job)


def test_a_journal_past_use_is_named(job, tmp_path, capsys, journal):
    journal.write_bytes(journal.read_bytes().replace(b"CREATE TABLE", b"CREATE TA\xffLE"))
    assert main(words(job, tmp_path)) == 1
    assert "out.partial.sqlite: malformed database schema" in capsys.readouterr().err


def test_a_second_run_on_the_same_output_is_refused(job, tmp_path, capsys):
    with open_journal(tmp_path / "out.partial.sqlite"):
        assert main(words(job, tmp_path)) == 1
    assert "another run" in capsys.readouterr().err


class CrashingEncoder(RleEncoder):
    def add(self, index, box, *window):
        if box.id == 11:
            os._exit(1)
        return super().add(index, box, *window)


def test_a_photo_that_kills_its_worker_fails_alone(job, tmp_path):
    folder, writer = ImageFolder(job / "images"), CocoWriter(tmp_path / "out.json")
    writer.encoder = CrashingEncoder
    statuses = make_masks(read_annotations(job / "boxes.csv", folder), writer, workers=2)
    assert statuses == {"ok": 2 * PHOTOS - 2, "failed": 2}
    failed = json.loads((tmp_path / "out.json").read_text())["without_mask"]
    assert {(item["file_name"], item["message"]) for item in failed} == {
        ("5.jpg", "the worker process died on this photo")
    }


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_dask_gives_the_same_output_when_one_of_two_workers_is_killed(job, tmp_path):
    distributed = pytest.importorskip("distributed")
    contact = tmp_path / "scheduler.json"
    (tmp_path / "dying.py").write_text(DYING_WORKER)
    with ExitStack() as processes:

        def start(*arguments):
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", "dask", *arguments, *local, "--scheduler-file", contact]
            process = processes.enter_context(subprocess.Popen(command, cwd=tmp_path))
            processes.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        worker = ["worker", "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
        survivor, victim = start(*worker), start(*worker, "--preload", tmp_path / "dying.py")
        while not contact.exists():
            assert scheduler.poll() is None
            time.sleep(0.2)
        with distributed.Client(scheduler_file=contact, timeout=300) as client:
            client.wait_for_workers(2, timeout=300)
            address = client.scheduler.address
        assert main([*words(job, tmp_path), "--scheduler", address]) == 0
        assert (victim.wait(300), survivor.poll()) == (-signal.SIGKILL, None)
    assert output(tmp_path) == output(job)


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        yield cluster


def test_a_dask_worker_that_joins_later_is_kept_busy(job, cluster):
    with dask_workers(cluster.scheduler_address, job) as workers:
        alone = workers.capacity()
        cluster.scale(3)
        cluster.wait_for_workers(3, timeout=300)
        time.sleep(1)
        assert workers.capacity() == 3 * alone


def test_a_lost_scheduler_is_one_line_and_the_run_resumes(
    job, tmp_path, cluster, monkeypatch, capsys, caplog
):
    with monkeypatch.context() as patch:
        patch.setattr("pgmcore.jobs.progress.Progress.advance", lambda *_: cluster.close())
        assert main([*words(job, tmp_path), "--scheduler", cluster.scheduler_address]) == 1
    assert "error: lost the scheduler" in capsys.readouterr().err
    assert main([*words(job, tmp_path), "--workers", "1"]) == 0
    assert "resuming" in caplog.text and output(tmp_path) == output(job)
