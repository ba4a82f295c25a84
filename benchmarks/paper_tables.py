"""The segmentation paper's tables and figures: python benchmarks/paper_tables.py ../shared/data"""

import argparse
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from cutout_peers import grabcut

from pgmcore import Config, infer
from pgmcore.automatic import LocationPrior
from pgmcore.files.images import read_image, read_mask
from pgmcore.formats.labelled import Case, labelled_cases

SOLVERS = {"pgm": "PGM", "sgm": "SGM", "lbp": "LBP", "maxflow": "Max-flow"}


def cutter(**changes):
    config = Config.paper(**changes)
    return lambda image, box: infer(image, box, config=config, threads=1).mask


def error_and_ms(cases, cut):
    start = time.process_time()
    masks = [cut(case.image, case.box) for case in cases]
    elapsed = time.process_time() - start
    return np.mean(
        [case.error_and_iou(mask)[0] for case, mask in zip(cases, masks, strict=True)]
    ), 1e3 * elapsed / len(cases)


def table_one(args):
    cases = list(labelled_cases(args.data / "grabcut50"))
    rows = {
        "PGM": (cutter(), "5.7"),
        "PGM, two scales (Eq. 19-20)": (cutter(multiscale=True), ""),
        "Power steps without re-weighting": (cutter(solver="power"), ""),
        "SGM": (cutter(solver="sgm"), ""),
        "LBP": (cutter(solver="lbp"), "7.3"),
        "Max-flow": (cutter(solver="maxflow"), "10"),
        "Max-flow, Eq. 22 as printed": (cutter(solver="maxflow_printed"), "10"),
        "`cv2.grabCut`": (grabcut, "5.1-5.9; 9.1 for a Matlab port"),
    }
    print("| Solver | Error % | ms | The paper's error % |\n|---|---|---|---|")
    for name, (cut, published) in rows.items():
        print("| {} | {:.1f} | {:.0f} | {} |".format(name, *error_and_ms(cases, cut), published), flush=True)


def figures(args):
    """With one partition in place of the vote of ten."""
    cases = list(labelled_cases(args.data / "grabcut50"))
    sweeps = {
        "K, components in each mixture": {
            k: {"foreground_components": k, "background_components": k} for k in (2, 3, 4, 5, 6)
        },
        "lambda, weight of the unary term": {
            weight: {"unary_weight": weight} for weight in (0.5, 1, 2, 4, 6, 10)
        },
    }
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    for panel, (label, settings) in zip(panels, sweeps.items(), strict=True):
        for solver, name in SOLVERS.items():
            errors = [
                error_and_ms(cases, cutter(solver=solver, votes=1, **changes))[0]
                for changes in settings.values()
            ]
            panel.plot(list(settings), errors, "o-", label=name)
            print(name, label, dict(zip(settings, np.round(errors, 1).tolist(), strict=True)), flush=True)
        panel.set(xlabel=label, xticks=list(settings))
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("error in the box, %")
    panels[0].legend()
    figure.savefig(args.plot, dpi=90)


def table_two(args):
    cases = []
    for path in sorted((args.data / "voc100/images").iterdir()):
        image = read_image(path).pixels
        cases.append(
            Case(
                path.stem,
                image,
                (0, 0, *image.shape[1::-1]),
                *read_mask(args.data / f"voc100/masks/{path.stem}.png"),
            )
        )
    everything = LocationPrior.fit([case.image for case in cases], [case.truth for case in cases])

    def central_half(image):
        margin = np.array(image.shape[1::-1]) * (1 - 0.5**0.5) / 2
        return grabcut(
            image, np.concatenate([margin, image.shape[1::-1] - margin]).round().astype(int).tolist()
        )

    without_prior = {"GC50": central_half, "`infer(image)`": lambda image: infer(image).mask}
    with_prior = {
        "GINT": lambda prior, image: prior.predict(image, 5) >= 0.4,
        "Proposed scheme": lambda prior, image: prior.segment(image).mask,
        "Its gb variant": lambda prior, image: (
            prior.segment(image, config=Config.paper_automatic(start="background")).mask
        ),
    }
    published = {"GC50": ".30", "GINT": ".27", "Proposed scheme": ".46-.47", "Its gb variant": ".47-.48"}
    fixed = {
        name: np.array([case.error_and_iou(cut(case.image))[1] for case in cases])
        for name, cut in without_prior.items()
    }
    overlaps = {name: [] for name in (*published, "`infer(image)`")}
    for seed in range(5):
        fitted, tested = np.split(np.random.default_rng(seed).permutation(len(cases)), 2)
        prior = LocationPrior(everything.descriptors[fitted], everything.masks[fitted])
        for name, values in fixed.items():
            overlaps[name].append(values[tested].mean())
        for name, cut in with_prior.items():
            overlaps[name].append(
                np.mean([cases[i].error_and_iou(cut(prior, cases[i].image))[1] for i in tested])
            )
    print("| Method | Overlap | Spread over 5 splits | The paper's |\n|---|---|---|---|")
    for name, values in overlaps.items():
        print(f"| {name} | {np.mean(values):.3f} | {np.std(values):.3f} | {published.get(name, '')} |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (table_one, figures, table_two)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--plot", type=Path, default=Path("docs/paper-sweeps.png"))
    arguments = parser.parse_args()
    for chosen in arguments.parts:
        parts[chosen](arguments)
