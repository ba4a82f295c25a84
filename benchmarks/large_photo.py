"""Time and extra memory at 12 megapixels: python benchmarks/large_photo.py ../shared/data/grabcut50 llama"""

import argparse
from pathlib import Path

from cutout_peers import cost, grabcut, grabcut_cropped, resized

from pgmcore import infer
from pgmcore.formats.labelled import labelled_cases

METHODS = {
    "default": lambda image, box: infer(image, box, threads=1).mask,
    "best": lambda image, box: infer(image, box, model="best", threads=1).mask,
    "opencv": grabcut,
    "opencv-cropped": grabcut_cropped,
}
SIZE = (4000, 3000)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("names", nargs="+")
parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
args = parser.parse_args()
for case in (case for case in labelled_cases(args.folder) if case.name in args.names):
    for name in {"default", "best"}.intersection(args.methods):
        METHODS[name](case.image, case.box)
    image, box = resized(case.image, case.box, SIZE)
    truth, known = (resized(mask * 255.0, case.box, SIZE)[0] > 127 for mask in (case.truth, case.known))
    for name in args.methods:
        mask, elapsed, extra = cost(METHODS[name], image, box)
        iou = case._replace(truth=truth, known=known, box=box).error_and_iou(mask)[1]
        spent = f"{1e3 * elapsed:,.0f} ms, extra memory {extra / image.nbytes:.1f}x the image"
        print(f"{case.name}, {name}: {spent}, IoU {iou:.3f}", flush=True)
        del mask
