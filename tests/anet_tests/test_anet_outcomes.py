"""The third outcome, the second look, and training without masks."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from anet_scenes import QUICK, put, scene, table, tiny_vit
from PIL import Image

import anet
from anet.cli import main
from anet.model.config import Config
from anet.model.looks import MOST_LOOKS, Look, look_closer
from anet.model.prediction import Predictor
from anet.training.boxes import masks_from_boxes


class ByColour(Predictor):
    """Segments what is bright. Red is camouflaged and green is plain; a blue decoy fools it from afar."""

    def __init__(self, second_look=True):
        self.config = Config("custom", "", 64, 1, outcomes=3, second_look=second_look)
        self.passes = 0

    def as_input(self, images):
        return images

    def logits(self, images):
        self.passes += 1
        red, green, blue = (float(plane.max() > 0.5) for plane in images[0])
        decoy = blue and images[0, 2].mean() < 0.05
        return 20 * images.max(1, keepdims=True) - 10, np.array([[10, 20 * red, 20 * green + 14 * decoy]])


def frame(side, *squares):
    pixels = np.zeros((side * 3 // 4, side, 3), np.uint8)
    for x, y, size, channel in squares:
        pixels[y : y + size, x : x + size, channel] = 255
    return pixels


@pytest.mark.parametrize(("channel", "status"), [(0, "present"), (1, "visible")])
def test_an_object_of_either_kind_has_an_outline_and_a_box(channel, status):
    pixels = frame(64, (10, 12, 24, channel))
    found = ByColour().predict(pixels)
    assert (found.status, found.present) == (status, status == "present")
    assert np.array_equal(found.mask, pixels.any(2)) and (found.map.max() > 0.5) == found.present
    assert [(box, round(confidence, 2)) for box, _, confidence in found.objects] == [((10, 12, 34, 36), 1)]


def test_an_outline_survives_a_presence_too_small_for_a_float(monkeypatch):
    model, pixels = ByColour(), frame(64, (10, 12, 24, 1))
    logits = model.logits
    monkeypatch.setattr(model, "logits", lambda images: (logits(images)[0], np.array([[0, -200, 200]])))
    assert np.array_equal(model.predict(pixels).mask, pixels.any(2))


def test_a_second_look_sharpens_small_objects_and_keeps_a_large_one():
    pixels = frame(1024, (3, 5, 37, 0), (900, 701, 45, 0), (300, 200, 320, 0))
    once, twice = (ByColour().predict(pixels, second_look=wanted) for wanted in (False, None))
    assert (twice.mask != pixels.any(2))[:100].sum() < (once.mask != pixels.any(2))[:100].sum() / 3
    assert len(twice.objects) == 3 and twice.objects[0] == once.objects[0]


def test_a_second_look_drops_what_only_seemed_an_object():
    pixels = frame(1024, (500, 300, 60, 2))
    assert ByColour().predict(pixels, second_look=False).status == "visible"
    assert ByColour().predict(pixels).status == "empty"


def test_an_object_seen_only_from_near_does_not_vouch_for_the_rest_of_an_empty_frame():
    seg_logits = np.full((100, 100), -9, np.float32)
    seg_logits[10:14, 10:14] = seg_logits[40:70, 40:70] = 5
    overview = Look((0, 0, 1000, 1000), seg_logits, np.float32([2, 0, -9]))
    near, rest = look_closer(overview, lambda window: Look(window, seg_logits, np.float32([0, 9, 0])))
    assert near.window == (85, 85, 155, 155) and rest.seg_logits.max() < 0


@pytest.mark.parametrize(
    ("by_default", "side", "asked", "passes"),
    [
        (True, 1024, None, 1 + MOST_LOOKS),
        (True, 120, None, 1),
        (False, 1024, None, 1),
        (False, 120, True, 1 + MOST_LOOKS),
    ],
)
def test_second_looks_are_few_and_by_default_for_large_frames(by_default, side, asked, passes):
    model = ByColour(by_default)
    found = model.predict(
        frame(side, *((side // 8 * n, 9, side // 20, 0) for n in range(7))), second_look=asked
    )
    assert (model.passes, len(found.objects)) == (passes, 7)


def test_the_table_lists_visible_before_empty_and_a_threshold_moves_photos_between_kinds(
    tmp_path, monkeypatch
):
    model = ByColour()
    monkeypatch.setattr("anet.cli.options.predictor", lambda args: model)
    for name, squares in {"a": [], "b": [(8, 8, 24, 1)], "c": [(8, 8, 24, 0)]}.items():
        put(tmp_path / f"in/{name}.png", frame(64, *squares))
    output = tmp_path / "out"
    words = ["predict", str(tmp_path / "in"), "-o", str(output), "-q"]
    assert main(words) == 0
    assert [(row["image"], row["status"]) for row in table(output)] == [
        ("c.png", "present"),
        ("b.png", "visible"),
        ("a.png", "empty"),
    ]
    assert [np.count_nonzero(Image.open(output / f"outlines/{name}.png")) for name in "ab"] == [0, 24 * 24]
    images = json.loads((output / "detections.json").read_text())["images"]
    assert [[round(each["conf"]) for each in image["detections"]] for image in images] == [[], [1], [1]]
    assert main([*words, "--threshold", "1", "--overlays"]) == 0
    assert [row["status"] for row in table(output)] == ["visible", "visible", "empty"] and model.passes == 3
    assert np.asarray(Image.open(output / "overlays/b.jpg"))[20, 20, 0] > 40


def test_fuse_counts_a_visible_object_as_absent():
    seg_logits, class_logits = torch.randn(2, 1, 3, 4), torch.randn(2, 3)
    expected = seg_logits.sigmoid() * class_logits.softmax(1)[:, 1, None, None, None]
    torch.testing.assert_close(anet.fuse(seg_logits, class_logits), expected)


def test_only_a_model_that_needs_it_is_written_in_the_newer_format():
    two = Config("dinov2", "x", 64, 8)
    for config, version in ((two, 1), (replace(two, outcomes=3), 2), (replace(two, second_look=True), 2)):
        assert json.loads(config.to_json())["version"] == version
        assert Config.from_json(config.to_json()) == config


def plain(seed):
    pixels, mask = scene(seed)
    pixels[mask] = pixels[mask][:, [1, 2, 0]]
    return pixels


def test_frames_without_masks_teach_the_third_outcome(scenes, backbone_folder, tmp_path):
    for n in range(8):
        put(tmp_path / f"visible/{n}.png", plain(200 + n))
    samples = scenes[1] + anet.find_frames(visible=tmp_path / "visible")
    with pytest.raises(ValueError, match="two outcomes"):
        anet.train(tiny_vit(backbone_folder), samples, tmp_path / "two", QUICK, progress=False)
    recipe = QUICK.with_epochs([15, 15]).then(anet.Stage(1, stream_rate=1e-4, classifier_rate=1e-4))
    anet.train(tiny_vit(backbone_folder, 3), samples, tmp_path / "three", recipe, progress=False)
    model = anet.load(tmp_path / "three", backbone_folder=backbone_folder)
    found = [model.predict(pixels) for pixels in (scene(300)[0], plain(301), scene(302, False)[0])]
    assert [(each.presence > 0.5, each.objectness > 0.5) for each in found] == [
        (True, True),
        (False, True),
        (False, False),
    ]


def test_presence_alone_is_learned_without_masks_and_leaves_the_stream(
    scenes, trained, backbone_folder, tmp_path
):
    root = scenes[0]
    # The kinds change places, so only learning can give this result.
    words = ["--present", root / "empty", "--negatives", root / "images", "--init", trained, "--epochs", 200]
    more = ["--backbone-folder", backbone_folder, "--validation", 0, "-o", tmp_path, "-q"]
    assert main(["train", *map(str, words + more)]) == 0
    before, after = (anet.load(folder, backbone_folder=backbone_folder) for folder in (trained, tmp_path))
    pixels = scene(70)[0]
    assert before.predict(pixels).presence > 0.5 > after.predict(pixels).presence
    assert np.array_equal(*(model.predict(pixels, fused=False).map for model in (before, after)))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--present", "a"], "--init shipped"),
        (["--images", "a"], "--masks or --boxes"),
        (["--masks", "a", "--boxes", "b"], "not both"),
    ],
)
def test_missing_labels_are_named(words, message, tmp_path, capsys):
    assert main(["train", *words, "-o", str(tmp_path)]) == 1
    assert message in capsys.readouterr().err


def test_boxes_become_masks_and_a_doubtful_one_counts_for_nothing(dinov2_file, tmp_path):
    pixels, mask = scene(3, shape=(120, 160))
    rows, columns = np.nonzero(mask)
    box = {"category": "1", "bbox": [columns.min() / 160, rows.min() / 120, 0.5, 0.5]}
    images = [
        {"file": f"cam/{name}.png", "detections": [box | {"conf": conf}]}
        for name, conf in (("a", 0.9), ("b", 0.01))
    ]
    for image in images:
        put(tmp_path / "photos" / image["file"], pixels)
    (tmp_path / "md.json").write_text(json.dumps({"detection_categories": {"1": "animal"}, "images": images}))
    for _ in range(2):  # as when a run is resumed
        sure, doubtful = masks_from_boxes(
            tmp_path / "md.json", tmp_path / "photos", tmp_path / "masks", False
        )
        assert (sure.name, doubtful.mask) == ("cam/a", None)
        assert (sure.truth(mask.shape)[0] != mask).mean() < 0.03
