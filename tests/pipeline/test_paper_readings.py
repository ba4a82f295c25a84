"""What the colour potentials do where the paper leaves room. `test_stages.py` has its equations."""

import numpy as np
import pytest
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import BOX, PHOTO, TRUTH, iou
from scipy import sparse

from pgmcore import Config, _core, infer
from pgmcore.engine import Engine
from reference import pipeline as reference

COFFEE, CUP = skimage.data.coffee()[::5, ::5], (14, 2, 98, 79)


def first_round(image, box, marks=None, **changes):
    engine = Engine(Config.paper(votes=1, rounds=1, **changes), 1, "cpu")
    return engine.run([_core.Request(image, 255, box, marks)], taps=True)[0]


def adjacency(taps):
    return sparse.csr_array((np.ones(len(taps["neighbour"])), taps["neighbour"], taps["row_start"])).toarray()


def assert_fitted_to(mixture, taps, nodes):
    colours = taps["lab"][:, nodes[taps["labels"]]]
    np.testing.assert_allclose(mixture[:, 0] @ mixture[:, 1:4], colours.mean(1, float), atol=1e-3)


def test_the_ring_and_the_third_least_like_it_start_the_mixtures():
    cut = first_round(COFFEE, CUP)
    taps, free = cut.taps, cut.taps["clamp"] == 0
    divergence = reference.mixture_divergence(
        *reference.gaussians(taps["lab"], taps["labels"]), cut.mixtures[0]
    )
    least = np.quantile(divergence[taps["labels"]][free[taps["labels"]]], 2 / 3, method="higher")
    assert_fitted_to(cut.mixtures[0], taps, ~free)
    assert_fitted_to(cut.mixtures[1], taps, free & (divergence >= least))


def test_the_whole_box_can_start_the_foreground():
    cut = first_round(COFFEE, CUP, start="box")
    assert_fitted_to(cut.mixtures[1], cut.taps, cut.taps["clamp"] == 0)


def test_without_a_ring_the_rim_starts_the_background_and_the_rest_the_foreground():
    cut = first_round(COFFEE, (0, 0, 120, 80))
    labels = cut.taps["labels"]
    on_rim = np.isin(np.arange(labels.max() + 1), [*labels[[0, -1]].flat, *labels[:, [0, -1]].flat])
    assert_fitted_to(cut.mixtures[0], cut.taps, on_rim)
    assert_fitted_to(cut.mixtures[1], cut.taps, ~on_rim)


def test_a_marked_area_keeps_the_nodes_it_half_covers_and_those_at_its_rim_train_the_background():
    marks = np.zeros(COFFEE.shape[:2], np.int8)
    marks[:, :41] = marks[20:60, 90] = -1
    cut = first_round(COFFEE, (0, 0, 120, 80), marks)
    labels, touching = cut.taps["labels"], adjacency(cut.taps)
    share = np.bincount(labels.ravel(), -marks.ravel()) / np.bincount(labels.ravel())
    grazed = (share < 0.5) & (touching @ (share >= 0.5) > 0)
    known = (share > 0) & ~grazed
    assert (share[grazed] > 0).any() and (share[known] < 0.5).any()
    np.testing.assert_array_equal(cut.taps["clamp"] < 0, known)
    assert_fitted_to(cut.mixtures[0], cut.taps, known & (touching @ ~known > 0))


@settings(max_examples=20)
@given(st.integers(1, 60), st.integers(1, 60))
def test_second_neighbours_are_joined_once(width, height):
    box = (30, 10, 30 + width, 10 + height)
    first, second = (
        adjacency(first_round(COFFEE, box, second_neighbors=wide).taps) for wide in (False, True)
    )
    np.testing.assert_array_equal(second, (first + first @ first > 0) & ~np.eye(len(first), dtype=bool))


def test_a_small_box_gets_fewer_superpixels_and_votes():
    assert 80 < first_round(COFFEE, (30, 10, 70, 30)).taps["inside"] < 120
    # BOX holds 15,776 pixels.
    one, three, ten = (infer(PHOTO, BOX, config=Config.paper(votes=n)).probability for n in (1, 3, 10))
    assert np.array_equal(three, ten) and not np.array_equal(one, three)


def test_a_thumbnails_object_is_not_lost_to_the_ring():
    assert iou(infer(PHOTO[::10, ::10], (5, 3, 19, 15), config=Config.paper()).mask, TRUTH[::10, ::10]) > 0.9


def test_each_solver_has_lambda_on_its_own_scale():
    assert Config.paper(solver="power").unary_weight < Config.paper(solver="lbp").unary_weight
    assert Config.paper(solver="lbp", unary_weight=0.1).unary_weight == 0.1


@pytest.mark.parametrize("potentials", ["learned", "colour"])
@pytest.mark.parametrize("superpixels", [1, 5])
def test_large_superpixels_of_two_colours_stay_regular(potentials, superpixels):
    speckle = np.random.default_rng(0).integers(0, 2, (500, 500))
    for colours in ([0, 0, 255], [255, 255, 0]), ([0, 255, 0], [255, 0, 255]), ([255, 0, 0], [0, 0, 0]):
        result = infer(
            np.uint8(colours)[speckle], config=Config(potentials=potentials, superpixels=superpixels)
        )
        assert np.isfinite(result.probability).all()
