import numpy as np
import pytest
from anet_scenes import scene

import anet
from anet.model.checkpoint import read_tensors
from anet.model.storage import checkpoint_file, read_config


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


def test_refining_changes_the_outline_but_not_the_presence(trained, backbone_folder):
    model = anet.load(trained, backbone_folder=backbone_folder)
    pixels, mask = scene(80, shape=(120, 160))
    plain, refined = model.predict(pixels), model.predict(pixels, refine=True)
    assert refined.presence == plain.presence and refined.map.max() <= refined.presence + 1e-6
    assert np.abs(refined.map - mask).mean() < np.abs(plain.map - mask).mean()


def test_every_public_name_resolves():
    assert all(getattr(anet, name) for name in anet.__all__) and set(anet.__all__) <= set(dir(anet))
    assert callable(anet.fuse) and not hasattr(anet, "nothing")
