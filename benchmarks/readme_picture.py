"""Draw docs/comparison.jpg: cut-outs from a box, a click and no prompt, of photos that scikit-image ships."""

import time

import matplotlib.pyplot as plt
import numpy as np
import skimage.data
from cutout_peers import grabcut

import pgmcore

COFFEE, BOX = skimage.data.coffee(), (70, 10, 488, 395)
COINS, CLICK = np.dstack(3 * [skimage.data.coins()]), (347, 186)
ASTRONAUT = skimage.data.astronaut()


def by_opencv():
    return np.dstack([COFFEE, grabcut(COFFEE, BOX) * np.uint8(255)])


def by_pgmcore(photo, **options):
    return lambda: pgmcore.infer(photo, threads=1, **options).cutout()


COLUMNS = [
    (COFFEE, "A box", "cv2.grabCut", by_opencv),
    (COFFEE, "A box", "fast", by_pgmcore(COFFEE, box=BOX)),
    (COINS, "A click", "fast", by_pgmcore(COINS, points=[CLICK])),
    (ASTRONAUT, "No prompt", "best", by_pgmcore(ASTRONAUT, model="best")),
]
widths = [photo.shape[1] / photo.shape[0] for photo, *_ in COLUMNS]
figure, panels = plt.subplots(2, len(COLUMNS), figsize=(10, 4.3), width_ratios=widths, layout="constrained")
for (source, result), (photo, prompt, method, cut) in zip(panels.T, COLUMNS, strict=True):
    cut()
    start = time.perf_counter()
    rgba = cut()
    result.set_title(f"{method}, {1e3 * (time.perf_counter() - start):,.0f} ms")
    result.imshow(0.93 - 0.1 * ((np.indices(photo.shape[:2]) // 16).sum(0) % 2), cmap="gray", vmin=0, vmax=1)
    result.imshow(rgba)
    source.set_title(prompt)
    source.imshow(photo)
    if photo is COFFEE:
        source.add_patch(
            plt.Rectangle(BOX[:2], *np.subtract(BOX[2:], BOX[:2]), fill=False, color="cyan", lw=2)
        )
    if photo is COINS:
        source.plot(*CLICK, "o", color="cyan")
for panel in panels.flat:
    panel.set_axis_off()
figure.savefig("docs/comparison.jpg", dpi=100, pil_kwargs={"quality": 88})
