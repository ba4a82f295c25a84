"""Write the ablation of `fast`, and its other figures: python benchmarks/cutout_quality.py ../shared/data"""

import functools
import sys
from pathlib import Path

import cv2
import numpy as np
from cutout_peers import grabcut, resized
from scipy import ndimage, stats
from tables import share, write_table

from pgmcore import Config, infer, opencv
from pgmcore.engine import Engine
from pgmcore.formats.labelled import labelled_cases
from pgmcore.inputs.pixels import to_rgb8
from pgmcore.inputs.prompts import load_pixels, make_request

SETS = ("grabcut50", "ecssd250", "coco100")
BLURS = (1, 2, 4)


@functools.cache
def load(name):
    return list(labelled_cases(Path(sys.argv[1]) / name))


def mean_iou(cases, cut):
    return np.mean([case.error_and_iou(cut(case.image, case.box))[1] for case in cases])


def boundary_f(mask, truth):
    """F-score of the two outlines, where pixels within 2 of each other match."""
    outlines = [(m & ~ndimage.binary_erosion(m, border_value=1)) for m in (mask, truth)]
    if not all(outline.any() for outline in outlines):
        return 0.0
    distances = [
        cv2.distanceTransform(np.uint8(~outline), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for outline in outlines
    ]
    precision, recall = ((distances[1 - i][outlines[i]] <= 2).mean() for i in (0, 1))
    return 2 * precision * recall / max(precision + recall, 1e-9)


def network_alone(image, box):
    """The predictor's logit, stretched over its window and kept within the box."""
    taps = Engine(None, 1, "cpu").run([make_request(*load_pixels(image), box)], taps=True)[0].taps
    x0, y0, x1, y1 = taps["window"]
    found, in_box = np.zeros((2, *image.shape[:2]), bool)
    found[y0:y1, x0:x1] = cv2.resize(taps["prediction"][..., 0], (x1 - x0, y1 - y0)) > 0
    in_box[box[1] : box[3], box[0] : box[2]] = True
    return found & in_box


def ablation():
    def pipeline(**settings):
        return lambda image, box: infer(image, box, config=Config(**settings)).mask

    methods = {
        "The network alone": network_alone,
        "Learned potentials alone": pipeline(max_steps=0, refine_edges=False),
        "With the solver": pipeline(refine_edges=False),
        "With the edge stage: the default": pipeline(),
        "The default with `multiscale=True`": pipeline(multiscale=True),
        "The default with `votes=5`": pipeline(votes=5),
    }
    for name, cut in methods.items():
        masks = {s: [cut(case.image, case.box) for case in load(s)] for s in SETS}
        ious = [
            np.mean([case.error_and_iou(mask)[1] for case, mask in zip(load(s), masks[s], strict=True)])
            for s in SETS
        ]
        edge = np.mean(
            [
                boundary_f(mask, case.truth)
                for case, mask in zip(load("ecssd250"), masks["ecssd250"], strict=True)
            ]
        )
        yield [name, *map(share, (*ious, edge))]


def small_boxes():
    ious = []
    for case in load("grabcut50"):
        scale = 32 / max(np.subtract(case.box[2:], case.box[:2]))
        size = tuple(round(side * scale) for side in case.truth.shape[::-1])
        mask = infer(*resized(case.image, case.box, size)).mask
        truth = resized(case.truth * np.uint8(255), case.box, size)[0] > 127
        ious.append((mask & truth).sum() / (mask | truth).sum())
    yield "IoU on `grabcut50` shrunk until the box is 32 pixels", np.mean(ious)


def confidence():
    scores, ious, bins = [], [], np.zeros((2, 10))
    for case in (case for name in SETS for case in load(name)):
        result = infer(case.image, case.box)
        scores.append(result.score)
        ious.append(case.error_and_iou(result.mask)[1])
        box = np.s_[case.box[1] : case.box[3], case.box[0] : case.box[2]]
        probability, truth = (values[box][case.known[box]] for values in (result.probability, case.truth))
        tenth = np.minimum(10 * probability, 9).astype(int)
        bins += [np.bincount(tenth, weights, 10) / len(tenth) for weights in (probability, truth)]
    yield (
        "Calibration error of `probability` in the box, in 10 bins",
        abs(bins[0] - bins[1]).sum() / len(ious),
    )
    yield "Rank correlation of `score` with the true IoU", stats.spearmanr(scores, ious).statistic


def priors():
    rows = []
    for case in load("ecssd250"):
        size = case.truth.shape[::-1]
        small = cv2.resize(
            np.float32(case.truth), [round(side / 16) for side in size], interpolation=cv2.INTER_AREA
        )
        masks = infer(case.image, prior=small).mask, cv2.resize(small, size) > 0.5
        rows.append([boundary_f(mask, case.truth) for mask in masks])
    names = "Boundary F with the true mask, shrunk 16x, as `prior`", "The same for bilinear enlargement"
    yield from zip(names, np.mean(rows, 0), strict=True)


def matte_error(composites):
    """As a share of the hard mask's. `composites` yields the true alpha, both layers and a box."""
    errors = []
    for alpha, front, back, box in composites:
        result = infer(
            (alpha[..., None] * front + (1 - alpha[..., None]) * back).round().astype(np.uint8), box
        )
        errors.append([abs(values - alpha).sum() for values in (result.alpha, result.mask)])
    return np.divide(*np.sum(errors, 0))


def mattes():
    def blobs(sigma):
        """A random blob between two random colours, each with a texture of 12 levels' deviation."""
        rng = np.random.default_rng(0)
        for _ in range(30):
            offsets = (np.arange(400) - 200) + 1j * (np.arange(400)[:, None] - 200)
            radius = 120 + sum(
                rng.uniform(0, 12) * np.cos(k * np.angle(offsets) + rng.uniform(0, 7)) for k in (2, 3, 5)
            )
            textures = ndimage.gaussian_filter(rng.normal(0, 64, (2, 400, 400, 3)), (0, 1.5, 1.5, 0))
            layers = (rng.uniform(30, 225, (2, 1, 1, 3)) + textures).clip(0, 255)
            yield (
                ndimage.gaussian_filter(np.float32(abs(offsets) < radius), sigma),
                *layers,
                (35, 35, 365, 365),
            )

    def photos(sigma):
        """An ecssd250 object, its rim's colours carried outward, before another photo out of focus."""
        for case, other in zip(load("ecssd250")[::5], load("ecssd250")[1::5], strict=True):
            nearest = ndimage.distance_transform_edt(~case.truth, return_distances=False, return_indices=True)
            back = cv2.GaussianBlur(cv2.resize(to_rgb8(other.image), case.truth.shape[::-1]), (0, 0), 3)
            yield (
                ndimage.gaussian_filter(np.float32(case.truth), sigma),
                to_rgb8(case.image)[tuple(nearest)],
                back,
                case.box,
            )

    kinds = {"Textured blobs of random colours": blobs, "`ecssd250` objects before other photos": photos}
    for name, kind in kinds.items():
        yield [name, *(share(matte_error(kind(sigma))) for sigma in BLURS)]


def drop_in():
    def from_a_seed(function, image, _):
        """A common recipe for `cv2.grabCut`: only the middle ninth of the photo is probable foreground."""
        height, width = image.shape[:2]
        labels = np.full((height, width), cv2.GC_PR_BGD, np.uint8)
        labels[height // 3 : 2 * height // 3, width // 3 : 2 * width // 3] = cv2.GC_PR_FGD
        cv2.setRNGSeed(0)
        function(to_rgb8(image)[..., ::-1], labels, None, None, None, 5, cv2.GC_INIT_WITH_MASK)
        return labels & 1 > 0

    cuts = {
        "IoU of the `grabCut` drop-in on `grabcut50`, from rectangles": functools.partial(
            grabcut, function=opencv.grabCut
        ),
        "The same with the middle ninth of each photo as a seed": functools.partial(
            from_a_seed, opencv.grabCut
        ),
        "The same for OpenCV": functools.partial(from_a_seed, cv2.grabCut),
    }
    for name, cut in cuts.items():
        yield name, mean_iou(load("grabcut50"), cut)


write_table(
    "benchmarks.md", "ablation", ["IoU of", *(f"`{name}`" for name in SETS), "Boundary F"], list(ablation())
)
others = [
    [name, share(value)] for part in (small_boxes, priors, drop_in, confidence) for name, value in part()
]
write_table("benchmarks.md", "other figures", ["Measure", "Result"], others)
write_table("benchmarks.md", "mattes", ["Blur, in pixels", *map(str, BLURS)], list(mattes()))
