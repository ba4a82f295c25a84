"""The segmentation paper's Table I and figures: python benchmarks/paper_tables.py ../shared/data SETS

SETS is a folder that holds DUTS-TR.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from cutout_peers import grabcut
from paper_photos import duts_cases

from pgmcore import Config, _core, infer, superpixels
from pgmcore.engine import Engine
from pgmcore.formats.labelled import labelled_cases

SOLVERS = {"pgm": "PGM", "sgm": "SGM", "lbp": "LBP", "maxflow": "Max-flow"}


def cutter(**changes):
    config = Config.paper(**changes)
    return lambda case: infer(case.image, case.box, config=config, threads=1).mask


def with_true_mixtures(case):
    """The mixtures are fitted to the true labels, and then stay as they are."""
    from_truth = _core.Request(case.image, 255, case.box, prior=case.truth.astype(np.float32))
    mixtures = Engine(Config.paper(votes=1, rounds=1), 1, "cpu").run([from_truth])[0].mixtures
    frozen = _core.Request(case.image, 255, case.box, mixtures=mixtures, refit=False)
    return Engine(Config.paper(), 1, "cpu").run([frozen])[0].result.mask


def with_true_labels(case):
    """Each superpixel of one partition takes the label of most of its pixels."""
    x0, y0, x1, y1 = case.box
    box = np.s_[y0:y1, x0:x1]
    nodes = superpixels(case.image[box], Config.paper().superpixels)
    share = np.bincount(nodes.ravel(), case.truth[box].ravel()) / np.bincount(nodes.ravel())
    mask = np.zeros_like(case.truth)
    mask[box] = share[nodes] > 0.5
    return mask


def mean_error(cases, cut):
    return np.mean([case.error_and_iou(cut(case))[0] for case in cases])


def table_one(args):
    cases = list(labelled_cases(args.data / "grabcut50"))
    cross = [case for case in cases if case.name == "cross"]  # Its box is the whole photo.
    rows = {
        "PGM": (cutter(), "5.7"),
        "PGM, two scales (Eq. 19-20)": (cutter(multiscale=True), ""),
        "Power steps without re-weighting": (cutter(solver="power"), ""),
        "SGM": (cutter(solver="sgm"), ""),
        "LBP": (cutter(solver="lbp"), "7.3"),
        "Max-flow": (cutter(solver="maxflow"), "10"),
        "Max-flow, Eq. 22 as printed": (cutter(solver="maxflow_printed"), "10"),
        "`cv2.grabCut`": (lambda case: grabcut(case.image, case.box), "5.1-5.9; 9.1 for a Matlab port"),
    }
    print("| Solver | Error % | Error % on `cross` | The paper's error % |\n|---|---|---|---|")
    for name, (cut, published) in rows.items():
        print(
            f"| {name} | {mean_error(cases, cut):.1f} | {mean_error(cross, cut):.0f} | {published} |",
            flush=True,
        )


def stages(args):
    """What each part gives, on the photos that settings are chosen on and on the paper's."""
    sets = list(duts_cases(args.data, args.sets, 0, 200)), list(labelled_cases(args.data / "grabcut50"))
    rows = {
        "`Config.paper()`": cutter(),
        "One round": cutter(rounds=1),
        "Three rounds": cutter(rounds=3),
        "No tuning of the bandwidths": cutter(auto_tune=False),
        "One partition": cutter(votes=1),
        "λ = 2": cutter(unary_weight=2),
        'Not the paper\'s: `start="box"`': cutter(start="box"),
        'Not the paper\'s: `bandwidth="adjacent", repulsion=False, unary_weight=0.5`': cutter(
            bandwidth="adjacent", repulsion=False, unary_weight=0.5
        ),
        "Given the true mixtures": with_true_mixtures,
        "Given each superpixel's true label": with_true_labels,
    }
    print("| Setting | DUTS-TR, error % | `grabcut50`, error % |\n|---|---|---|")
    for name, cut in rows.items():
        errors = [mean_error(cases, cut) for cases in sets]
        print("| {} | {:.1f} | {:.1f} |".format(name, *errors), flush=True)


def figures(args):
    """With one partition in place of the vote of ten."""
    cases = list(labelled_cases(args.data / "grabcut50"))
    sweeps = {
        "K, components in each mixture": {
            k: {"foreground_components": k, "background_components": k} for k in (2, 3, 4, 5, 6)
        },
        "lambda, weight of the unary term": {
            weight: {"unary_weight": weight} for weight in (0.35, 0.5, 0.7, 1, 2, 4, 6, 10)
        },
    }
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    for panel, (label, settings) in zip(panels, sweeps.items(), strict=True):
        for solver, name in SOLVERS.items():
            errors = [
                mean_error(cases, cutter(solver=solver, votes=1, **changes)) for changes in settings.values()
            ]
            panel.plot(list(settings), errors, "o-", label=name)
            print(name, label, dict(zip(settings, np.round(errors, 1).tolist(), strict=True)), flush=True)
        panel.set(xlabel=label, xscale="log")
        panel.set_xticks(list(settings), list(map(str, settings)))
        panel.minorticks_off()
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("error in the box, %")
    panels[0].legend()
    figure.savefig(args.plot, dpi=90)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (table_one, stages, figures)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--plot", type=Path, default=Path("docs/paper-sweeps.png"))
    arguments = parser.parse_args()
    for chosen in arguments.parts:
        parts[chosen](arguments)
