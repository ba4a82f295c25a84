"""Inputs for timing the commands. Each is made once, in the folder given."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image
from skimage import data

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# Of the astronaut, as fractions of the photo.
OBJECT = (0.03, 0.02, 0.72, 1.0)


class Job(NamedTuple):
    """A command, to be run in an empty folder, and the files that it reads."""

    words: list[str]
    annotations: list[str]
    photos: list[str]


def photo(folder, size, kind="colour"):
    """The astronaut, enlarged and given a sensor's noise, without which files would be unduly small."""
    path = folder / f"{kind}-{size[0]}x{size[1]}" / ("photo.tif" if kind == "16-bit" else "photo.jpg")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(data.astronaut()).convert("L" if kind in ("grey", "16-bit") else "RGB")
        pixels = np.asarray(image.resize(size, Image.Resampling.BICUBIC)).clip(4, 251)
        pixels = pixels - 4 + np.random.default_rng(0).integers(0, 9, pixels.shape, np.uint8)
        if kind == "16-bit":
            Image.fromarray(pixels * np.uint16(257)).save(path)
        elif kind == "upright":
            exif = Image.Exif()
            exif[ExifTags.Base.Orientation] = 6
            Image.fromarray(np.rot90(pixels)).save(path, quality=92, exif=exif)
        else:
            Image.fromarray(pixels).save(path, quality=92)
    return path


def cut(folder, size, kind="colour", outputs="-o out.png"):
    path = photo(folder, size, kind)
    box = ",".join(str(round(value)) for value in np.multiply(OBJECT, size * 2))
    return Job(["cut", str(path), "--box", box, *outputs.split()], [], [str(path)])


def masks(annotations, images, boxes, output_format):
    """`boxes` holds a photo's name, x, y, width and height each."""
    annotations.write_text(json.dumps([{"file_name": name, "bbox": box} for name, *box in boxes]))
    output = "out.json" if output_format.startswith("coco") else "out"
    words = ["masks", str(annotations), "--images", str(images), "-o", output, "--format", output_format]
    return Job(words, [str(annotations)], sorted({str(images / name) for name, *_ in boxes}))


def masks_of_one_object(folder, size, kind="colour", output_format="coco"):
    path = photo(folder, size, kind)
    x0, y0, x1, y1 = np.multiply(OBJECT, size * 2).round().tolist()
    return masks(folder / "one.json", path.parent, [(path.name, x0, y0, x1 - x0, y1 - y0)], output_format)


def masks_of_a_crowd(folder, count, output_format="coco", size=(4000, 3000)):
    """Boxes of 32 to 400 pixels a side, all in one photo."""
    path, rng = photo(folder, size), np.random.default_rng(0)
    sides = rng.integers(32, 400, (count, 2))
    boxes = np.hstack([rng.integers(0, size - sides), sides]).tolist()
    return masks(folder / "crowd.json", path.parent, [(path.name, *box) for box in boxes], output_format)


def masks_of_a_folder(folder, count, output_format="coco"):
    """The photos of ecssd250, repeated as needed, with one box each."""
    images = folder / "ecssd"
    images.mkdir(parents=True, exist_ok=True)
    rows = [row.split(",") for row in (DATA / "ecssd250/boxes.csv").read_text().split()[1:]]
    boxes = []
    for index in range(count):
        stem, *corners = rows[index % len(rows)]
        x0, y0, x1, y1 = map(int, corners)
        if not (images / f"{index}.jpg").exists():
            shutil.copy(DATA / f"ecssd250/images/{stem}.jpg", images / f"{index}.jpg")
        boxes.append((f"{index}.jpg", x0, y0, x1 - x0, y1 - y0))
    return masks(folder / "folder.json", images, boxes, output_format)


def evaluate(folder):
    root = DATA / "ecssd250"
    return Job(["eval", str(root)], [str(root / "boxes.csv")], list(map(str, root.glob("*/*"))))
