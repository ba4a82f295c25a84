"""Draw docs/comparison.jpg: our cut-outs beside OpenCV's, from photos that scikit-image ships."""

import time

import matplotlib.pyplot as plt
import numpy as np
import skimage.data
from cutout_peers import grabcut

import pgmcore

PHOTOS = [(skimage.data.coffee(), (70, 10, 488, 395)), (skimage.data.astronaut(), (15, 10, 370, 512))]


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), 1e3 * (time.perf_counter() - start)


heights = [photo.shape[0] / photo.shape[1] for photo, _ in PHOTOS]
figure, rows = plt.subplots(len(PHOTOS), 3, figsize=(9, 5.5), height_ratios=heights, layout="constrained")
pgmcore.infer(*PHOTOS[0])
for (source, theirs, ours), (photo, box) in zip(rows, PHOTOS, strict=True):
    mask, their_ms = timed(grabcut, photo, box)
    result, our_ms = timed(pgmcore.infer, photo, box, threads=1)
    source.imshow(photo)
    source.add_patch(plt.Rectangle(box[:2], box[2] - box[0], box[3] - box[1], fill=False, color="cyan", lw=2))
    source.set_title("photo and box")
    checks = 0.93 - 0.1 * ((np.indices(mask.shape) // 16).sum(0) % 2)
    for panel, rgba, title in (
        (theirs, np.dstack([photo, mask * np.uint8(255)]), f"cv2.grabCut, {their_ms:,.0f} ms"),
        (ours, result.cutout(), f"pgmcore.infer, {our_ms:.0f} ms"),
    ):
        panel.imshow(checks, cmap="gray", vmin=0, vmax=1)
        panel.imshow(rgba)
        panel.set_title(title)
for panel in rows.flat:
    panel.set_axis_off()
figure.savefig("docs/comparison.jpg", dpi=100, pil_kwargs={"quality": 88})
