"""Write what ten times the input costs each command: python benchmarks/command_scaling.py [WORD ...]"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import command_jobs as jobs
from tables import write_growth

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

command = [sys.executable, "-m", *sys.argv[1:]]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
    if "--no-browser" in command:
        asyncio.run(open_a_photo(run.stdout.readline().split()[-1]))
        run.terminate()
    run.stdout.read()
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
sys.exit(run.returncode not in (0, 3))  # 3 tells of boxes that lost all their pixels to others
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


def many(folder, count, command):
    jobs.masks_of_a_folder(images := folder / f"photos-{count}", count)
    return [*command.split(), images / "ecssd", "-o", "out"]


def in_a_folder(folder, count, output_format, *options):
    return [*jobs.masks_of_a_folder(folder, count, output_format).words, *options]


def in_one_photo(folder, count, output_format, *options):
    return [*jobs.masks_of_a_crowd(folder, count, output_format).words, *options]


def from_a_data_set(folder, count, command):
    """One that has masks already."""
    words = [str(word) for word in in_a_folder(folder, count, "yolo-dataset")]
    subprocess.run(
        [sys.executable, "-m", "pgmcore", *words, "--overwrite"], cwd=folder, capture_output=True, check=True
    )
    return [command, folder / "out/data.yaml", "-o", "out.json"]


def case(unit, count, make, *arguments, program="pgmcore"):
    tiny = {"megapixels": 0.002, "rows": ROWS_A_PHOTO}.get(unit, 1)
    return unit, tiny, count, lambda folder, count: [program, *make(folder, count, *arguments)]


CASES = {
    "`cut`": case("megapixels", 10, cut),
    "`cut`, a folder": case("photos", 100, many, "cut"),
    "`cut --model best`, a folder": case("photos", 10, many, "cut --model best"),
    "`masks`, to COCO": case("photos", 100, in_a_folder, "coco"),
    "`masks --model best`": case("photos", 10, in_a_folder, "coco", "--model", "best"),
    "`masks`, to a YOLO data set": case("photos", 100, in_a_folder, "yolo-dataset"),
    "`masks`, from a YOLO data set": case("photos", 100, from_a_data_set, "masks"),
    "`masks`, one photo to PNGs": case("boxes", 100, in_one_photo, "png"),
    "`masks --exclusive`, one photo": case("boxes", 100, in_one_photo, "coco", "--exclusive"),
    **{
        f"`masks`, reading {kind}": case("rows", 10_000, rows, kind)
        for kind in ("COCO", "CSV", "YOLO", "VOC")
    },
    "`annotate`, opening": case("photos", 5_000, annotate),
    "`annotate`, exporting": case("photos", 100, from_a_data_set, "annotate"),
    "`anet predict`": case("photos", 5, many, "predict", program="anet"),
}


def measure(folder, label, count):
    """The CPU time of all processes, and the peak memory of the largest."""
    with tempfile.TemporaryDirectory() as place:
        command = [sys.executable, "-c", MEASURE, *CASES[label][-1](folder, count)]
        done = subprocess.run(command, cwd=place, check=True, capture_output=True)
    return map(float, done.stdout.split())


with tempfile.TemporaryDirectory() as temporary:
    write_growth("command growth", CASES, partial(measure, Path(temporary)), sys.argv[1:])
