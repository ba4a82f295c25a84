"""Compare this Python's masks with another system's: python same_masks.py COMMAND THAT RUNS ITS PYTHON"""

import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import pgmcore

BOXES = {"coffee": (70, 10, 488, 395), "astronaut": (20, 15, 365, 512), "rocket": (295, 120, 350, 415)}
LEAST_IOU = 0.99


def masks_of(photos):
    masks = {}
    for name, box in BOXES.items():
        photo, (x0, y0, x1, y1) = photos[name], box
        results = {
            "box": pgmcore.infer(photo, box),
            "no prompt": pgmcore.infer(photo),
            "click": pgmcore.infer(photo, points=[((x0 + x1) // 2, (y0 + y1) // 2)]),
            "paper": pgmcore.infer(photo, box, config=pgmcore.Config.paper()),
            "objects": pgmcore.infer_objects(photo, [box, (x0, y0, x1, (y0 + y1) // 2)])[0],
        }
        masks |= {f"{name}, {prompt}": result.mask for prompt, result in results.items()}
        masks[f"{name}, matte"] = results["box"].cutout()[..., 3] > 127
    return masks


def compare(other_python):
    import skimage.data

    photos = {name: getattr(skimage.data, name)() for name in BOXES}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "photos.npz"), **photos)
        subprocess.run([*other_python, __file__, "--cut", folder], check=True)
        with np.load(Path(folder, "masks.npz")) as theirs:
            ious = {
                name: (ours & theirs[name]).sum() / (ours | theirs[name]).sum()
                for name, ours in masks_of(photos).items()
            }
    print(*(f"{name}: {iou:.4f}" for name, iou in ious.items()), sep="\n")
    return min(ious.values()) >= LEAST_IOU


if __name__ == "__main__":
    if sys.argv[1] == "--cut":
        print(platform.system(), platform.machine(), pgmcore.build_info())
        np.savez(Path(sys.argv[2], "masks.npz"), **masks_of(np.load(Path(sys.argv[2], "photos.npz"))))
    elif not compare(sys.argv[1:]):
        sys.exit(f"an IoU is below {LEAST_IOU}")
