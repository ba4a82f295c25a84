import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch
from anet_scenes import scene, table
from PIL import Image

import anet
from anet.model.config import Config
from anet.model.prediction import Predictor
from anet.model.preprocess import rgb_pixels, square
from anet.model.storage import checkpoint_file, read_config, read_tensors


def test_the_shipped_weights_are_small_and_fit_the_default_stream():
    config, weights = read_config(None), read_tensors(checkpoint_file(None))[0]
    layers = anet.ANet(pretrained=False, outcomes=3).state_dict()
    assert {name: w.shape for name, w in weights.items()} == {
        name: w.shape for name, w in layers.items() if not name.startswith("stream.encoder.")
    }
    assert (config.stream, config.size, config.second_look) == ("dinov2", 392, True)
    assert checkpoint_file(None).stat().st_size < 6e6


@pytest.fixture(scope="module")
def shipped(dinov2_file):
    return anet.load_predictor()


def iou(found, truth):
    return (found & truth).sum() / (found | truth).sum()


# A photo or two under what was measured on these.
@pytest.mark.parametrize(
    ("folder", "wanted", "least"),
    [
        ("camo/test", {"present"}, 0.95),
        ("coco-negatives/test", {"visible", "empty"}, 0.95),
        ("empty-scenes", {"empty"}, 0.78),
        ("trap-animals", {"present", "visible"}, 0.94),
    ],
)
def test_the_shipped_model_tells_the_outcomes_apart(shipped, shared_data, folder, wanted, least):
    photos = sorted((shared_data / folder / "images").iterdir())
    some = photos[:: len(photos) // 36]
    assert np.mean([shipped.predict(photo).status in wanted for photo in some]) >= least


@pytest.mark.parametrize("level", [0, 20, 128, 255])
def test_a_flat_picture_is_empty(shipped, level):
    found = shipped.predict(np.full((300, 400, 3), level, np.uint8))
    assert (found.status, found.objects) == ("empty", []) and found.presence < 0.05


def test_a_plain_person_is_visible_with_an_outline_and_a_dark_map(shipped):
    found = shipped.predict(skimage.data.astronaut())
    assert found.status == "visible" and not found.present and found.map.max() < 0.2
    assert found.mask[120, 220] and found.objects[0].confidence > 0.5


def test_a_small_object_in_a_large_frame_is_outlined_as_when_alone(shipped, shared_data):
    camo = shared_data / "camo/test"
    sample = anet.find_samples(camo / "images", camo / "masks")[0]
    photo, truth = (np.asarray(Image.open(path).resize((300, 220))) for path in (sample.image, sample.mask))
    frame = np.array(Image.fromarray(photo[:40]).resize((3000, 2200)))
    frame[1000:1220, 1400:1700] = photo
    assert iou(shipped.predict(frame).map > 0.5, np.pad(truth > 127, ((1000, 980), (1400, 1300)))) > 0.8


def test_the_shipped_model_needs_no_torch_and_equals_it(dinov2_file, tmp_path):
    photo = Path(__file__).parents[2] / "docs/comparison.jpg"
    code = (
        "import sys; sys.modules.update(torch=None, timm=None); from anet.cli import main; sys.exit(main())"
    )
    subprocess.run(
        [sys.executable, "-c", code, "predict", photo, "-o", tmp_path, "--no-second-look"], check=True
    )
    images = square(rgb_pixels(photo), 392)[None] / np.float32(255)
    expected = anet.load().logits(torch.from_numpy(images))
    # float32 sums in another order.
    for ours, theirs in zip(anet.load_predictor(engine="onnx").logits(images), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3)
    presence = float(expected[1].softmax(1)[0, 1])
    assert float(table(tmp_path)[0]["presence"]) == pytest.approx(presence, abs=0.1)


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
