"""What ten times the input costs in CPU time and peak memory: python benchmarks/command_scaling.py"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import command_jobs as jobs

# A child starts with its parent's peak memory, so a small process does the measuring.
MEASURE = """
import asyncio, resource, subprocess, sys

async def open_a_photo(address):
    import aiohttp
    async with aiohttp.ClientSession() as session:
        socket = await session.ws_connect(f"{address}api/socket", max_msg_size=0)
        await socket.send_json({"op": "open", "photo": 0})
        while "reply" not in await socket.receive_json():
            pass

command = [sys.executable, "-m", "pgmcore", *sys.argv[1:]]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
    if sys.argv[1] == "annotate":
        asyncio.run(open_a_photo(run.stdout.readline().split()[-1]))
        run.terminate()
    run.stdout.read()
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(run.returncode)
"""
ROWS_A_PHOTO = 10


def tiny_photos(folder, count):
    images = folder / f"tiny-{count}"
    if not images.exists():
        images.mkdir()
        photo = jobs.photo(folder, (64, 48)).read_bytes()
        for index in range(count):
            (images / f"{index}.jpg").write_bytes(photo)
    return images


def rows(folder, count, kind):
    """All but the first photo's rows are filtered out, which leaves the reading and the reporting."""
    images, labels = tiny_photos(folder, count // ROWS_A_PHOTO), folder / f"{kind}-{count}"
    labels.mkdir()
    classes = [int(index > 0) for index in range(count // ROWS_A_PHOTO)]
    boxes = list(enumerate(classes)) * ROWS_A_PHOTO
    if kind == "COCO":
        items = [{"image_id": index, "category_id": label, "bbox": [8, 6, 48, 36]} for index, label in boxes]
        (labels := labels / "boxes.json").write_text(json.dumps(items))
    elif kind == "CSV":
        lines = "".join(f"{index},8,6,56,42,{label}\n" for index, label in boxes)
        (labels := labels / "boxes.csv").write_text(f"name,x0,y0,x1,y1,class\n{lines}")
    else:
        corners = "<bndbox><xmin>9</xmin><ymin>7</ymin><xmax>56</xmax><ymax>42</ymax></bndbox>"
        for index, label in enumerate(classes):
            if kind == "YOLO":
                (labels / f"{index}.txt").write_text(f"{label} .5 .5 .75 .75\n" * ROWS_A_PHOTO)
            else:
                objects = f"<object><name>{label}</name>{corners}</object>" * ROWS_A_PHOTO
                (labels / f"{index}.xml").write_text(f"<annotation>{objects}</annotation>")
    return ["masks", labels, "--images", images, "-o", "out.json", "--classes", "0"]


def annotate(folder, count):
    return ["annotate", tiny_photos(folder, count), "--no-browser"]


def cut(folder, megapixels):
    height = round(1000 * (megapixels / 1.5) ** 0.5)
    return jobs.cut(folder, (height * 3 // 2, height)).words


CASES = {
    "cut: megapixels": (10, cut),
    "masks: photos": (250, lambda *job: jobs.masks_of_a_folder(*job).words),
    "masks: boxes in one photo, to png": (200, lambda *job: jobs.masks_of_a_crowd(*job, "png").words),
    **{f"masks: {kind} rows": (10_000, rows, kind) for kind in ("COCO", "CSV", "YOLO", "VOC")},
    "annotate: photos": (5_000, annotate),
}


def cost(words):
    with tempfile.TemporaryDirectory() as place:
        done = subprocess.run(
            [sys.executable, "-c", MEASURE, *words], cwd=place, check=True, capture_output=True
        )
    return map(float, done.stdout.split())


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("words", nargs="*", default=[""], help="run only the cases whose names hold one")
args = parser.parse_args()
print("| Input | From | CPU time | Growth | Largest process | Growth |\n|---|---|---|---|---|---|")
with tempfile.TemporaryDirectory() as temporary:
    for name, (size, make, *options) in CASES.items():
        if any(word in name for word in args.words):
            (time, memory), (later, more) = (
                cost(make(Path(temporary), n, *options)) for n in (size, 10 * size)
            )
            times = f"{time:.1f} to {later:.1f} s | {later / time:.1f}"
            print(
                f"| {name} | {size:,} | {times} | {memory:.0f} to {more:.0f} MiB | {more / memory:.1f} |",
                flush=True,
            )
