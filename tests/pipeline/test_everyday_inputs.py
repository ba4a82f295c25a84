"""Boxes, priors and batches as detectors and other networks give them."""

import numpy as np
import pytest
import torch
from PIL import Image
from scenes import BOX, PHOTO, TRUTH

from pgmcore import infer, infer_batch

BOXES = np.array([BOX, (0, 0, 100, 100), (60, 40, 200, 160)], np.float32)


@pytest.mark.parametrize(
    "box", [[BOX], np.array([BOX]), torch.tensor([BOX], dtype=torch.bfloat16, requires_grad=True)]
)
def test_a_box_may_be_one_row(box):
    np.testing.assert_array_equal(infer(PHOTO, box).mask, infer(PHOTO, BOX).mask)


def test_several_rows_point_to_the_batch():
    with pytest.raises(ValueError, match="infer_batch"):
        infer(PHOTO, np.tile(BOX, (4, 1)))


@pytest.mark.parametrize(
    "box",
    [(0.2, 0.1, 0.8, 0.9), (0.0, 0.0, 1.0, 1.0), torch.tensor([0.5, 0.5, 0.2, 0.3]), (-0.01, 0, 1.02, 1)],
)
def test_a_box_of_fractions_is_named_as_such(box):
    with pytest.raises(ValueError, match="fractions of the image"):
        infer(PHOTO, box)


def test_a_box_of_integers_may_be_the_first_pixel():
    assert infer(PHOTO, (0, 0, 1, 1)).mask.sum() == 1


@pytest.mark.parametrize(
    "prior",
    [
        TRUTH * np.uint8(255),
        TRUTH * 255.0,
        Image.fromarray(TRUTH * np.uint8(255)),
        TRUTH[None],
        TRUTH[..., None],
        torch.tensor(TRUTH * 1.0, requires_grad=True)[None, None],
    ],
)
def test_a_prior_may_be_grey_levels_or_have_spare_axes(prior):
    np.testing.assert_array_equal(infer(PHOTO, prior=prior).mask, infer(PHOTO, prior=TRUTH).mask)


@pytest.mark.parametrize("kind", ["array", "list of one", "path", "PIL", "bytes", "tensor"])
def test_one_image_goes_with_every_box(tmp_path, kind):
    Image.fromarray(PHOTO).save(tmp_path / "a.png")
    image = {
        "array": PHOTO,
        "list of one": [PHOTO],
        "path": str(tmp_path / "a.png"),
        "bytes": (tmp_path / "a.png").read_bytes(),
        "tensor": torch.from_numpy(PHOTO.copy()).permute(2, 0, 1),
        "PIL": Image.fromarray(PHOTO),
    }[kind]
    for result, box in zip(infer_batch(image, BOXES), BOXES, strict=True):
        np.testing.assert_array_equal(result.mask, infer(PHOTO, box).mask)
    assert infer_batch(image, BOXES[:0]) == []


def test_a_stack_of_grey_images_is_still_a_batch():
    stack = PHOTO.transpose(2, 0, 1)
    for result, grey, box in zip(infer_batch(stack, BOXES), stack, BOXES, strict=True):
        np.testing.assert_array_equal(result.mask, infer(grey, box).mask)
