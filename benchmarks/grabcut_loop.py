"""The plain script that `pgmcore masks` replaces: python grabcut_loop.py BOXES.csv IMAGES OUT.json"""

import csv
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from pycocotools import mask as coco_mask


def cut(row):
    cv2.setNumThreads(1)
    image = cv2.imread(str(Path(sys.argv[2]) / row["name"]))
    x0, y0, x1, y1 = (int(row[key]) for key in ("x0", "y0", "x1", "y1"))
    labels = np.zeros(image.shape[:2], np.uint8)
    try:
        cv2.grabCut(image, labels, (x0, y0, x1 - x0, y1 - y0), None, None, 5, cv2.GC_INIT_WITH_RECT)
    except cv2.error:  # a box that covers the whole image
        return None
    rle = coco_mask.encode(np.asfortranarray(labels & 1))
    return {"file_name": row["name"], "segmentation": rle | {"counts": rle["counts"].decode()}}


if __name__ == "__main__":
    with Path(sys.argv[1]).open() as file, ProcessPoolExecutor() as pool:
        records = list(pool.map(cut, csv.DictReader(file)))
    Path(sys.argv[3]).write_text(json.dumps(records))
