"""Write the IoUs of photos stored as sensors store them: python benchmarks/deep_pixels.py FOLDER"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from tables import share, write_table

import pgmcore
from pgmcore.formats.labelled import labelled_cases
from pgmcore.inputs.pixels import to_rgb8


def with_outlier(image, box, value):
    image = image.copy()
    image[(box[1] + box[3]) // 2, (box[0] + box[2]) // 2] = value
    return image


def variants(photo, box):
    twelve = (photo * (4095 / 255)).round().astype(np.uint16)
    floats = photo / np.float32(255)
    grey = np.asarray(Image.fromarray(photo).convert("L"))
    thermal = (7000 + grey * (500 / 255)).round().astype(np.uint16)
    return {
        "8 bits": photo,
        "12 bits in 16": twelve,
        "The same, with one pixel at 65535": with_outlier(twelve, box, 65535),
        "Floats from 0 to 1": floats,
        "The same, with one pixel at 1.6": with_outlier(floats, box, 1.6),
        "Grey, 8 bits": grey,
        "Grey, from 7000 to 7500": thermal,
        "The same, with one pixel at 0": with_outlier(thermal, box, 0),
    }


folder, ious = Path(sys.argv[1]), defaultdict(list)
for case in labelled_cases(folder):
    for name, image in variants(to_rgb8(case.image), case.box).items():
        ious[name].append(case.error_and_iou(pgmcore.infer(image, case.box).mask)[1])
rows = [[name, share(np.mean(values))] for name, values in ious.items()]
write_table("images.md", "deep pixels", [f"`{folder.name}`, stored as", "IoU"], rows)
