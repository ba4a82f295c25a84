"""Ctrl-C and a full disk lose nothing, and the same command finishes the work."""

import os
import resource
import signal
from contextlib import contextmanager, suppress

import pytest
import torch
from anet_scenes import put, scene, table

from anet.cli import main
from anet.model.storage import read_tensors
from anet.serving import survey
from anet.training import loop as training


@pytest.fixture(autouse=True)
def ctrl_c_works():
    """A shell's background job starts with it ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@contextmanager
def at_call(owner, name, number, action):
    """Run `action` just before that call of a function, and yield a list that grows with each call."""
    original, calls = getattr(owner, name), []

    def counted(*args, **options):
        calls.append(1)
        if len(calls) == number:
            action()
        return original(*args, **options)

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(owner, name, counted)
            yield calls
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


def fill_disk(room):
    """From now on no file can grow past this size."""
    return lambda: resource.setrlimit(
        resource.RLIMIT_FSIZE, (room, resource.getrlimit(resource.RLIMIT_FSIZE)[1])
    )


def assert_says(capsys, cause):
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and "repeat the command" in line


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("action", "cause"),
    [(press_ctrl_c, "interrupted"), (fill_disk(20), "disk space"), (fill_disk(2000), "disk space")],
    ids=["ctrl-c", "no room for a map", "no room for the journal"],
)
def test_predict(predict, predicted, tmp_path, capsys, action, cause):
    for n in range(6):
        put(tmp_path / f"in/{n}.png", scene(n, shape=(8, 8))[0])
    predict(tmp_path / "in", tmp_path / "whole")
    with at_call(survey, "encode_mask", 3, action), suppress(KeyboardInterrupt):
        assert predict(tmp_path / "in", tmp_path / "cut") == 1
    assert_says(capsys, cause)
    predicted.clear()
    assert predict(tmp_path / "in", tmp_path / "cut") == 0
    assert len(predicted) <= 4
    assert contents(tmp_path / "cut") == contents(tmp_path / "whole")


def test_redoing_a_photo_keeps_its_map_until_the_new_one_is_there(predict, tmp_path):
    photo = put(tmp_path / "x.png", scene(0)[0])
    predict(photo, tmp_path / "out")
    os.utime(photo, (1, 1))
    with at_call(survey, "encode_mask", 1, press_ctrl_c), pytest.raises(KeyboardInterrupt):
        predict(photo, tmp_path / "out", "--overlays")
    assert (tmp_path / "out" / table(tmp_path / "out")[0]["map"]).exists()


class TestTrain:
    STEPS = 4 + 2

    @pytest.fixture
    def train(self, scenes, trained, backbone_folder):
        words = ["train", "--images", scenes[0] / "images", "--masks", scenes[0] / "masks", "-q"]
        words += ["--negatives", scenes[0] / "empty", "--epochs", 2, 2, "--validation", 0, "--device", "cpu"]
        words += ["--init", trained, "--backbone-folder", backbone_folder, "--cache", trained / "cache"]
        return lambda output: main([*map(str, words), "-o", str(output)])

    def assert_resumes(self, train, folder, steps_left):
        with at_call(training._Trainer, "_step", 0, None) as steps:
            assert train(folder / "cut") == 0
        assert len(steps) == steps_left and [path.name for path in (folder / "cut").iterdir()] == [
            "anet.safetensors"
        ]
        assert train(folder / "whole") == 0
        weights = (read_tensors(folder / name / "anet.safetensors")[0] for name in ("cut", "whole"))
        torch.testing.assert_close(*weights, rtol=0, atol=0)

    @pytest.mark.parametrize("step", [2, 4])
    def test_ctrl_c_saves_the_step_under_way(self, train, tmp_path, capsys, step):
        with at_call(training._Trainer, "_step", step, press_ctrl_c), pytest.raises(KeyboardInterrupt):
            train(tmp_path / "cut")
        assert_says(capsys, "interrupted")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        self.assert_resumes(train, tmp_path, self.STEPS - step)

    def test_a_second_ctrl_c_does_not_wait(self, train, tmp_path):
        with (
            at_call(training._Trainer, "_step", 5, lambda: (press_ctrl_c(), press_ctrl_c())),
            pytest.raises(KeyboardInterrupt),
        ):
            train(tmp_path / "cut")
        self.assert_resumes(train, tmp_path, 2)

    @pytest.mark.parametrize(
        ("place", "left"), [((training._Trainer, "_step", 5), 2), ((training, "save", 1), 0)]
    )
    def test_a_full_disk_leaves_the_last_saved_state(self, train, tmp_path, capsys, place, left):
        with at_call(*place, fill_disk(1000)):
            assert train(tmp_path / "cut") == 1
        assert_says(capsys, "disk space")
        self.assert_resumes(train, tmp_path, left)
