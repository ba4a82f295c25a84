import json
import os
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anet.scoring.scorer import Scorer

STRUCTURE = "s_measure", "weighted_f", "e_measure"


def noisy_pair(seed):
    rng = np.random.default_rng(seed)
    truth = np.zeros((23, 31), bool)
    top, left = rng.integers(0, 15, 2)
    truth[top : top + rng.integers(2, 12), left : left + rng.integers(2, 20)] = True
    values = np.roll(truth, rng.integers(3), 1) * rng.random() + rng.normal(0, rng.random() / 3, truth.shape)
    return (values.clip(0, 1) * 255).astype(np.uint8), truth


def scores(*pairs):
    scorer = Scorer()
    for levels, truth in pairs:
        scorer.add(levels, truth, np.ones_like(truth), levels.max() / 255, levels.max() > 127)
    return scorer.scores()


def square_truth():
    truth = np.zeros((10, 10), bool)
    truth[2:6, 2:7] = True
    return truth


# It caps NumPy's version, and so runs in an environment of its own.
PYSODMETRICS = """
import json, sys
import numpy as np, py_sod_metrics as peer

answers = []
for levels, truth in json.load(sys.stdin):
    results = {}
    for measure in (peer.Smeasure(), peer.WeightedFmeasure(), peer.Emeasure(), peer.MAE()):
        measure.step(np.array(levels) / 255, np.array(truth), normalize=False)
        results |= measure.get_results()
    answers.append([results["sm"], results["wfm"], results["em"]["curve"].mean(), results["mae"]])
print(json.dumps(answers))
"""


def test_structure_measures_equal_pysodmetrics():
    python = os.environ.get("PYSODMETRICS_PYTHON")
    if not python:
        pytest.skip("needs PYSODMETRICS_PYTHON: the interpreter of an environment that has PySODMetrics")
    truth = square_truth()
    special = [
        (truth * np.uint8(255), truth),
        (truth * np.uint8(0), truth),
        (truth * np.uint8(9), truth | True),
    ]
    # Wide frames: dark, then with a faint haze that reaches far from the object.
    for seed in range(4):
        levels, truth = (np.pad(plane, ((5, 9), (300, 250))) for plane in noisy_pair(seed))
        special += [(levels, truth), (levels | np.uint8(np.arange(truth.shape[1]) % 7), truth)]
    pairs = [*map(noisy_pair, range(20)), *special]
    request = json.dumps([[levels.tolist(), truth.tolist()] for levels, truth in pairs])
    answer = subprocess.check_output([python, "-I", "-c", PYSODMETRICS], input=request, text=True)
    for pair, expected in zip(pairs, json.loads(answer), strict=True):
        found = scores(pair)["fair_objects"]
        # Both sides are float64, and differ only in the order of their sums.
        assert [found[name] for name in (*STRUCTURE, "mae")] == pytest.approx(expected, abs=1e-9)


@given(st.lists(st.tuples(st.integers(0, 999), st.booleans()), min_size=1, max_size=4))
def test_authors_rules_equal_a_literal_reading(cases):
    pairs = [(levels, truth & keep) for seed, keep in cases for levels, truth in [noisy_pair(seed)]]
    found = scores(*pairs)["authors_all"]
    for kind in ("adaptive", "fixed"):
        rows = []
        for levels, truth in pairs:
            values, target = levels / 255, truth.astype(float)
            threshold = 0.5 if kind == "fixed" else values.mean() + values.std(ddof=1)
            marked = (values >= threshold).astype(float) if values.any() else values
            if not target.any():
                marked[0, 0] = target[0, 0] = 1
                marked, target = 1 - marked, 1 - target
            marked = marked >= marked.mean()
            both = (marked * target).sum()
            rows.append((both / marked.sum(), both / target.sum(), both / np.maximum(marked, target).sum()))
        precision, recall, iou = np.mean(rows, 0)
        assert found[f"iou_{kind}"] == pytest.approx(iou)
        assert found[f"f_{kind}"] == pytest.approx(1.3 * precision * recall / (0.3 * precision + recall or 1))


def test_an_empty_prediction_is_the_whole_image_only_to_the_authors():
    found = scores((np.zeros((10, 10), np.uint8), square_truth()))
    assert found["authors_objects"]["iou_fixed"] == found["authors_objects"]["iou_adaptive"] == 0.2
    assert found["fair_objects"]["iou_fixed"] == found["fair_objects"]["iou_adaptive"] == 0
    assert found["fair_objects"]["missed"] == 1


def test_a_full_prediction_on_an_empty_scene_is_right_only_to_the_authors():
    found = scores((np.full((10, 10), 255, np.uint8), np.zeros((10, 10), bool)))
    assert found["authors_all"]["iou_fixed"] == 0.99
    assert found["fair_empty"] == {"photos": 1, "mae": 1, "false_alarms": 1, "marked": 1}


def test_a_perfect_map_of_a_large_object_scores_one_by_fair_rules():
    truth = ~square_truth()
    found = scores((truth * np.uint8(255), truth))["fair_objects"]
    assert [found[name] for name in ("iou_adaptive", "f_fixed", "s_measure", "weighted_f")] == pytest.approx(
        [1] * 4
    )


def test_fair_accuracy_weighs_both_classes_equally():
    blank, truth = np.zeros((10, 10), np.uint8), square_truth()
    found = scores((blank, truth), *[(blank, truth & False)] * 3)
    assert (found["authors_all"]["accuracy"], found["fair_all"]["accuracy"]) == (0.75, 0.5)


def test_fair_rules_ignore_the_unknown_band():
    truth, known = square_truth(), np.ones((10, 10), bool)
    known[6] = False
    results = []
    for band in (0, 255):
        scorer = Scorer()
        scorer.add(np.where(known, truth * 255, band).astype(np.uint8), truth, known, 1, True)
        results.append(scorer.scores()["fair_objects"])
    assert results[0] == results[1]


def test_structure_measures_equal_values_from_pysodmetrics_1_6_2():
    """Runs where PySODMetrics, which caps NumPy's version, is not installed."""
    rows, columns = np.mgrid[:23, :31]
    truth = (rows - 9) ** 2 + (columns - 12) ** 2 < 40
    levels = (np.roll(truth, 2, 1) * 150 + (rows * 7 + columns * 13) % 90).astype(np.uint8)
    found = [scores((levels, truth))["fair_objects"][name] for name in STRUCTURE]
    assert found == pytest.approx([0.7003464552, 0.4408849299, 0.6179041616], abs=1e-9)
