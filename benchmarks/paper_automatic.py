"""The segmentation paper's Table II: python benchmarks/paper_automatic.py ../shared/data SETS

SETS is a folder that holds DUTS-TR and the photos of `coco-train`.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from cutout_peers import grabcut
from paper_photos import coco_photos, duts_cases
from scipy import ndimage

from pgmcore import Config, infer
from pgmcore.automatic import LocationPrior
from pgmcore.files.images import read_image, read_mask
from pgmcore.formats.labelled import Case


def voc_cases(folder):
    for path in sorted((folder / "images").iterdir()):
        image = read_image(path).pixels
        truth, known = read_mask(folder / f"masks/{path.stem}.png")
        yield Case(path.stem, image, (0, 0, *image.shape[1::-1]), truth, known)


def fitted_prior(data, sets):
    duts = ((case.image, case.truth) for case in duts_cases(data, sets, 1000, 2500))
    for_images, for_masks = itertools.tee(itertools.chain(duts, coco_photos(data, sets)))
    return LocationPrior.fit((pair[0] for pair in for_images), (pair[1] for pair in for_masks))


def grabcut_from_central_half(case):
    size = np.array(case.box[2:])
    margin = size * (1 - 0.5**0.5) / 2
    return grabcut(case.image, np.concatenate([margin, size - margin]).round().astype(int).tolist())


def perfect_prior(case, margin):
    """A prior that knows the case's own mask, grown by a share of the photo's longer side."""
    grown = ndimage.distance_transform_edt(~case.truth) <= margin * max(case.box)
    return LocationPrior.fit([case.image], [grown])


def print_overlaps(cases, rows):
    print("| Method | Overlap | Standard error | The paper's |\n|---|---|---|---|")
    for name, (cut, published) in rows.items():
        overlaps = [case.error_and_iou(cut(case))[1] for case in cases]
        error = np.std(overlaps) / len(cases) ** 0.5
        print(f"| {name} | {np.mean(overlaps):.3f} | {error:.3f} | {published} |", flush=True)


def table_two(cases, prior):
    def scheme(**changes):
        config = Config.paper_automatic(**changes)
        return lambda case: prior.segment(case.image, config=config).mask

    rows = {
        "GC50: OpenCV from the central half of the area": (grabcut_from_central_half, ".30"),
        "GINT: the mean of the 5 nearest masks, at 0.4": (
            lambda case: prior.predict(case.image, 5) >= 0.4,
            ".27",
        ),
        "Proposed scheme": (scheme(), ".46-.47"),
        "Its gb variant": (scheme(start="background"), ".47-.48"),
        "Not the paper's: `infer(image)`": (lambda case: infer(case.image, threads=1).mask, ""),
    }
    print_overlaps(cases, rows)


def stages(cases, prior):
    """Separates the prior's faults from those of the labelling that follows it."""
    priors = {
        f"Fitted on {len(prior.masks):,} photos": lambda case: prior,
        "The true mask": lambda case: perfect_prior(case, 0),
        "The true mask, grown by 5% of the photo": lambda case: perfect_prior(case, 0.05),
        "The true mask, grown by 15% of the photo": lambda case: perfect_prior(case, 0.15),
    }
    print(
        "| Prior | Share of the object enclosed | Overlap of the unknown region | Overlap after labelling |"
    )
    print("|---|---|---|---|")
    for name, prior_for in priors.items():
        figures = []
        for case in cases:
            chosen = prior_for(case)
            unknown = chosen.unknown_region(case.image)
            overlaps = [case.error_and_iou(mask)[1] for mask in (unknown, chosen.segment(case.image).mask)]
            figures.append([unknown[case.truth].mean(), *overlaps])
        print("| {} | {:.3f} | {:.3f} | {:.3f} |".format(name, *np.mean(figures, 0)), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", type=Path)
    arguments = parser.parse_args()
    voc = list(voc_cases(arguments.data / "voc100"))
    fitted = fitted_prior(arguments.data, arguments.sets)
    table_two(voc, fitted)
    print()
    stages(voc, fitted)
