"""The paper's four-way comparison, on the default stream. Its third row is the shipped model."""

import corpus
from shipped import run_stage, stream_alone, two_steps

import anet
from anet.scoring.scorer import score_model

# Like joint training, one more epoch from the trained stream.
WITH_NEGATIVES = anet.Stage(1, stream_rate=5e-4, negatives=True)


def main() -> None:
    args = corpus.parser(__doc__).parse_args()
    data, runs = args.data, args.runs
    joint = anet.RECIPES["frozen-joint"].stages[-1]
    rows = [
        ("Stream alone, trained on CAMO", stream_alone(data, runs), False),
        (
            "Stream alone, trained with negatives",
            run_stage(data, runs, "negatives", WITH_NEGATIVES, stream_alone(data, runs)),
            False,
        ),
        ("ANet", two_steps(data, runs), True),
        ("ANet, then trained jointly", run_stage(data, runs, "joint", joint, two_steps(data, runs)), True),
    ]
    corpus.print_header()
    for label, model, fused in rows:
        with model.cached_features(runs / "cache"):
            corpus.print_row(label, score_model(model, corpus.camo_coco(data, "test"), fused=fused))


if __name__ == "__main__":
    main()
