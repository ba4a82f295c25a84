"""Writes release_0_2.zip: a checkpoint, and an `anet predict` that was stopped, as release 0.2.0 made them.

Run it with that release on PYTHONPATH.
"""

import importlib
import shutil
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest import mock

from anet_scenes import put, scene, tiny_model

import anet
import pgmcore
from anet.cli import main

WORDS = ["predict", "in", "--model", "made/model", "--stream", "anet_scenes:TinyStream", "--overlays", "-q"]


def write_photos(folder):
    for n in range(4):
        put(folder / f"{n}.png", scene(n)[0])


if __name__ == "__main__":
    assert pgmcore.__version__ == "0.2.0"
    archive = Path(__file__).resolve().with_name("release_0_2")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_photos(Path("in"))
        anet.save(tiny_model(), "made/model")
        # The third map is written, but not its line in the journal.
        records = importlib.import_module("anet.records")
        steps = [mock.DEFAULT, mock.DEFAULT, KeyboardInterrupt]
        with (
            mock.patch("anet.survey.Record", wraps=records.Record, side_effect=steps),
            suppress(KeyboardInterrupt),
        ):
            main([*WORDS, "-o", "made/out"])
        shutil.make_archive(str(archive), "zip", "made")
