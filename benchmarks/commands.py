"""Each command beside a process that only reads and writes its files: python benchmarks/commands.py"""

import argparse
import marshal
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import command_jobs as jobs
from PIL import Image

from pgmcore.files.pictures import SAVE_OPTIONS

SMALL, LARGE, HUGE, PANORAMA = (640, 480), (6000, 4000), (12240, 8160), (16000, 2500)
FORMATS = ("coco", "coco-polygons", "yolo", "png", "label-map")
CASES = {
    "cut, 0.3 MP": (jobs.cut, SMALL),
    "cut, 24 MP": (jobs.cut, LARGE),
    "cut, 100 MP": (jobs.cut, HUGE),
    "cut, 16,000 x 2,500": (jobs.cut, PANORAMA),
    "cut, 24 MP with an EXIF rotation": (jobs.cut, LARGE, "upright"),
    "cut, 24 MP grey": (jobs.cut, LARGE, "grey"),
    "cut, 24 MP 16-bit TIFF": (jobs.cut, LARGE, "16-bit"),
    "cut, 24 MP to WebP": (jobs.cut, LARGE, "colour", "-o out.webp"),
    "cut, 24 MP to TIFF": (jobs.cut, LARGE, "colour", "-o out.tif"),
    "cut, 24 MP to a mask": (jobs.cut, LARGE, "colour", "--mask out.png"),
    "cut, 24 MP to a JPEG overlay": (jobs.cut, LARGE, "colour", "--overlay out.jpg"),
    "masks, 0.3 MP to coco": (jobs.masks_of_one_object, SMALL),
    "masks, 24 MP to coco": (jobs.masks_of_one_object, LARGE),
    "masks, 100 MP to coco": (jobs.masks_of_one_object, HUGE),
    **{f"masks, 250 photos to {name}": (jobs.masks_of_a_folder, 250, name) for name in FORMATS},
    **{f"masks, 500 boxes in 12 MP to {name}": (jobs.masks_of_a_crowd, 500, name) for name in FORMATS},
    "eval, 250 photos": (jobs.evaluate,),
}

# Prints the seconds spent after the imports.
TIMED = """
import sys, time
sys.path.append({here!r})
import {module}
from {entry} import main
started = time.perf_counter()
status = main()
print(time.perf_counter() - started)
sys.exit(status not in (None, 0, 3))  # 3 tells of boxes that lost all their pixels to others
"""


def timed(module, entry, words, place):
    """Run a program in an empty folder, and return its seconds with and without start-up."""
    shutil.rmtree(place, ignore_errors=True)
    place.mkdir()
    code = TIMED.format(here=str(Path(__file__).resolve().parent), module=module, entry=entry)
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", code, *words], cwd=place, check=True, capture_output=True)
    return time.perf_counter() - started, float(done.stdout.split()[-1])


def write_plan(path, job, place):
    """Tell the floor what the command read, and what it left in `place`."""
    outputs, contents = [], bytearray()
    for file in (file for file in place.rglob("*") if file.is_file()):
        picture, start = None, len(contents)
        if file.suffix in Image.registered_extensions():
            with Image.open(file) as image:
                box = (image.mode == "L" and image.getbbox()) or (0, 0, *image.size)
                picture = image.mode, image.size, box, SAVE_OPTIONS[image.format]
                contents += image.crop(box).tobytes()
        else:
            contents += file.read_bytes()
        outputs.append((file.name, start, len(contents), picture))
    path.write_bytes(marshal.dumps((job.annotations, job.photos, outputs)) + contents)


def compare(job, folder, rounds):
    """Return the best times of the command and of the floor, run in turns after a warm-up."""
    module = "pgmcore.cli." + job.words[0].replace("eval", "evaluate")
    command = module, "pgmcore.cli", job.words, folder / "run"
    floor = "file_floor", "file_floor", [folder / "plan"], folder / "run"
    timed(*command)
    write_plan(folder / "plan", job, folder / "run")
    times = [(*timed(*command), *timed(*floor)) for _ in range(rounds)]
    return map(min, zip(*times, strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="run only the cases whose names hold one")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the inputs here, for the next run")
    args = parser.parse_args()
    Image.MAX_IMAGE_PIXELS = None
    print("| Command | Time | Floor | Ratio | Without start-up |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = (args.keep or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for name, (make, *options) in CASES.items():
            if any(word in name for word in args.words):
                ours, our_work, floor, floor_work = compare(make(folder, *options), folder, args.rounds)
                ratios = f"{ours / floor:.1f} | {our_work / floor_work:.1f}"
                print(f"| {name} | {ours:.2f} s | {floor:.2f} s | {ratios} |", flush=True)
