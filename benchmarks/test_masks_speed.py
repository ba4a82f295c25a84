"""`pgmcore masks` from files to files, start-up included: time beside a cv2.grabCut loop, and memory."""

import csv
import os
import shutil
import subprocess
import sys
from itertools import cycle, islice
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs the data sets in ../shared/data")

# A child starts with its parent's peak memory, so a small process does the measuring.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_job(folder, sets, count=None):
    """Write `count` boxes, each on a photo of its own, by going round the sets."""
    samples = []
    for name in sets:
        photos = {path.stem: path for path in (DATA / name / "images").iterdir()}
        with (DATA / name / "boxes.csv").open() as file:
            samples += [(photos[stem], box) for stem, *box in list(csv.reader(file))[1:]]
    (folder / "images").mkdir(parents=True)
    rows = ["name,x0,y0,x1,y1"]
    for index, (photo, box) in enumerate(islice(cycle(samples), count or len(samples))):
        path = folder / f"images/{index}{photo.suffix}"
        if index < len(samples):
            shutil.copy(photo, path)
        else:
            os.link(path.with_stem(str(index % len(samples))), path)
        rows.append(",".join([path.name, *box]))
    (folder / "boxes.csv").write_text("\n".join(rows))


def masks_command(folder, output="out.json", *options):
    paths = [folder / "boxes.csv", "--images", folder / "images", "-o", folder / output]
    return [sys.executable, "-m", "pgmcore", "masks", *paths, *options]


def run(command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


@pytest.mark.benchmark(group="masks: grabcut50 and coco100, 150 boxes")
@pytest.mark.parametrize("program", ["pgmcore", "cv2.grabCut"])
def test_beside_opencv(benchmark, tmp_path, program):
    write_job(tmp_path, ["grabcut50", "coco100"])
    if program == "pgmcore":
        benchmark.pedantic(run, [masks_command(tmp_path)], rounds=5)
    else:
        paths = [tmp_path / name for name in ("boxes.csv", "images", "out.json")]
        benchmark.pedantic(run, [[sys.executable, Path(__file__).with_name("grabcut_loop.py"), *paths]])


@pytest.mark.benchmark(group="masks: coco100 ten times, 1,000 boxes")
@pytest.mark.parametrize("output_format", ["coco", "coco-polygons", "yolo", "png", "label-map"])
def test_output_formats(benchmark, tmp_path, output_format):
    write_job(tmp_path, ["coco100"], 1000)
    output = "out.json" if output_format.startswith("coco") else "out"
    benchmark.pedantic(run, [masks_command(tmp_path, output, "--format", output_format)])


@pytest.mark.skipif(sys.platform != "linux", reason="reads ru_maxrss in Linux's units")
def test_memory_stays_flat(tmp_path):
    peaks = []
    for count in (1000, 10_000):
        write_job(tmp_path / str(count), ["coco100"], count)
        peaks.append(
            int(run([sys.executable, "-c", PEAK_MEMORY, *masks_command(tmp_path / str(count))])) / 1024
        )
        print(f"\n{count:,} boxes: the largest process peaks at {peaks[-1]:.1f} MiB")
    assert peaks[1] < 1.2 * peaks[0]
