"""Each stage against its float64 twin, on every SIMD level."""

import numpy as np
import pytest
import skimage.color
import skimage.data
import skimage.measure
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import pgmcore
from pgmcore import Config, _core
from pgmcore.engine import Engine
from pgmcore.models import Model, load
from reference import pipeline as reference
from reference.gaussian_kl import gaussian_kl

PHOTO, BOX = skimage.data.coffee(), (71, 10, 488, 395)
SMALL, SMALL_BOX = PHOTO[::5, ::5], (14, 2, 98, 79)
WEIGHTS = load("fast").weights


def network_inputs(image, box=None):
    colours, planes, window = _core.predictor_inputs(_core.Request(image, 255, box), 192)
    return _core.network_inputs(
        colours, planes if load("fast").core.reads_marks else None, window, box or window
    )


def tapped(image, box, config=None, marks=None):
    return Engine(config, 1, "cpu").run([_core.Request(image, 255, box, marks)], taps=True)[0].taps


def test_lab_matches_scikit_image(simd_level):
    colours = np.concatenate(
        [np.random.default_rng(0).uniform(0, 255, (2001, 3)), np.arange(256).repeat(3).reshape(-1, 3)]
    )
    # The gamma fit's 5e-4 becomes a third of that in each response, and a* scales their difference by 500.
    np.testing.assert_allclose(_core.to_lab(colours), skimage.color.rgb2lab(colours / 255), atol=0.17)


def test_each_pyramid_level_is_the_rounded_mean_of_the_last(simd_level):
    stages = tapped(np.tile(PHOTO, (2, 2, 1))[:777, :1001], (30, 30, 990, 760))
    assert len(stages["levels"]) == 3
    np.testing.assert_array_equal(
        stages["levels"][0], np.tile(PHOTO, (2, 2, 1))[:777, :1001].transpose(2, 0, 1)
    )
    for fine, coarse in zip(stages["levels"], stages["levels"][1:], strict=False):
        np.testing.assert_array_equal(coarse, np.floor(reference.halve(fine) + 0.5))


@pytest.mark.parametrize("shape", [(1, 1), (7, 9), (33, 250), (230, 241), (1, 1800), (1000, 2)])
def test_the_grid_is_a_tent_filtered_copy_of_the_window(simd_level, shape):
    image = np.resize(PHOTO, (*shape, 3))
    colours = network_inputs(image)[0]
    rows, columns = (reference.tent_matrix(size, size, 192) for size in shape)
    expected = rows @ image.transpose(2, 0, 1) @ columns.T / 255
    expected = (expected.transpose(1, 2, 0) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    np.testing.assert_allclose(colours[..., :3], expected, atol=1e-5)


def test_gradient_gaussians_and_edges(simd_level):
    stages = tapped(SMALL, SMALL_BOX, Config.paper(votes=1))
    # The core truncates to whole levels.
    assert abs(reference.gradient(stages["lab"]) - 0.499 - stages["gradient"]).max() < 0.502
    means, covariances = reference.gaussians(stages["lab"], stages["labels"])
    np.testing.assert_allclose(stages["gaussians"][:, :3], means, atol=1e-4)
    np.testing.assert_allclose(stages["gaussians"][:, 3:], covariances.reshape(-1, 9), rtol=1e-4, atol=1e-3)
    assert sorted(map(tuple, stages["edges"])) == sorted(reference.edges(stages["labels"]))


def test_superpixels_are_the_watershed_of_their_seeds(simd_level):
    stages = tapped(SMALL, (0, 0, 120, 80), Config.paper(votes=1))
    expected = reference.flood(stages["gradient"], [(y, x) for x, y in stages["seeds"]])
    np.testing.assert_array_equal(stages["labels"], expected)
    np.testing.assert_array_equal(pgmcore.superpixels(SMALL, 600), expected)


@pytest.mark.parametrize("superpixels", [1, 40, 900, 50_000])
@pytest.mark.parametrize("box", [SMALL_BOX, (0, 0, 120, 80), (50, 3, 51, 70)])
def test_a_models_superpixels_hold_their_seeds_and_keep_to_their_side_of_the_box(
    simd_level, box, superpixels
):
    stages = tapped(SMALL, box, Config(superpixels=superpixels))
    labels, (xs, ys) = stages["labels"], stages["seeds"].T
    np.testing.assert_array_equal(labels[ys, xs], np.arange(labels.max() + 1))
    inside = labels < stages["inside"]
    np.testing.assert_array_equal(inside, np.outer(inside.any(1), inside.any(0)))


def test_a_models_superpixels_are_the_cells_nearest_to_each_seed(simd_level):
    stages = tapped(PHOTO, (0, 0, 600, 400))
    # The core searches no path of more than four turns, and breaks ties its own way.
    assert (stages["labels"] == reference.nearest_seeds(stages["lab"], stages["seeds"])).mean() > 0.97


@pytest.mark.parametrize("share", [0.0002, 0.01, 0.9])
@pytest.mark.parametrize(("image", "box"), [(SMALL, SMALL_BOX), (PHOTO, BOX)], ids=["enlarged", "shrunk"])
def test_a_node_is_clamped_to_the_one_label_that_marks_it(image, box, share):
    marks = np.random.default_rng(0).choice(
        np.int8([-1, 0, 1]), image.shape[:2], p=[0.003, 0.997 - share, share]
    )
    stages = tapped(image, box, marks=marks)
    x0, y0, x1, y1 = stages["window"]
    rows, columns = (reference.cells_of_pixels(pixels, 192) for pixels in (y1 - y0, x1 - x0))
    front, back = (
        np.bincount(stages["labels"].ravel(), (rows @ (marks[y0:y1, x0:x1] == label) @ columns.T).ravel()) > 0
        for label in (1, -1)
    )
    inside = np.arange(len(front)) < stages["inside"]
    np.testing.assert_array_equal(stages["clamp"], np.where(inside, front * 1 - back, -1))


def test_no_superpixel_crosses_the_box():
    stages = tapped(SMALL, SMALL_BOX, Config.paper(votes=1))
    left, top = stages["window"][:2]
    inside = np.zeros(stages["labels"].shape, bool)
    inside[SMALL_BOX[1] - top : SMALL_BOX[3] - top, SMALL_BOX[0] - left : SMALL_BOX[2] - left] = True
    assert tuple(stages["window"]) == (4, 0, 108, 80)
    np.testing.assert_array_equal(stages["labels"] < stages["inside"], inside)


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 5000), st.integers(0, 2**32 - 1))
def test_superpixels_are_connected_and_numbered_without_gaps(height, width, count, seed):
    labels = pgmcore.superpixels(PHOTO[100 : 100 + height, 200 : 200 + width], count, seed=seed)
    assert labels.shape == (height, width)
    parts = skimage.measure.label(labels, background=-1, connectivity=1).max()
    assert parts == len(np.unique(labels)) == labels.max() + 1 <= 4 * count


def test_the_seed_changes_the_partition():
    first, second = (pgmcore.superpixels(PHOTO, 500, seed=seed) for seed in (0, 1))
    assert 450 < first.max() < 550
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("rounds", [1, 2])
def test_colour_unary_terms_follow_the_equations(simd_level, rounds):
    config = Config.paper(votes=1, rounds=rounds)
    request = _core.Request(SMALL, 255, SMALL_BOX)
    stages, before = (
        tapped(SMALL, SMALL_BOX, config),
        tapped(SMALL, SMALL_BOX, Config.paper(votes=1, rounds=1)),
    )
    means, covariances = reference.gaussians(stages["lab"], stages["labels"])
    mixtures = Engine(config, 1, "cpu").run([request])[0].mixtures
    back, front = (reference.mixture_divergence(means, covariances, mixture) for mixture in mixtures)
    if rounds == 1:
        # Eq. 5 with one bandwidth, the median of Eq. 8, which lies among the foreground's own divergences.
        steep = (stages["unary"] > 0.01) & (stages["unary"] < 0.99) & (abs(back - front) > 0.5)
        bandwidths = (back - front)[steep] / np.log(stages["unary"][steep] / (1 - stages["unary"][steep]))
        np.testing.assert_allclose(bandwidths, np.median(bandwidths), rtol=1e-2)
        assert front.min() < np.median(bandwidths) < np.median(front)
    else:
        chosen = before["probability"] > 0.5
        densities = [
            np.exp(-d / d[own].mean()) / d[own].mean() ** 1.5 for d, own in ((front, chosen), (back, ~chosen))
        ]
        np.testing.assert_allclose(stages["unary"], densities[0] / sum(densities), atol=1e-3)


def ends_of_entries(stages):
    return np.arange(len(stages["unary"])).repeat(np.diff(stages["row_start"])), stages["neighbour"]


@pytest.mark.parametrize("rounds", [1, 2])
def test_pairwise_bandwidths_follow_the_equations(rounds):
    stages = tapped(SMALL, SMALL_BOX, Config.paper(votes=1, rounds=rounds))
    labels = (tapped(SMALL, SMALL_BOX, Config.paper(votes=1, rounds=1))["probability"] > 0.5).astype(int)
    divergence = gaussian_kl(*reference.gaussians(stages["lab"], stages["labels"]) * 2, symmetric="min")
    kinds, ends = labels[:, None] + labels, ends_of_entries(stages)
    telling = (stages["same"] > 0.01) & (stages["same"] < 0.49)
    for kind in range(3):
        chosen = telling & (kinds[ends] == kind)
        bandwidths = divergence[ends][chosen] / -np.log(2 * stages["same"][chosen])
        assert chosen.any()
        if rounds == 2 and kind != 1:
            expected = divergence[ends][kinds[ends] == kind].sum() / np.count_nonzero(labels == kind // 2)
            np.testing.assert_allclose(bandwidths, expected, rtol=1e-2)
        else:
            # The core samples over 600 pairs, so its median's rank has a standard deviation of 0.02.
            among = divergence if rounds == 1 else divergence[kinds == 1]
            assert 0.44 < (among < bandwidths.mean()).mean() < 0.56


def test_coarse_marginals_weight_the_pairs():
    stages = tapped(SMALL, SMALL_BOX, Config.paper(votes=1, rounds=1, multiscale=True))
    coarse = tapped(SMALL, SMALL_BOX, Config.paper(votes=1, rounds=1, superpixels=150, seed=1))
    labels = stages["labels"].ravel()
    marginals = np.bincount(labels, coarse["probability"][coarse["labels"]].ravel()) / np.bincount(labels)
    here, there = (marginals.clip(0.1, 0.9)[end] for end in ends_of_entries(stages))
    expected = stages["same"] * [(1 - here) * (1 - there), here * there]
    np.testing.assert_allclose(stages["same_by_label"], expected, atol=1e-5)


def test_the_background_alone_can_start():
    config = Config.paper(votes=1, rounds=1, start="background")
    stages = tapped(SMALL, SMALL_BOX, config)
    back, front = Engine(config, 1, "cpu").run([_core.Request(SMALL, 255, SMALL_BOX)])[0].mixtures
    divergence = reference.mixture_divergence(*reference.gaussians(stages["lab"], stages["labels"]), back)
    bandwidth = np.quantile(divergence[stages["inside"] :], 0.5, method="higher")
    assert len(front) == 0
    np.testing.assert_allclose(stages["unary"], 1 - np.exp(-divergence / bandwidth), atol=1e-4)


def test_mixtures_hold_the_moments_of_their_pixels(simd_level):
    config = Config.paper(votes=1, rounds=2)
    stages = tapped(SMALL, SMALL_BOX, Config.paper(votes=1, rounds=1))
    mixtures = Engine(config, 1, "cpu").run([_core.Request(SMALL, 255, SMALL_BOX)])[0].mixtures
    for label, mixture in enumerate(mixtures):
        colours = stages["lab"][:, (stages["probability"] > 0.5)[stages["labels"]] == label].astype(float)
        weights, means = mixture[:, 0], mixture[:, 1:4]
        offsets = means - weights @ means
        covariance = (weights @ mixture[:, 4:]).reshape(3, 3) + weights * offsets.T @ offsets
        assert len(mixture) == 3
        np.testing.assert_allclose(weights @ means, colours.mean(1), atol=1e-3)
        np.testing.assert_allclose(covariance, np.cov(colours, bias=True) + 0.1 * np.eye(3), rtol=1e-3)


def test_the_networks_match_their_twins(simd_level):
    stages = tapped(PHOTO, BOX)
    image = reference.network(WEIGHTS, "image", *network_inputs(PHOTO, BOX))
    # Some 60 layers, each with its inputs rounded to 2**-16 of their largest.
    np.testing.assert_allclose(stages["prediction"], image, atol=2e-2)
    assert abs(stages["prediction"] - image).mean() < 5e-4
    weights = reference.network(WEIGHTS, "pairwise", stages["edge_features"][:, None])[:, 0, 1] ** 2
    upper = sparse.csr_array((weights, stages["edges"].T), shape=(len(stages["unary"]),) * 2)
    mixing = (upper + upper.T) / ((upper + upper.T).sum(1) + 0.1)[:, None]
    logits = reference.network(WEIGHTS, "unary", stages["node_features"][:, None], mixing=mixing)[:, 0, 0]
    np.testing.assert_allclose(stages["unary"], 1 / (1 + np.exp(-logits)), atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (3, 17), (16, 16), (45, 71)])
@pytest.mark.parametrize(
    ("name", "band"), [("coarse_edge", ((1, 3, 6), 2, 8)), ("fine_edge", ((1, 2, 5), 2, 0))]
)
def test_edge_features(simd_level, shape, name, band):
    colours = PHOTO[60 : 60 + shape[0], 160 : 160 + shape[1]].transpose(2, 0, 1)
    ys, xs = np.indices(shape)
    logits = (90 * np.sin(xs / 9 + ys / 7)).astype(np.int8)
    detail = np.random.default_rng(0).integers(-50, 50, shape, np.int8)
    positions, features = _core.band_features(list(colours), logits, detail, name)
    wanted, expected = reference.band(colours, logits, detail, *band)
    np.testing.assert_array_equal(np.sort(positions), np.flatnonzero(wanted))
    # Where one label is all but absent, its mean colour is a ratio of float32 differences.
    np.testing.assert_allclose(features, expected.reshape(-1, 16)[positions], atol=2e-2)
    assert abs(features - expected.reshape(-1, 16)[positions]).sum() <= 1e-4 * features.size


def test_the_taps_hold_the_logits_that_enter_each_edge_level():
    taps = tapped(np.tile(PHOTO, (2, 2, 1)), (30, 30, 990, 760))
    logits, colours = taps["level_logits"][0].copy(), taps["levels"][-1]
    positions, features = _core.band_features(list(colours), logits, taps["detail"], "coarse_edge")
    change = _core.LOGIT_SCALE * reference.network(WEIGHTS, "coarse_edge", features[:, None])[:, 0, 0]
    logits.flat[positions] = (logits.flat[positions] + change).round().clip(-126, 126)
    expected = _core.double_logits(reference.calm(logits).astype(np.int8), *taps["levels"][-2].shape[:0:-1])
    assert [each.shape for each in taps["level_logits"]] == [
        level.shape[1:] for level in taps["levels"][::-1]
    ]
    # Float32 and float64 round a few logits differently.
    assert (taps["level_logits"][1] != expected).mean() < 1e-4


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (5, 64), (40, 131)])
def test_doubling_is_bilinear(simd_level, shape):
    logits = np.random.default_rng(0).integers(-126, 127, [(side + 1) // 2 for side in shape], np.int8)
    expected = reference.double(logits)[: shape[0], : shape[1]]
    assert abs(_core.double_logits(logits, shape[1], shape[0]) - expected).max() <= 0.5 + 1e-9


@pytest.mark.parametrize("shape", [(1, 1), (3, 33), (60, 131)])
def test_doubt_is_calmed_and_specks_are_removed(simd_level, shape):
    noise = np.random.default_rng(0).normal(0, 8, shape)
    logits = (noise + 30 * np.sin(np.arange(shape[1]) / 20)).astype(np.int8)
    np.testing.assert_array_equal(_core.calm_doubt(logits), reference.calm(logits))
    np.testing.assert_array_equal(_core.remove_specks(logits, 2) > 0, reference.without_specks(logits, 2))


@given(st.lists(st.tuples(st.floats(-20, 60), st.floats(-20, 50)), min_size=1, max_size=4), st.floats(0, 12))
def test_a_stroke_marks_the_pixels_within_its_radius(points, radius):
    marks, points = np.zeros((30, 40), np.int8), np.array(points)
    x0, y0, x1, y1 = _core.paint_stroke(marks, points, radius, True)
    beyond = reference.stroke(marks.shape, points, radius)
    assert marks[beyond < -1e-6].all()
    # The pixel that holds a point is marked too, and lies at most 0.71 from it.
    assert not marks[beyond > (0.21 if radius < 0.71 else 1e-6)].any()
    assert marks.sum() == marks[y0:y1, x0:x1].sum()


@given(
    st.sampled_from(["image", "unary", "fine_edge"]),
    st.integers(0, 10**6),
    st.integers(0, 7),
    st.integers(-2, 100),
)
def test_a_damaged_network_is_refused_or_runs(name, row, column, value):
    steps = WEIGHTS[f"{name}.steps"].copy()
    steps[row % len(steps), column] = value
    try:
        engine = Engine(None, 1, "cpu", Model({**WEIGHTS, f"{name}.steps": steps}))
        assert engine.run([_core.Request(SMALL, 255, SMALL_BOX)])[0].result.mask.shape == SMALL.shape[:2]
    except ValueError as error:
        assert "network" in str(error)


def test_weights_of_another_format_are_refused():
    with pytest.raises(ValueError, match="format 3"):
        Model({**WEIGHTS, "format_version": np.array(3)})
