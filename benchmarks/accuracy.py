"""Write a model's two tables in docs/benchmarks.md: python benchmarks/accuracy.py ../shared best"""

import argparse
import sys
from pathlib import Path

from tables import share, write_table

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path, help="holds data/ and the scorers in tools/")
parser.add_argument("model", choices=["fast", "best"])
args = parser.parse_args()
sys.path.insert(0, str(args.shared / "tools"))
import score_clicks  # noqa: E402
import score_cutouts  # noqa: E402

BOXES = {"tight": "Tight box", "box": "Listed box", "loose": "Loose box"}
OTHERS = {
    "none": "No prompt",
    "scribbles-sparse": "Sparse scribbles",
    "scribbles-detailed": "Detailed scribbles",
}
SETS = {
    "grabcut50": [*BOXES, "scribbles-sparse", "scribbles-detailed"],
    "coco100": BOXES,
    "ecssd250": ["box", "loose", "none"],
    "domains120": ["box", "loose"],
    "people60": ["box", "loose", "none"],
}


def iou(name, prompt):
    method = "default" if args.model == "fast" else args.model
    scores = score_cutouts.score(args.shared / "data" / name, prompt, [method])[method]
    print(name, prompt, scores, flush=True)
    return share(scores["iou"])


def clicks(name, box):
    scores = score_clicks.score(args.shared / "data" / name, box, model=args.model)
    print(name, scores, flush=True)
    return [
        f"`{name}`, " + ("a box first" if box else "clicks alone"),
        f"{scores['noc90']:.2f}",
        share(scores["iou1"]),
        f"{scores['worsened']:.1%}",
        share(scores["score_error"]),
    ]


prompts = BOXES | OTHERS
write_table(
    "benchmarks.md",
    f"{args.model} masks",
    [f"`{args.model}`", *prompts.values()],
    [
        [f"`{name}`", *(iou(name, each) if each in own else "" for each in prompts)]
        for name, own in SETS.items()
    ],
)
write_table(
    "benchmarks.md",
    f"{args.model} clicks",
    [f"`{args.model}`", "Prompts needed", "IoU after the first", "Harmful corrections", "Error of `score`"],
    [clicks("grabcut50", False), clicks("coco100", False), clicks("coco100", True)],
)
