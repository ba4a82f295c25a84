"""Photos of discs, and the same boxes in every annotation format."""

import json

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 160, 120
# Photo, class, box. Each box has four pixels of margin round a disc.
BOXES = [
    ("a.png", "cat", (10, 20, 70, 80)),
    ("a.png", "dog", (90, 50, 150, 110)),
    ("b.png", "dog", (40, 10, 120, 90)),
]
CLASSES = ["cat", "dog"]


def disc(box, size=(WIDTH, HEIGHT)):
    x0, y0, x1, y1 = box
    y, x = np.ogrid[: size[1], : size[0]]
    return np.hypot(x + 0.5 - (x0 + x1) / 2, y + 0.5 - (y0 + y1) / 2) < (x1 - x0) / 2 - 4


def photo_of(boxes, size=(WIDTH, HEIGHT)):
    pixels = np.random.default_rng(0).normal((50, 110, 70), 6, (size[1], size[0], 3))
    for box in boxes:
        pixels[disc(box, size)] += (170, -40, -10)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def save_on_its_side(image, path):
    """Save as a phone held upright does: the stored pixels are turned, and EXIF turns them back."""
    exif = Image.Exif()
    exif[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif, quality=95)


def overlap(a, b):
    return np.logical_and(a, b).sum() / np.logical_or(a, b).sum()


def write_photos(folder):
    folder.mkdir(parents=True)
    for photo in ("a.png", "b.png"):
        photo_of([box for name, _, box in BOXES if name == photo]).save(folder / photo)
    return folder


def coco_dataset():
    image_ids = {"a.png": 7, "b.png": 3}
    return {
        "info": {"description": "discs"},
        "images": [
            {"id": image_id, "file_name": name, "width": WIDTH, "height": HEIGHT, "license": 2}
            for name, image_id in image_ids.items()
        ],
        "annotations": [
            {"id": 50 + index, "image_id": image_ids[name], "category_id": 17 + CLASSES.index(kind)}
            | {"bbox": [x0, y0, x1 - x0, y1 - y0], "iscrowd": 0, "attributes": {"occluded": False}}
            for index, (name, kind, (x0, y0, x1, y1)) in enumerate(BOXES)
        ],
        "categories": [{"id": 17 + index, "name": name} for index, name in enumerate(CLASSES)],
    }


def csv_text():
    rows = [",".join([name, *map(str, box), kind]) for name, kind, box in BOXES]
    return "\n".join(["name,x0,y0,x1,y1,class", *rows, ""])


def voc_text(photo):
    objects = "".join(
        f"<object><name>{kind}</name><bndbox><xmin>{x0 + 1}</xmin><ymin>{y0 + 1}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>\n"
        for name, kind, (x0, y0, x1, y1) in BOXES
        if name == photo
    )
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return f"<annotation>\n<filename>{photo}</filename>\n{size}\n{objects}</annotation>\n"


def yolo_text(photo):
    return "".join(
        f"{CLASSES.index(kind)} {(x0 + x1) / 2 / WIDTH:.6f} {(y0 + y1) / 2 / HEIGHT:.6f} "
        f"{(x1 - x0) / WIDTH:.6f} {(y1 - y0) / HEIGHT:.6f}\n"
        for name, kind, (x0, y0, x1, y1) in BOXES
        if name == photo
    )


def write_annotations(folder, kind):
    """Write BOXES as "coco", "csv", "voc" or "yolo", and return the path to give to the reader."""
    labels = folder / kind
    labels.mkdir()
    files = {
        "coco": {"boxes.json": json.dumps(coco_dataset())},
        "csv": {"boxes.csv": csv_text()},
        "voc": {"a.xml": voc_text("a.png"), "b.xml": voc_text("b.png")},
        "yolo": {"a.txt": yolo_text("a.png"), "b.txt": yolo_text("b.png"), "classes.txt": "cat\ndog\n"},
    }[kind]
    for name, text in files.items():
        (labels / name).write_text(text)
    return labels if len(files) > 1 else labels / next(iter(files))
