"""The training code sees the function that the core runs."""

import cv2
import numpy as np
import pytest
import skimage.data
import torch
from scenes import PHOTO, TRUTH
from training.cutout import average, graph_networks, pixel_networks, predictor_training, score_network
from training.cutout.best import BestTrainee
from training.cutout.episodes import Episode, View
from training.cutout.image_network import FastTrainee
from training.cutout.networks import untrained
from training.cutout.photos import Corpus
from training.cutout.regions import random_regions
from training.cutout.sets import SETS
from training.cutout.users import Core
from training.cutout.variations import BOX_KINDS, random_case

from pgmcore import _core
from pgmcore.models import load, weights

COFFEE, BOX = skimage.data.coffee(), (70, 10, 488, 395)
FAST = {name: array for name, array in load("fast").weights.items() if name.startswith("image.")}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Every set holds one photo, with the two halves of its object as labels."""
    folder = tmp_path_factory.mktemp("sets")
    labels = (TRUTH * (1 + (np.arange(TRUTH.shape[1]) > 120))).astype(np.uint8)
    arrays = {"0 a image": cv2.imencode(".jpg", PHOTO)[1], "0 a labels": cv2.imencode(".png", labels)[1]}
    for name in SETS:
        np.savez(folder / f"{name}.npz", **arrays)
    return Corpus(folder, SETS, held_out=False)


def episodes(trainee, corpus):
    rng = np.random.default_rng(0)
    views = [predictor_training.view_of(trainee, *random_case(corpus, kind, rng), kind) for kind in BOX_KINDS]
    return [Episode.start(view, rng) for view in views]


def marked_taps(predictor, networks):
    marks = np.zeros(COFFEE.shape[:2], np.int8)
    marks[100, 200:300], marks[300, 100:200] = 1, -1
    return Core(predictor, networks).run([_core.Request(COFFEE, 255, BOX, marks)])[0].taps


def test_the_restored_fast_predictor_and_the_unrolled_solver_match_the_core(corpus):
    torch.manual_seed(0)
    trainee, networks = FastTrainee(), untrained()
    trainee.start(load("fast").weights, episodes(trainee, corpus))
    taps = marked_taps(trainee.export(), networks)
    inputs = _core.network_inputs(taps["colours"], taps["prompt_planes"], tuple(taps["window"]), BOX)
    with torch.no_grad():
        output = trainee.network(*(torch.from_numpy(each)[None].permute(0, 3, 1, 2) for each in inputs))
        graph = graph_networks.graph_of(taps, np.zeros(COFFEE.shape[:2], np.uint8))
        _, probability = graph_networks.Potentials(networks["pairwise"], networks["unary"])(graph)
    # The image network is stored in 8 bits and the others in 16.
    expected = output[0].permute(1, 2, 0).numpy()
    for found in (taps, marked_taps(FAST, networks)):
        assert abs(found["prediction"] - expected).mean() < 0.01 * expected.std()
    np.testing.assert_allclose(taps["probability"], probability, atol=5e-3)


def test_the_restored_head_of_best_matches_the_shipped_one_and_its_trainable_form(dinov2_file):
    torch.manual_seed(0)
    trainee = BestTrainee()
    trainee.start(load("best").weights, [])
    taps = marked_taps(trainee.export(), untrained())
    shipped = marked_taps(load("best").weights, untrained())
    np.testing.assert_allclose(taps["prediction"], shipped["prediction"], atol=1e-2)
    colours, planes = (torch.from_numpy(taps[name])[None] for name in ("colours", "prompt_planes"))
    with torch.no_grad():
        expected = trainee.predict(colours, trainee.encode(taps["colours"])[None], planes)
    # Training keeps the tokens in bfloat16, and the file its weights in float16.
    np.testing.assert_allclose(taps["prediction"][..., 0], expected.logits[0, 0], atol=0.2)
    np.testing.assert_allclose(taps["prediction"][..., -1], expected.iou_logit.item() / 2, atol=0.02)


def test_a_predictor_averaged_with_its_triple_is_its_double(tmp_path):
    first = load("fast").weights
    tripled = {name: 3 * first[name] for name in ("image.scales", "image.biases")}
    np.savez(tmp_path / "tripled.npz", **{**first, **tripled})
    average.main(
        [str(weights.shipped("fast")), str(tmp_path / "tripled.npz"), "-o", str(tmp_path / "mean.npz")]
    )
    mean = weights.read(tmp_path / "mean.npz")
    found, single = (
        each["image.weights"] * each["image.scales"].repeat(each["image.lengths"]) for each in (mean, first)
    )
    np.testing.assert_allclose(found, 2 * single, rtol=1e-5, atol=1e-12)
    np.testing.assert_allclose(mean["image.biases"], 2 * first["image.biases"], rtol=1e-5, atol=1e-12)


def test_simulated_marks_agree_with_the_truth_and_the_loss_reaches_every_weight(corpus):
    trainee, rng = FastTrainee(), np.random.default_rng(0)
    batch = episodes(trainee, corpus)
    for episode in batch:
        episode.correct(np.roll(episode.truth, 9, 0) > 127, rng)
        marked = episode.marks != 0
        assert marked.any() and ((episode.marks > 0) == (episode.truth > 127))[marked].all()
    predictor_training.loss_of(*predictor_training.predict(trainee, batch), batch).backward()
    assert all(weight.grad.isfinite().all() for weight in trainee.network.parameters())


def test_a_part_follows_the_tokens_roughly_and_the_colours_exactly():
    rng = np.random.default_rng(0)
    masks, colours = np.zeros((128, 128, 3), np.uint8), np.zeros((256, 256, 3), np.uint8)
    masks[16:112, 32:96, 0] = 255
    colours[32:124, 64:192], colours[124:224, 64:192] = (220, 170, 140), (40, 60, 200)
    tokens = np.eye(2, dtype=np.float32)[np.indices((16, 16))[0] // 8]  # They change at row 128, not 124.
    box = (0, 0, 256, 256)
    view = View(box, box, colours, np.ones((256, 256)), masks, "found", False, True, False)
    view.regions = [region for _ in range(20) for region in random_regions(view, tokens, rng)]
    rows = np.array([np.flatnonzero(region[:, 64] > 127)[[0, -1]] for region in view.regions])
    assert len(rows) and np.minimum(abs(rows - (16, 61)).max(1), abs(rows - (62, 111)).max(1)).max() <= 1
    assert not any(random_regions(view, np.ones_like(tokens), rng) for _ in range(20))

    episode = Episode.start(view, rng, "reshape")
    assert episode.marks.any() and not episode.traced


def test_the_later_stages_learn_and_resume(corpus, tmp_path, capsys):
    torch.manual_seed(0)
    networks, corpora = untrained(), (corpus, corpus)
    core = Core(FAST, networks)
    pixel_networks.train("first_matte", core, networks["first_matte"], corpora, 400, tmp_path / "matte.pt")
    before, _, after = capsys.readouterr().out.split()[-3:]
    assert float(after) < float(before)
    graph_networks.train(FAST, networks, corpora, 4, tmp_path / "graph.pt")
    score_network.train(core, networks["score"], corpora, 8, tmp_path / "score.pt")
    resumed = untrained()["score"]
    score_network.train(core, resumed, corpora, 8, tmp_path / "score.pt")
    torch.testing.assert_close(resumed.state_dict(), networks["score"].state_dict())
