"""Write the peers' tables and plot: python benchmarks/speed_accuracy.py ../shared/data

Needs matplotlib, and transformers for SAM 2.1 tiny, which it downloads.
"""

import sys
import time
from functools import partial
from pathlib import Path

import cv2
import matplotlib.pyplot as plt
import numpy as np
import torch
from cutout_peers import cost, grabcut, grabcut_cropped, resized
from tables import share, write_table
from transformers import Sam2Model, Sam2Processor

from pgmcore import Config, _core, infer, infer_batch
from pgmcore.formats.labelled import labelled_cases
from pgmcore.inputs.pixels import to_rgb8

SAM = "facebook/sam2.1-hiera-tiny"
HELD_BACK = "`fast`, held to AVX2"


def ours(image, box, **options):
    return infer(image, box, threads=1, **options).mask


def with_avx2(image, box):
    _core.set_simd_level("avx2")
    mask = ours(image, box)
    _core.set_simd_level(_core.simd_levels()[-1])
    return mask


def grabcut_shrunk(image, box):
    """One iteration, with the longer side at 160 pixels."""
    size = image.shape[1::-1]
    small = resized(image, box, tuple(round(side * 160 / max(size)) for side in size))
    return cv2.resize(np.float32(grabcut(*small, iterations=1)), size) > 0.5


@torch.inference_mode()
def sam(image, *boxes):
    """The image is encoded once for all its boxes."""
    inputs = processor(images=to_rgb8(image), input_boxes=[list(map(list, boxes))], return_tensors="pt")
    logits = model(**inputs, multimask_output=False).pred_masks
    return processor.post_process_masks(logits, inputs["original_sizes"])[0][0, 0].numpy()


torch.set_num_threads(1)
processor, model = Sam2Processor.from_pretrained(SAM), Sam2Model.from_pretrained(SAM).eval()
methods = {
    "`fast`": ours,
    "`best`": partial(ours, model="best"),
    HELD_BACK: with_avx2,
    "`Config.paper()`": partial(ours, config=Config.paper()),
    "OpenCV at 160 px": grabcut_shrunk,
    "OpenCV, cropped": grabcut_cropped,
    "OpenCV": grabcut,
    "SAM 2.1 tiny": sam,
}


def compare(folder, names):
    """Write a set's table, and return each method's mean milliseconds, error and IoU."""
    names = [name for name in names if name != HELD_BACK or "avx512" in _core.simd_levels()]
    cases = list(labelled_cases(folder))
    rows = {name: [] for name in names}
    # The first photo also serves to warm up. Methods take turns, so that they share the machine's moods.
    for case in [cases[0], *cases]:
        for name in names:
            start = time.process_time()
            mask = methods[name](case.image, case.box)
            rows[name].append((1e3 * (time.process_time() - start), *case.error_and_iou(mask)))
    means = {name: np.mean(row[1:], 0) for name, row in rows.items()}
    peers = [name for name in ("OpenCV", "OpenCV, cropped", "SAM 2.1 tiny") if name in names]
    header = [f"`{folder.name}`, listed boxes", "IoU", "Error in the box", "Time"]
    write_table(
        "benchmarks.md",
        f"peers on {folder.name}",
        header + [f"Speed against {peer}" for peer in peers],
        [
            [name, share(iou), f"{error:.1f}%", f"{ms:,.1f} ms"]
            + [f"{means[peer][0] / ms:,.0f}x" if name.startswith("`") else "" for peer in peers]
            for name, (ms, error, iou) in means.items()
        ],
    )
    return means


data = Path(sys.argv[1])
means = compare(data / "grabcut50", list(methods))
compare(data / "coco100", ["`fast`", "OpenCV, cropped", HELD_BACK, "OpenCV"])

first = next(labelled_cases(data / "grabcut50"))
ten_boxes = [np.add(first.box, (shift, shift, 0, 0)).tolist() for shift in range(10)]
ten_cuts = partial(infer_batch, [first.image] * 10, ten_boxes, model="best", threads=1)
seconds = cost(ten_cuts)[1], cost(sam, first.image, *ten_boxes)[1]
print("Ten boxes in one photo: best {:.2f} s, SAM {:.2f} s".format(*seconds))

means.pop(HELD_BACK, None)
figure, axes = plt.subplots(figsize=(7, 3.8), layout="constrained")
for name, (milliseconds, _, iou) in means.items():
    axes.scatter(milliseconds, iou, color="crimson" if name.startswith("`") else "grey")
    offset = -14 if name == "OpenCV" else 7
    axes.annotate(name.strip("`"), (milliseconds, iou), (0, offset), textcoords="offset points", ha="center")
axes.set(xscale="log", xlabel="Milliseconds a photo, on one thread", ylabel="IoU")
axes.margins(0.12)
axes.grid(alpha=0.3)
figure.savefig("docs/speed-accuracy.png", dpi=100)
