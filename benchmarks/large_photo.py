"""Write the table for 12 megapixels: python benchmarks/large_photo.py ../shared/data/grabcut50 llama"""

import sys
from pathlib import Path

from cutout_peers import cost, grabcut_cropped, resized
from tables import duration, share, write_table

from pgmcore import infer
from pgmcore.formats.labelled import labelled_cases

METHODS = {
    "`fast`": lambda image, box: infer(image, box, threads=1).mask,
    "`best`": lambda image, box: infer(image, box, model="best", threads=1).mask,
    "OpenCV, cropped": grabcut_cropped,
}
SIZE = (4000, 3000)

case = next(case for case in labelled_cases(Path(sys.argv[1])) if case.name == sys.argv[2])
image, box = resized(case.image, case.box, SIZE)
truth, known = (resized(mask * 255.0, case.box, SIZE)[0] > 127 for mask in (case.truth, case.known))
rows = []
for name, method in METHODS.items():
    method(case.image, case.box)
    mask, elapsed, extra = cost(method, image, box)
    iou = case._replace(truth=truth, known=known, box=box).error_and_iou(mask)[1]
    rows.append([name, duration(elapsed), f"{extra / image.nbytes:.1f}", share(iou)])
write_table("benchmarks.md", "large photo", ["", "Time", "Extra memory, in images", "IoU"], rows)
