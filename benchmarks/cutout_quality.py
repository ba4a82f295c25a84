"""Every accuracy figure of `infer` but the plain IoUs: python benchmarks/cutout_quality.py ../shared/data"""

import argparse
import functools
from pathlib import Path

import cv2
import numpy as np
from cutout_peers import grabcut, resized
from scipy import ndimage, stats

import pgmcore
from pgmcore import Config, opencv
from pgmcore.engine import Engine
from pgmcore.formats.labelled import labelled_cases
from pgmcore.inputs.pixels import to_rgb8
from pgmcore.inputs.prompts import load_pixels, make_request

SETS = ("grabcut50", "ecssd250", "coco100")


def infer(*prompt, **options):
    return pgmcore.infer(*prompt, model=args.model, **options)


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
    taps = Engine(None, 1, "cpu", args.model).run([make_request(*load_pixels(image), box)], taps=True)[0].taps
    x0, y0, x1, y1 = taps["window"]
    found, in_box = np.zeros((2, *image.shape[:2]), bool)
    found[y0:y1, x0:x1] = cv2.resize(taps["prediction"][..., 0], (x1 - x0, y1 - y0)) > 0
    in_box[box[1] : box[3], box[0] : box[2]] = True
    return found & in_box


def ablation(load):
    def pipeline(**settings):
        return lambda image, box: infer(image, box, config=Config(**settings)).mask

    methods = {
        "network alone": network_alone,
        "potentials alone": pipeline(max_steps=0, refine_edges=False),
        "with the solver": pipeline(refine_edges=False),
        "with the edge stage": pipeline(),
        "and two scales": pipeline(multiscale=True),
        "and a vote of five": pipeline(votes=5),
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
        print(f"| {name} |", *(f"{value:.3f} |" for value in (*ious, edge)))


def hard_inputs(load):
    cases = load("grabcut50")
    grey = mean_iou(
        cases, lambda image, box: infer(cv2.cvtColor(to_rgb8(image), cv2.COLOR_RGB2GRAY), box).mask
    )
    small = []
    for case in cases:
        scale = 32 / max(np.subtract(case.box[2:], case.box[:2]))
        size = tuple(round(side * scale) for side in case.truth.shape[::-1])
        result = infer(*resized(case.image, case.box, size))
        truth = resized(case.truth * np.uint8(255), case.box, size)[0] > 127
        small.append(
            [
                not result.mask.any(),
                "filled_box" in result.flags,
                (result.mask & truth).sum() / (result.mask | truth).sum(),
            ]
        )
    empty, filled, _ = np.sum(small, axis=0)
    print(f"grey: IoU {grey:.3f}")
    print(f"32-pixel boxes: {empty:.0f} empty, {filled:.0f} filled, IoU {np.mean(small, 0)[2]:.3f}")
    print(f"no prompt, ecssd250: IoU {mean_iou(load('ecssd250'), lambda image, _: infer(image).mask):.3f}")
    print(
        f"drop-in, grabcut50: IoU {mean_iou(cases, functools.partial(grabcut, function=opencv.grabCut)):.3f}"
    )


def confidence(load):
    scores, ious, bins = [], [], np.zeros((2, 10))
    for case in (case for name in SETS for case in load(name)):
        result = infer(case.image, case.box)
        scores.append(result.score)
        ious.append(case.error_and_iou(result.mask)[1])
        box = np.s_[case.box[1] : case.box[3], case.box[0] : case.box[2]]
        probability, truth = (values[box][case.known[box]] for values in (result.probability, case.truth))
        tenth = np.minimum(10 * probability, 9).astype(int)
        bins += [np.bincount(tenth, weights, 10) / len(tenth) for weights in (probability, truth)]
    print(f"calibration error in the box, 10 bins: {abs(bins[0] - bins[1]).sum() / len(ious):.3f}")
    correlation, error = stats.spearmanr(scores, ious).statistic, np.mean(abs(np.subtract(scores, ious)))
    print(f"score: rank correlation {correlation:.3f}, mean error {error:.3f}")


def priors(load):
    rows = []
    for case in load("ecssd250"):
        size = case.truth.shape[::-1]
        small = cv2.resize(
            np.float32(case.truth), [round(side / 16) for side in size], interpolation=cv2.INTER_AREA
        )
        enlarged = cv2.resize(small, size)
        masks = (infer(case.image, prior=small).mask, infer(case.image, prior=enlarged).mask, enlarged > 0.5)
        rows.append([boundary_f(mask, case.truth) for mask in masks])
    print(
        "boundary F from a mask shrunk 16x: as prior {:.3f}, enlarged first {:.3f}; bilinear {:.3f}".format(
            *np.mean(rows, 0)
        )
    )


def matte_error(label, composites):
    """`composites` yields the true alpha, both layers and a box."""
    errors = []
    for alpha, front, back, box in composites:
        result = infer(
            (alpha[..., None] * front + (1 - alpha[..., None]) * back).round().astype(np.uint8), box
        )
        soft = (alpha > 0.01) & (alpha < 0.99)
        errors.append(
            [
                abs(values - alpha)[where].sum()
                for where in (..., soft)
                for values in (result.alpha, result.mask)
            ]
        )
    whole, hard_whole, edge, hard_edge = np.sum(errors, 0)
    print(f"{label}: error {whole / hard_whole:.2f} of the mask's, and {edge / hard_edge:.2f} where soft")


def mattes(load):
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

    for kind in (blobs, photos):
        for sigma in (1, 2, 4):
            matte_error(f"matte, {kind.__name__}, blur {sigma}", kind(sigma))


def seeds(load):
    """A common recipe for `cv2.grabCut`: only the middle ninth of the photo is probable foreground."""

    def cut(function, image, _):
        height, width = image.shape[:2]
        labels = np.full((height, width), cv2.GC_PR_BGD, np.uint8)
        labels[height // 3 : 2 * height // 3, width // 3 : 2 * width // 3] = cv2.GC_PR_FGD
        cv2.setRNGSeed(0)
        function(to_rgb8(image)[..., ::-1], labels, None, None, None, 5, cv2.GC_INIT_WITH_MASK)
        return labels & 1 > 0

    for name, function in (("drop-in", opencv.grabCut), ("OpenCV", cv2.grabCut)):
        print(f"centre seed, {name}: IoU {mean_iou(load('grabcut50'), functools.partial(cut, function)):.3f}")


def opencv_edges(load):
    scores = [boundary_f(grabcut(case.image, case.box), case.truth) for case in load("ecssd250")]
    print(f"OpenCV's boundary F: {np.mean(scores):.3f}")


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (ablation, hard_inputs, confidence, priors, mattes, seeds, opencv_edges)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--model", default="fast")
    args = parser.parse_args()
    load_set = functools.cache(lambda name: list(labelled_cases(args.data / name)))
    for chosen in args.parts:
        parts[chosen](load_set)
