import numpy as np
import pytest
from PIL import Image
from scenes import BOX, PHOTO, TRUTH

from pgmcore import Config, infer, infer_batch
from pgmcore.engine import Engine
from pgmcore.files import images
from pgmcore.inputs.prompts import load_pixels, make_request

BOXES = [BOX, (0, 0, 120, 180), None, (100, 60, 200, 150), (5, 5, 7, 7)]


@pytest.mark.parametrize("threads", [1, 3, 12])
def test_a_batch_is_its_single_calls_in_order(threads):
    results = infer_batch([PHOTO] * 5, BOXES, prior=[None, None, TRUTH, None, None], threads=threads)
    for result, box in zip(results, BOXES, strict=True):
        expected = infer(PHOTO, box, prior=None if box else TRUTH)
        np.testing.assert_array_equal(result.probability, expected.probability)


@pytest.mark.parametrize("config", [Config(), Config.paper(votes=2)])
def test_graphs_solved_in_step_as_for_a_gpu_give_the_same_results(config):
    cuts = Engine(config, 2, "cpu").run([make_request(*load_pixels(PHOTO), box) for box in BOXES])
    for cut, box in zip(cuts, BOXES, strict=True):
        np.testing.assert_array_equal(cut.result.probability, infer(PHOTO, box, config=config).probability)


def test_a_bad_item_is_raised_with_its_index_or_returned_in_its_place(tmp_path):
    photos, boxes = [PHOTO, PHOTO, tmp_path / "missing.png"], [BOX, (9, 9, 1, 1), BOX]
    with pytest.raises(ValueError, match="item 1"):
        infer_batch(photos, boxes)
    good, inverted, missing = infer_batch(photos, boxes, errors="return")
    assert good.mask.any() and isinstance(inverted, ValueError) and isinstance(missing, FileNotFoundError)


def test_lengths_must_agree():
    assert infer_batch([], []) == []
    with pytest.raises(ValueError, match="boxes must have one entry for each of the 2 images, got 1"):
        infer_batch([PHOTO, PHOTO], [BOX])


def test_a_photo_with_many_boxes_is_read_once(tmp_path, monkeypatch):
    reads, read = [], images.read_image
    monkeypatch.setattr(images, "read_image", lambda path: reads.append(path) or read(path))
    for name, photo in (("a.png", PHOTO), ("b.png", PHOTO[:, ::-1])):
        Image.fromarray(photo).save(tmp_path / name)
    results = infer_batch([tmp_path / name for name in ["a.png"] * 3 + ["b.png"] * 3], [BOX] * 6, threads=1)
    assert len(reads) == 2
    for result, photo in zip(results, [PHOTO] * 3 + [PHOTO[:, ::-1]] * 3, strict=True):
        np.testing.assert_array_equal(result.probability, infer(photo, BOX).probability)
