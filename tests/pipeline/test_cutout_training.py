"""The training code sees the function that the core runs."""

import numpy as np
import skimage.data
import torch
from scenes import PHOTO, TRUTH
from training.cutout import graph_networks, pixel_networks, score_network
from training.cutout.data import Photo
from training.cutout.networks import Core, untrained

from pgmcore import _core

PHOTOS = [Photo(PHOTO.copy(), TRUTH * np.uint8(255), True)]


def test_exported_networks_and_the_unrolled_solver_match_the_core():
    torch.manual_seed(0)
    networks = untrained()
    image, box = skimage.data.coffee(), (70, 10, 488, 395)
    inputs = [
        torch.from_numpy(array)[None].permute(0, 3, 1, 2)
        for array in _core.network_inputs(_core.Request(image, 255, box), 192)[:2]
    ]
    marks = np.zeros(image.shape[:2], np.int8)
    marks[100, 200:300], marks[300, 100:200] = 1, -1
    taps = Core(networks).taps(image, box, marks=marks)
    with torch.no_grad():
        features = networks["image"](*inputs)[0].permute(1, 2, 0).numpy()
        graph = graph_networks.graph_of(taps, np.zeros(image.shape[:2], np.uint8))
        _, probability = graph_networks.Potentials(networks["pairwise"], networks["unary"])(graph)
    # The image network is stored in 8 bits and the others in 16.
    assert abs(taps["prediction"] - features).mean() < 0.03 * features.std()
    np.testing.assert_allclose(taps["probability"], probability, atol=5e-3)


def test_the_later_stages_learn_and_resume(tmp_path, capsys):
    torch.manual_seed(0)
    networks = untrained()
    pixel_networks.train("first_matte", networks, PHOTOS, PHOTOS, 800, tmp_path / "matte.pt")
    before, _, after = capsys.readouterr().out.split()[-3:]
    assert float(after) < float(before)
    score_network.train(networks, PHOTOS, 5, tmp_path / "score.pt")
    resumed = untrained()
    score_network.train(resumed, PHOTOS, 5, tmp_path / "score.pt")
    torch.testing.assert_close(resumed["score"].state_dict(), networks["score"].state_dict())
