"""IoU and CPU time on photos stored as sensors store them: python benchmarks/deep_pixels.py FOLDER"""

import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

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
        "12 bits": twelve,
        "12 bits, one pixel at 4096": with_outlier(twelve, box, 4096),
        "12 bits, one pixel at 65535": with_outlier(twelve, box, 65535),
        "floats": floats,
        "floats, one pixel at 1.6": with_outlier(floats, box, 1.6),
        "10 bits": (photo * (1023 / 255)).round().astype(np.uint16),
        "grey, 8 bits": grey,
        "grey in 7000..7500": thermal,
        "grey in 7000..7500, one pixel at 0": with_outlier(thermal, box, 0),
        "grey in -1000..530": grey.astype(np.int16) * 6 - 1000,
    }


if __name__ == "__main__":
    ious, seconds = defaultdict(list), defaultdict(list)
    for case in labelled_cases(Path(sys.argv[1])):
        for name, image in variants(to_rgb8(case.image), case.box).items():
            start = time.process_time()
            mask = pgmcore.infer(image, case.box, threads=1).mask
            seconds[name].append(time.process_time() - start)
            ious[name].append(case.error_and_iou(mask)[1])
    print("| Stored as | IoU | Median CPU time |\n|---|---|---|")
    for name in ious:
        print(f"| {name} | {np.mean(ious[name]):.4f} | {1e3 * np.median(seconds[name]):.1f} ms |")
