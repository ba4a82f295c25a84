"""Several objects at once."""

import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import BOX, PHOTO, compose, ellipse, iou, texture
from scipy import sparse
from training.objects import contest, examples

from pgmcore import Config, _core, infer, infer_objects
from pgmcore.inputs.prompts import bounding_box
from pgmcore.models import weights
from pgmcore.objects import MOST_OBJECTS, compete
from reference import pipeline as reference

FRONT = ellipse(centre=(140, 100), radii=(34, 42))
BEHIND = ellipse(centre=(105, 90), radii=(75, 60)) & ~FRONT
PAIR = np.where(FRONT[..., None], texture(FRONT.shape, (230, 200, 60), 3).astype(np.uint8), compose(BEHIND))
PAIR_BOXES = [bounding_box(BEHIND), bounding_box(FRONT)]
COFFEE = skimage.data.coffee()[::3, ::3]
COFFEE_BOXES = [(55, 3, 140, 107), (23, 20, 163, 132), (105, 20, 145, 112)]


@pytest.mark.parametrize("order", [1, -1])
def test_the_object_in_front_is_cut_out_of_the_one_behind(simd_level, order):
    assert (infer(PAIR, PAIR_BOXES[0]).mask & FRONT).sum() > 0.3 * FRONT.sum()
    behind, front = infer_objects(PAIR, PAIR_BOXES[::order])[::order]
    assert iou(behind.mask, BEHIND) > 0.95 and iou(front.mask, FRONT) > 0.95
    assert behind.alpha[100, 140] == 0 and front.alpha[100, 140] == 1


@st.composite
def boxes(draw):
    x0, y0 = draw(st.integers(0, 199)), draw(st.integers(0, 133))
    return x0, y0, draw(st.integers(x0 + 1, 200)), draw(st.integers(y0 + 1, 134))


@given(st.lists(boxes(), min_size=1, max_size=6), st.booleans())
def test_each_claimed_pixel_goes_to_exactly_one_box_that_holds_it(boxes, transparent):
    image = np.dstack([COFFEE, 255 * (COFFEE[..., 1] > 40).astype(np.uint8)]) if transparent else COFFEE
    results = infer_objects(image, boxes, threads=1)
    alone = np.array([infer(image, box, threads=1).mask for box in boxes])
    owners = np.sum([result.mask for result in results], 0)
    # Only a repeat's claim lapses, and most of that is an earlier box's too.
    firsts = [
        not any((mask & other).sum() >= 0.8 * (mask | other).sum() for other in alone[:k])
        for k, mask in enumerate(alone)
    ]
    assert (alone[firsts].any(0) <= owners).all() and (owners <= alone.any(0)).all()
    for result, (x0, y0, x1, y1) in zip(results, boxes, strict=True):
        assert result.mask[y0:y1, x0:x1].sum() == result.mask.sum()
        assert ("empty" in result.flags) == (not result.mask.any())


def test_an_object_without_rivals_is_as_infer_cuts_it():
    result = infer_objects(PHOTO, [BOX, (0, 0, 30, 30), (10, 10, 40, 40)])[0]
    np.testing.assert_array_equal(result.probability, infer(PHOTO, BOX).probability)
    assert infer_objects(PHOTO, []) == []


@pytest.mark.parametrize("shift", [(0, 0, 0, 0), (4, -3, 5, 2), (-6, -6, 6, 6)])
def test_a_second_box_round_one_object_leaves_it_whole_to_the_first(shift):
    first, second = infer_objects(PHOTO, np.array([BOX, np.add(BOX, shift)]))
    np.testing.assert_array_equal(first.mask, infer(PHOTO, BOX).mask)
    assert (second.flags, second.score, second.mask.any()) == ({"empty"}, 0, False)


@pytest.mark.parametrize("config", [None, Config.paper(votes=1)])
def test_the_threads_make_no_difference(config):
    one, four = (infer_objects(COFFEE, COFFEE_BOXES, config=config, threads=threads) for threads in (1, 4))
    np.testing.assert_array_equal([each.probability for each in one], [each.probability for each in four])


def test_a_very_tall_image():
    upper, lower = infer_objects(np.resize(PHOTO, (3000, 2, 3)), [(0, 0, 2, 2000), (0, 1500, 2, 2400)])
    assert upper.mask.any() and not (upper.mask & lower.mask).any()


def test_bad_boxes_are_named():
    with pytest.raises(ValueError, match=r"inverted.*\n.*box 1"):
        infer_objects(PHOTO, [BOX, (9, 9, 1, 1)])
    with pytest.raises(ValueError, match="four numbers"):
        infer_objects(PHOTO, [None])
    with pytest.raises(ValueError, match="at most 20,000"):
        infer_objects(PHOTO, [BOX] * (MOST_OBJECTS + 1))


def test_the_fields_follow_the_mean_field_equations(simd_level):
    arrays = weights.read(weights.OBJECTS)
    results = [infer(COFFEE, box) for box in COFFEE_BOXES]
    networks = _core.ContestNetworks(weights.core_networks(arrays))
    taps = [tapped for _, tapped in compete(results, COFFEE_BOXES, networks, 1, taps=True)]
    potts, unaries = [], []
    for tapped in taps:
        squares = reference.network(arrays, "pairwise", tapped["edge_features"][:, None])[:, 0] ** 2
        shape = (len(tapped["field"]),) * 2
        uppers = [sparse.csr_array((squares[:, c], tapped["edges"].T), shape=shape) for c in (0, 1)]
        weight, mixing = (upper + upper.T for upper in uppers)
        mixing = mixing / (mixing.sum(1) + 0.1)[:, None]
        potts.append(weight)
        unaries.append(
            reference.network(arrays, "unary", tapped["node_features"][:, None], mixing=mixing)[:, 0, 0]
        )
    fields = list(unaries)
    for _ in range(_core.CONTEST_STEPS):
        odds = [
            np.exp(f.clip(-15, 15)) * (np.arange(len(f)) < t["inside"])
            for f, t in zip(fields, taps, strict=True)
        ]
        for k, tapped in enumerate(taps):
            rivals = [sum(odds[other][node] for other, node in row if other >= 0) for row in tapped["rivals"]]
            fields[k] = unaries[k] + potts[k] @ ((odds[k] - 1) / (1 + odds[k] + rivals))
    for field, tapped in zip(fields, taps, strict=True):
        np.testing.assert_allclose(tapped["field"], field, atol=1e-3)


def test_training_sees_the_fields_of_the_core():
    torch.manual_seed(0)
    twin, results = contest.Contest(), [infer(PAIR, box) for box in PAIR_BOXES]
    example = examples.example_of([BEHIND, FRONT], PAIR_BOXES, results, twin.core(), np.random.default_rng(0))
    expected = [tapped["field"] for _, tapped in compete(results, PAIR_BOXES, twin.core(), 1, taps=True)]
    batch = examples.joined([example, example])
    # The weights and the examples are stored in 16 bits.
    np.testing.assert_allclose(twin(batch)[0].detach(), np.concatenate(expected * 2), atol=1e-2)
    alone = [iou(result.mask, truth) for result, truth in zip(results, [BEHIND, FRONT], strict=True)]
    np.testing.assert_allclose(contest.ious(batch.logits > 0, batch), alone * 2, atol=0.03)
