import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from anet_scenes import scene, table

import anet
from anet.model.config import Config
from anet.model.prediction import Predictor, presence_of
from anet.model.preprocess import rgb_pixels, square
from anet.model.storage import checkpoint_file, read_config, read_tensors


def test_the_shipped_weights_are_small_and_fit_the_default_stream():
    config, weights = read_config(None), read_tensors(checkpoint_file(None))[0]
    layers = anet.ANet(pretrained=False).state_dict()
    assert {name: w.shape for name, w in weights.items()} == {
        name: w.shape for name, w in layers.items() if not name.startswith("stream.encoder.")
    }
    assert (config.stream, config.size) == ("dinov2", 392)
    assert checkpoint_file(None).stat().st_size < 6e6


def test_the_shipped_model_finds_an_animal_and_leaves_an_everyday_scene_dark(shared_data):
    try:
        model = anet.load()
    except OSError as error:
        pytest.skip(str(error))
    camo = shared_data / "camo/test"
    samples = anet.find_samples(camo / "images", camo / "masks", [shared_data / "coco-negatives/test/images"])
    found, empty = model.predict(samples[0].image), model.predict(samples[-1].image)
    marked, truth = found.map > 0.5, samples[0].truth(found.map.shape)[0]
    assert found.present and (marked & truth).sum() / (marked | truth).sum() > 0.6
    assert not empty.present and empty.map.max() < 0.1


def test_the_shipped_model_needs_no_torch_and_equals_it(dinov2_file, tmp_path):
    photo = Path(__file__).parents[2] / "docs/comparison.jpg"
    code = (
        "import sys; sys.modules.update(torch=None, timm=None); from anet.cli import main; sys.exit(main())"
    )
    subprocess.run([sys.executable, "-c", code, "predict", photo, "-o", tmp_path], check=True)
    images = square(rgb_pixels(photo), 392)[None] / np.float32(255)
    expected = anet.load().logits(torch.from_numpy(images))
    # float32 sums in another order.
    for ours, theirs in zip(anet.load_predictor(engine="onnx").logits(images), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3)
    assert float(table(tmp_path)[0]["presence"]) == pytest.approx(presence_of(expected[1]), abs=0.1)


class Drawn(Predictor):
    """Is sure of camouflage, and segments what is white."""

    config = Config("custom", "", 64, 1)

    def logits(self, images):
        return 20 * images[:, :1] - 10, np.array([[0, 9]])


def test_objects_are_the_separate_parts_and_none_means_empty():
    pixels = np.zeros((64, 64), np.uint8)
    nothing = Drawn().predict(pixels)
    assert nothing.presence > 0.99 and (nothing.present, nothing.status, nothing.objects) == (
        False,
        "empty",
        [],
    )
    pixels[2:8, 50:60] = pixels[20:50, 5:25] = pixels[60, 60] = 255
    found = Drawn().predict(pixels)
    assert [each[:2] for each in found.objects] == [((5, 20, 25, 50), 600), ((50, 2, 60, 8), 60)]
    assert found.status == "present" and 0.99 < found.objects[0].confidence <= found.presence


def test_refining_changes_the_outline_but_not_the_presence(trained, backbone_folder):
    model = anet.load(trained, backbone_folder=backbone_folder)
    pixels, mask = scene(80, shape=(120, 160))
    plain, refined = model.predict(pixels), model.predict(pixels, refine=True)
    assert refined.presence == plain.presence and refined.map.max() <= refined.presence + 1e-6
    assert np.abs(refined.map - mask).mean() < np.abs(plain.map - mask).mean()


def test_every_public_name_resolves():
    assert all(getattr(anet, name) for name in anet.__all__) and set(anet.__all__) <= set(dir(anet))
    assert callable(anet.fuse) and not hasattr(anet, "nothing")
